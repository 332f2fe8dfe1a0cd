// Searches an agent's memories. Each shows where it is from, and can be corrected or deleted.

import { call, get, path, query } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { confirmed, live, toast } from "./feedback.js";
import { field, openForm } from "./form.js";
import { action, empty, notice, searchBox, whyLink } from "./widgets.js";

/** @import { Hit } from "../lib/types.js" */

const HISTORY = "HISTORY.md";

/** @param {string} agent @param {string} chat @param {AbortSignal} signal */
export function memorySearch(agent, chat, signal) {
  const box = searchBox(
    t("memory.query"),
    "",
    debounce(300, signal, () => refresh()),
  );
  const results = h("div", { class: "card scroller", "aria-live": "polite" });
  const { node, refresh } = live({
    signal,
    /** @returns {Promise<{hits: Hit[], warning?: string | null} | null>} */
    load: async () =>
      box.value.trim() ? get(path`/agents/${agent}/memory` + query({ q: box.value.trim(), chat })) : null,
    draw: (found) =>
      fill(
        results,
        !found && empty("search", "memory.start", "memory.start_hint"),
        found?.warning && notice("warn", t("memory.warning"), found.warning),
        found &&
          (found.hits.length
            ? h("ol", { class: "items hits" }, found.hits.map(hit))
            : empty("search", "messages.no_match")),
      ),
  });

  /** @param {Hit} it @param {string | null} text */
  async function amend(it, text) {
    await call("POST", path`/agents/${agent}/memory/${it.number ?? ""}`, { chat: chat || null, id: it.id, text });
    toast(t(text === null ? "memory.deleted" : "editor.saved"));
    await refresh();
  }

  /** @param {Hit} it */
  function correct(it) {
    const area = h("textarea", { rows: 5, required: true }, it.text);
    openForm(t("memory.correct"), [field(t("memory.text"), area, t("memory.only_search"))], () =>
      amend(it, area.value),
    );
  }

  /** @param {Hit} it */
  async function remove(it) {
    if (await confirmed(`${t("memory.delete_ask")} ${t("memory.only_search")}`, t("memory.delete")))
      await amend(it, null);
  }

  /** @param {Hit} it */
  function source({ id, conversation }) {
    if (conversation === HISTORY) return h("a", { href: href("memory", HISTORY, { agent, chat }) }, HISTORY);
    // What was said in a session has an id that ends in its request's.
    const request = /(?:^|-)(r[0-9a-z]{13})$/.exec(id)?.[1];
    if (!conversation?.startsWith(`${agent}:`)) return conversation ?? t("memory.imported");
    return [
      h("a", { href: href("sessions", conversation) }, conversation.slice(agent.length + 1)),
      request && whyLink(request),
    ];
  }

  /** @param {Hit} it */
  function hit(it) {
    const score = t("memory.score", { score: it.score.toPrecision(2) });
    const meta = h(
      "div",
      { class: "row meta" },
      it.speaker && h("strong", {}, it.speaker),
      it.time && time(it.time),
      source(it),
      h("span", {}, score),
    );
    const controls = [action(t("memory.correct"), () => correct(it)), action(t("memory.delete"), () => remove(it))];
    return h(
      "li",
      {},
      h("div", {}, meta, h("p", { class: "text" }, it.text)),
      it.conversation !== HISTORY && h("div", { class: "row end" }, controls),
    );
  }

  return [h("search", { class: "row filters" }, box), node, results];
}
