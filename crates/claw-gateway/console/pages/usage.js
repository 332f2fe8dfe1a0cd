// Usage: what the models have cost, by day, agent and model.

import { get, query } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { compact, cost, day, number } from "../lib/format.js";
import { rich, t } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { barChart } from "../parts/charts.js";
import { live } from "../parts/feedback.js";
import { card, empty, heading, notice, table, tabs } from "../parts/widgets.js";

/** @import { Usage } from "../lib/types.js" */
/** @import { Series } from "../parts/charts.js" */

const DAYS = 28;
const DAY_MS = 86_400_000;
const GROUPS = /** @type {const} */ (["agent", "model"]);
const KINDS = /** @type {const} */ (["input", "cached", "output"]);
/** The colours of the largest series. Any others are added up in grey. */
const TONES = /** @type {const} */ (["accent", "good", "warn", "info", "bad"]);

/** @type {import("./index.js").Draw} */
export function usage({ item }, signal) {
  const group = GROUPS.find((name) => name === item) ?? "agent";
  const body = h("div", { class: "contents" });
  const { node } = live({
    signal,
    ms: 30_000,
    load: () => get(`/usage${query({ days: DAYS })}`),
    draw: (/** @type {{usage: Usage[]}} */ { usage: rows }) => show(body, rows, () => report(rows, group)),
  });
  const menu = tabs(
    GROUPS.map((name) => ({ label: t(`usage.by_${name}`), href: href("usage", name), isCurrent: name === group })),
  );
  return { node: h("div", { class: "page" }, heading("nav.usage", "usage.lead"), menu, node, body) };
}

/** @param {Usage[]} rows @param {(row: Usage) => number} measure */
const total = (rows, measure) => rows.reduce((sum, row) => sum + measure(row), 0);
const costOf = (/** @type {Usage} */ row) => row.cost;
const tokensOf = (/** @type {Usage} */ row) => row.input + row.output;

/** @param {Usage[]} all @param {"agent" | "model"} group */
function report(all, group) {
  // An agent's day may be ahead of the day in UTC.
  const last = Math.max(Date.now(), ...all.map((row) => Date.parse(row.day)));
  const days = Array.from({ length: DAYS }, (_, index) =>
    new Date(last - (DAYS - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  const rows = all.filter((row) => days.includes(row.day));
  if (rows.length === 0) return h("div", { class: "card" }, empty("usage", "usage.none"));

  const names = [...new Set(rows.map((row) => row[group]))];
  const groups = names.map((name) => ({ name, rows: rows.filter((row) => row[group] === name) }));
  groups.sort(
    (a, b) => total(b.rows, costOf) - total(a.rows, costOf) || total(b.rows, tokensOf) - total(a.rows, tokensOf),
  );
  const rest = groups.slice(TONES.length).flatMap((it) => it.rows);
  const shown = [...groups.slice(0, TONES.length), ...(rest.length ? [{ name: t("usage.others"), rows: rest }] : [])];

  /** @param {string} title @param {(row: Usage) => number} measure @param {(value: number) => string} format */
  function chart(title, measure, format) {
    /** @type {Series[]} */
    const series = shown.map((it, index) => ({
      name: it.name,
      tone: TONES[index] ?? "quiet",
      values: days.map((date) => total(it.rows, (row) => (row.day === date ? measure(row) : 0))),
    }));
    return card(title, barChart({ title, times: days, series, format, timeLabel: day }));
  }

  /** @param {{name: string, rows: Usage[]}} it */
  const line = ({ name, rows: own }) => [
    h("strong", { class: "text" }, name),
    ...KINDS.map((kind) => number(total(own, (row) => row[kind]))),
    cost(total(own, costOf)),
  ];
  const unpriced = [...new Set(rows.filter((row) => row.cost === 0).map((row) => row.model))];
  return [
    unpriced.length > 0 &&
      notice("info", t("usage.unpriced", { models: unpriced.join(", ") }), rich("usage.unpriced_hint")),
    total(rows, costOf) > 0 && chart(t("usage.cost_chart"), costOf, cost),
    chart(t("usage.token_chart"), tokensOf, compact),
    card(
      t("usage.totals", { days: DAYS }),
      table(
        [`field.${group}`, "usage.input", "usage.cached", "usage.output", "usage.cost"],
        [...groups, { name: t("usage.all"), rows }].map(line),
      ),
    ),
  ];
}
