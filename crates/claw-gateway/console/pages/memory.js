// Memory: search what an agent remembers, and edit its notebook and persona.

import { get, path, query } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number, time } from "../lib/format.js";
import { rich, t } from "../lib/i18n.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { editor } from "../parts/editor.js";
import { live } from "../parts/feedback.js";
import { agentName, empty, heading, notice, searchBox, select, tabs } from "../parts/widgets.js";

/** @import { Hit } from "../lib/types.js" */

const NOTEBOOK = /** @type {const} */ (["MEMORY.md", "HISTORY.md"]);
const PERSONA = /** @type {const} */ (["base.md", "profile.md", "world.md"]);

/** @type {import("./index.js").Draw} */
export function memory({ item, params }, signal) {
  const agent = status.agent(params.agent)?.id;
  if (!agent) return { node: h("div", { class: "page" }, empty("memory", "error.no_agents")) };
  const file = [...NOTEBOOK, ...PERSONA].find((name) => name === item);
  const isPersona = PERSONA.some((name) => name === item);
  const chat = params.chat ?? "";

  /** A menu shows what is open until the page is really left, which the reader may yet refuse. */
  const menu = (
    /** @type {"agent" | "chat"} */ name,
    /** @type {string[][]} */ options,
    /** @type {string} */ value,
  ) => {
    const node = select(t(`field.${name}`), options, value, (chosen) => {
      node.value = value;
      location.hash = href("memory", item, { agent, [name]: chosen });
    });
    return node;
  };
  const scopeMenu = h("div", { class: "contents" });
  const scopes = live({
    signal,
    load: () => get(path`/agents/${agent}/scopes`),
    draw(/** @type {{scopes: {chat: string | null, memories: number}[]}} */ answer) {
      const all = answer.scopes.some((it) => !it.chat)
        ? answer.scopes
        : [{ chat: null, memories: 0 }, ...answer.scopes];
      const options = all.map((it) => [it.chat ?? "", `${it.chat ?? t("memory.shared")} (${number(it.memories)})`]);
      fill(scopeMenu, !isPersona && menu("chat", options, chat));
    },
  });

  const route = path`/agents/${agent}/files/${item}` + query({ chat: isPersona ? null : chat });
  const edit = file && editor({ route, name: file, placeholder: t("memory.blank"), signal });
  const node = h(
    "div",
    { class: "page full" },
    heading(
      "nav.memory",
      "memory.lead",
      menu(
        "agent",
        status.agents.map((it) => [it.id, agentName(it)]),
        agent,
      ),
      scopeMenu,
    ),
    tabs(
      [undefined, ...NOTEBOOK, ...PERSONA].map((name) => ({
        label: t(name ? `file.${name}` : "memory.search"),
        href: href("memory", name, { agent, chat }),
        isCurrent: name === file,
      })),
    ),
    scopes.node,
    edit ? [h("p", { class: "meta" }, rich(`about.${file}`)), edit.node] : search(agent, chat, signal),
  );
  return { node, isDirty: edit?.isDirty };
}

/** @param {string} agent @param {string} chat @param {AbortSignal} signal */
function search(agent, chat, signal) {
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
  return [h("search", { class: "row filters" }, box), node, results];
}

/** @param {Hit} it */
function hit(it) {
  const meta = h(
    "div",
    { class: "row meta" },
    it.speaker && h("strong", {}, it.speaker),
    it.time && time(it.time),
    t("memory.score", { score: it.score.toPrecision(2) }),
  );
  return h("li", {}, h("div", {}, meta, h("p", { class: "text" }, it.text)));
}
