// An agent's diary, one day at a time.

import { get, path, query } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { markdown } from "../lib/markdown.js";
import { live } from "./feedback.js";
import { empty, select } from "./widgets.js";

/** @param {string} agent @param {AbortSignal} signal */
export function diary(agent, signal) {
  /** @type {string | undefined} Without it, the latest day is followed. */
  let chosen;
  const card = h("section", { class: "card world diary" });
  const { node, refresh } = live({
    signal,
    ms: 30_000,
    load: () => get(path`/worlds/${agent}/diary` + query({ day: chosen })),
    draw: (/** @type {{days: string[], day: string | null, text: string}} */ page) =>
      show(card, page, ({ days, day, text }) => [
        h(
          "header",
          { class: "row" },
          h("h2", {}, t("diary.title", { agent })),
          days.length > 0 &&
            select(
              t("diary.day"),
              days.map((it) => [it, it]),
              day ?? "",
              turnTo,
            ),
        ),
        day ? h("div", { class: "page-of-diary" }, markdown(text)) : empty("memory", "diary.none"),
      ]),
  });

  /** @param {string} day */
  function turnTo(day) {
    chosen = day;
    refresh();
  }
  return h("div", { class: "contents" }, node, card);
}
