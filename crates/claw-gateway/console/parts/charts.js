// Charts over hours or days.

import { h, svg } from "../lib/dom.js";
import { clock } from "../lib/format.js";

/** @import { Tone } from "../lib/outcomes.js" */
/** @typedef {{name: string, tone: Tone | "accent", values: (number | null)[]}} Series */
/** @typedef {{title: string, times: string[], series: Series[], format: (value: number) => string,
 *   timeLabel?: (at: string) => string}} Chart */

const STEP = 20;
const HEIGHT = 100;

/**
 * Draws the series stacked.
 * @param {Chart} chart
 */
export function barChart(chart) {
  const top = ceiling(
    Math.max(...chart.times.map((_, hour) => chart.series.reduce((sum, it) => sum + (it.values[hour] ?? 0), 0))),
  );
  const bars = chart.times.flatMap((_, hour) => {
    let y = HEIGHT;
    return chart.series.map(({ tone, values }) => {
      const height = ((values[hour] ?? 0) / top) * HEIGHT;
      y -= height;
      return height > 0 && svg("rect", { class: `bar ${tone}`, x: hour * STEP + 3, y, width: STEP - 6, height });
    });
  });
  return frame(chart, top, bars);
}

/**
 * Draws each series as dots, joined where hours follow each other.
 * @param {Chart} chart
 */
export function lineChart(chart) {
  const top = ceiling(Math.max(...chart.series.flatMap((it) => it.values.map((value) => value ?? 0))));
  const lines = chart.series.flatMap(({ tone, values }) => {
    const points = values.map((value, hour) =>
      value === null ? null : `${(hour + 0.5) * STEP} ${HEIGHT - (value / top) * HEIGHT}`,
    );
    const line = points.map((point, hour) => (point ? `${points[hour - 1] ? "L" : "M"}${point}` : "")).join("");
    const dots = points.map((point) => (point ? `M${point}h0` : "")).join("");
    return [svg("path", { class: `line ${tone}`, d: line }), svg("path", { class: `line dots ${tone}`, d: dots })];
  });
  return frame(chart, top, lines);
}

/**
 * The plot stretches to any width, so its labels are HTML. Each hour with figures is a named image, for a pointer and a
 * screen reader alike.
 * @param {Chart} chart @param {number} top @param {(Element | false)[]} marks
 */
function frame({ title, times, series, format, timeLabel = clock }, top, marks) {
  const width = times.length * STEP;
  const hours = times.map((at, hour) => {
    const figures = series.flatMap(({ name, values }) => (values[hour] ? [`${name} ${format(values[hour])}`] : []));
    const label = svg("title", {}, [timeLabel(at), ...figures].join(" · "));
    return (
      figures.length > 0 &&
      svg("rect", { class: "hour", role: "img", x: hour * STEP, width: STEP, height: HEIGHT }, label)
    );
  });
  const grid = svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${width}`).join("") });
  return h(
    "figure",
    { class: "chart" },
    h(
      "div",
      { class: "y", "aria-hidden": "true" },
      [top, top / 2, 0].map((value) => h("span", {}, value ? format(value) : "0")),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", role: "group", "aria-label": title },
      grid,
      marks,
      hours,
    ),
    h(
      "div",
      { class: "x", "aria-hidden": "true" },
      times.filter((_, hour) => hour % 4 === 3).map((at) => h("span", {}, timeLabel(at))),
    ),
    h(
      "figcaption",
      {},
      series.map(({ name, tone }) => h("span", { class: tone }, name)),
    ),
  );
}

/**
 * Returns a round number that is at least `value`. Unless `value` is a fraction, its half is whole.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 2 * 10 ** Math.max(value > 0 && value < 1 ? -Infinity : 0, Math.floor(Math.log10(value / 2)));
  return Math.max(1, Math.ceil(value / unit)) * unit;
}
