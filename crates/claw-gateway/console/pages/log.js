// Log: this process's lines as they come, and the record of changes.

import { get, query } from "../lib/api.js";
import { h, keepAtEnd, show, sync } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { live } from "../parts/feedback.js";
import { empty, heading, searchBox, select, table, tabs } from "../parts/widgets.js";

/** @import { Change, LogLine } from "../lib/types.js" */

const MAX_LINES = 2000;
const LEVELS = ["error", "warn", "info", "debug", "trace"];
const REQUEST_ID = /\b(r[0-9][0-9a-hjkmnp-tv-z]{12})\b/;

/** @type {import("./index.js").Draw} */
export function log({ item }, signal) {
  const isChanges = item === "changes";
  const switcher = tabs([
    { label: t("log.live"), href: href("log"), isCurrent: !isChanges },
    { label: t("log.changes"), href: href("log", "changes"), isCurrent: isChanges },
  ]);
  return {
    node: h(
      "div",
      { class: "page full" },
      heading("nav.log", "log.lead"),
      switcher,
      isChanges ? changes(signal) : lines(signal),
    ),
  };
}

/** @param {AbortSignal} signal */
function lines(signal) {
  /** @type {LogLine[]} */
  let all = [];
  /** @type {number | undefined} */
  let after;
  let level = "trace";
  const [list, foot] = [h("div", { class: "log" }), h("div")];
  const scroller = h(
    "div",
    { class: "card scroller", tabindex: 0, role: "region", "aria-label": t("log.live") },
    list,
    foot,
  );
  const search = searchBox(t("log.search"), "", draw);
  const levels = select(
    t("log.level"),
    [
      ["trace", t("log.all")],
      ["warn", t("log.warnings")],
      ["error", t("log.errors")],
    ],
    level,
    (chosen) => {
      level = chosen;
      draw();
    },
  );

  function draw() {
    const words = search.value.toLowerCase();
    const shown = all.filter(
      (it) => LEVELS.indexOf(it.level.toLowerCase()) <= LEVELS.indexOf(level) && it.text.toLowerCase().includes(words),
    );
    keepAtEnd(scroller, () => sync(list, shown, (it) => it.number, line));
    show(foot, shown.length === 0, (isEmpty) => isEmpty && empty("log", "log.none"));
  }

  const { node } = live({
    signal,
    ms: 1000,
    // After a failure the gateway may be a new process, whose lines count from the start.
    load: () =>
      get(`/log${query({ after })}`).catch((error) => {
        after = undefined;
        throw error;
      }),
    draw(/** @type {{lines: LogLine[], next: number}} */ answer) {
      if (after !== undefined && answer.next < after) {
        after = undefined;
        return;
      }
      const missed = after === undefined || answer.lines.length === 0 ? 0 : answer.lines[0].number - after - 1;
      const gap =
        missed > 0 ? [{ number: answer.lines[0].number - 1, level: "warn", text: t("log.missed", { n: missed }) }] : [];
      all = [...(after === undefined ? [] : all), ...gap, ...answer.lines].slice(-MAX_LINES);
      after = answer.next;
      draw();
    },
  });
  return [h("search", { class: "row filters" }, search, levels), node, scroller];
}

/** @param {LogLine} line */
function line({ level, text }) {
  const pieces = text
    .split(REQUEST_ID)
    .map((piece, index) => (index % 2 ? h("a", { href: href("messages", piece) }, piece) : piece));
  return h("div", { "data-level": level.toLowerCase() }, pieces);
}

/** @param {AbortSignal} signal */
function changes(signal) {
  const body = h("div", { class: "card scroller" });
  const row = (/** @type {Change} */ it) => [time(it.at), h("strong", {}, word("change", it.action)), it.target, it.by];
  const { node } = live({
    signal,
    ms: 5000,
    load: () => get("/changes"),
    draw: (/** @type {{changes: Change[]}} */ { changes: all }) =>
      show(body, all, () =>
        all.length
          ? table(["field.time", "log.action", "log.target", "log.by"], all.map(row))
          : empty("log", "log.no_changes", "log.no_changes_hint"),
      ),
  });
  return [node, body];
}
