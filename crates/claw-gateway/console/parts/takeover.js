// Takes a chat over from its agent, writes to it as the bot, and hands it back.

import { call, get, query } from "../lib/api.js";
import { h, keepAtEnd, show } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { LOST } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { composer } from "./composer.js";
import { live } from "./feedback.js";
import { chatLines } from "./lines.js";
import { chatName } from "./named.js";
import { action, badge, card, empty, notice, table, whyLink } from "./widgets.js";

/** @import { MessagePage, Pause } from "../lib/types.js" */

/** @param {AbortSignal} signal */
export function pausedChats(signal) {
  const list = h("div", { class: "contents" });
  const row = (/** @type {Pause} */ { address, by, since }) => [
    h("a", { href: href("inbox", "chats", { chat: address }) }, chatName(address)),
    by,
    time(since),
  ];
  const { node } = live({
    signal,
    ms: 5000,
    load: () => get("/pauses"),
    draw: (/** @type {{pauses: Pause[]}} */ { pauses }) =>
      show(list, pauses, () =>
        card(
          t("inbox.chats"),
          pauses.length
            ? table(["field.chat", "field.person", "field.time"], pauses.map(row))
            : empty("chat", "takeover.none", "takeover.none_hint"),
        ),
      ),
  });
  return [node, list];
}

/** @param {string} address @param {AbortSignal} signal */
export function takeover(address, signal) {
  const bar = h("header", { class: "row" });
  const lines = h("div", { class: "scroller" });
  const { node, refresh } = live({
    signal,
    ms: 2000,
    /** @returns {Promise<[MessagePage, {pauses: Pause[]}]>} */
    load: () => Promise.all([get(`/messages${query({ chat: address })}`), get("/pauses")]),
    draw([{ messages }, { pauses }]) {
      const isPaused = pauses.some((pause) => pause.address === address.split("#")[0]);
      show(bar, isPaused, () => [
        h("h2", { class: "text" }, chatName(address)),
        badge(isPaused ? "warn" : "good", t(isPaused ? "takeover.paused" : "takeover.agent")),
        action(t(isPaused ? "takeover.resume" : "takeover.pause"), () => change(isPaused ? "resume" : "pause")),
      ]);
      const lost = messages.find((it) => it.kind === "dictation" && it.parts.some((part) => LOST.includes(part.fate)));
      keepAtEnd(lines, () =>
        show(lines, messages, () => [
          messages.length ? chatLines(messages.toReversed()) : empty("chat", "takeover.quiet"),
          lost && notice("bad", t("takeover.lost"), lost.text, whyLink(lost.request_id)),
        ]),
      );
    },
  });

  /** @param {"pause" | "resume"} verb */
  async function change(verb) {
    await call("POST", `/pauses/${verb}`, { address });
    await refresh();
  }

  const { form } = composer(address, async ({ text, key }) => {
    await call("POST", "/send", { to: address, text }, { headers: { "idempotency-key": key } });
    await refresh();
  });
  return [
    h("section", { class: "card takeover" }, bar, lines, form, h("p", { class: "meta" }, t("takeover.hint"))),
    node,
  ];
}
