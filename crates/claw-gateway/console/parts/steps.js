// The steps of one record, as a timeline.

import { h } from "../lib/dom.js";
import { duration, fullTime, number } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { LOST } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/outcomes.js" */
/** @import { Explanation, Step } from "../lib/types.js" */
/** @import { Icon } from "./icons.js" */

/**
 * Returns how long a record took, to its last step.
 * @param {Explanation} record
 */
export const span = (record) =>
  Math.max(0, ...record.steps.map((step) => Date.parse(step.at) - Date.parse(record.received_at)));

/** @param {Explanation} record */
export function steps(record) {
  const total = span(record);
  const items = record.steps.map((step) => {
    const { mark, tone = "quiet", title, body } = describe(step);
    const offset = Math.max(0, Date.parse(step.at) - Date.parse(record.received_at));
    return h(
      "li",
      { class: tone, "data-step": step.step },
      h("span", { class: "mark" }, icon(mark)),
      h(
        "div",
        { class: "what" },
        h("strong", {}, title, step.node && h("span", { class: "meta" }, ` · ${step.node}`)),
        h("time", { datetime: step.at, title: fullTime(step.at) }, `+${duration(offset)}`),
      ),
      h("div", { class: "detail" }, "ms" in step && stretch(offset, step.ms, total), body),
    );
  });
  const waiting = h(
    "li",
    { class: "info" },
    h("span", { class: "mark pulse" }, icon("clock")),
    h("div", { class: "what" }, t("step.waiting")),
  );
  return h("ol", { class: "steps" }, items, record.outcome === "pending" && waiting);
}

/**
 * Shows which part of the whole time a call took. A step is noted when it ends.
 * @param {number} end @param {number} ms @param {number} total
 */
function stretch(end, ms, total) {
  const bar = h("span");
  const share = (/** @type {number} */ part) => `${(100 * part) / Math.max(total, 1)}%`;
  bar.style.left = `min(${share(Math.max(0, end - ms))}, 100% - 4px)`;
  bar.style.width = share(Math.min(ms, end));
  return h("div", { class: "stretch" }, h("div", { "aria-hidden": "true" }, bar), duration(ms));
}

/** @param {Step} step @returns {{mark: Icon, tone?: Tone | "accent", title: string, body?: Child}} */
function describe(step) {
  const line = (/** @type {Child} */ text) => h("p", { class: "text" }, text);
  switch (step.step) {
    case "received":
      return { mark: "down", title: t("step.received") };
    case "redelivered":
      return { mark: "again", title: t("step.redelivered") };
    case "routed":
      return {
        mark: "route",
        title: t("step.routed", { agent: step.agent }),
        body: line(t("step.rule", { rule: step.rule })),
      };
    case "anchored": {
      const target = h("a", { href: href("messages", step.message_id) }, step.message_id);
      return {
        mark: "link",
        title: word("anchor", step.level),
        body: line(step.level === "fallback" ? step.reason : [target, ` · ${step.reason}`]),
      };
    }
    case "started":
      return { mark: "play", title: t("step.started") };
    case "previewed":
      return { mark: "chat", title: t("step.previewed") };
    case "running":
      return { mark: "play", title: t("step.running", { name: step.name }) };
    case "resumed":
      return { mark: "again", tone: "warn", title: t("step.resumed", { crashes: step.crashes }) };
    case "suspended":
      return { mark: "clock", tone: "warn", title: t("step.suspended"), body: h("pre", {}, step.reason) };
    case "retried":
      return { mark: "again", title: t("step.retried") };
    case "model": {
      const [input, cached, output] = [step.input_tokens, step.cached_tokens, step.output_tokens].map((count) =>
        number(count ?? 0),
      );
      const tokens = step.input_tokens === null ? t("step.no_tokens") : t("step.tokens", { input, cached, output });
      return { mark: "model", tone: "accent", title: t("step.model", { model: step.model }), body: line(tokens) };
    }
    case "model_failed":
      return {
        mark: "alert",
        tone: "bad",
        title: t("step.model_failed", { model: step.model }),
        body: h("pre", {}, step.error),
      };
    case "tool": {
      const title = t(step.failed ? "step.tool_failed" : "step.tool", { name: step.name });
      return {
        mark: "tool",
        tone: step.failed ? "bad" : "info",
        title,
        body: h("pre", {}, h("b", {}, step.arguments), "\n", step.result),
      };
    }
    case "hook":
      return {
        mark: "tool",
        tone: step.action === "error" ? "bad" : "warn",
        title: `${t("step.hook", { name: step.name, event: step.event })} · ${word("hook", step.action)}`,
        body: h("pre", {}, step.detail),
      };
    case "note":
      return { mark: "info", tone: "warn", title: t("step.note"), body: line(step.text) };
    case "part": {
      const name = step.of > 1 ? t("step.part", { number: step.number, of: step.of }) : t("step.reply");
      const tone = step.fate === "sent" ? "good" : LOST.includes(step.fate) ? "bad" : "quiet";
      const detail = step.reason ?? step.name;
      const body = [detail && line(detail), h("blockquote", { class: "text" }, step.text)];
      return { mark: "send", tone, title: `${name} · ${word("fate", step.fate)}`, body };
    }
    case "unknown":
      return { mark: "info", title: t("step.unknown", { name: step.name }), body: h("pre", {}, step.detail) };
    default:
      return { mark: "info", title: JSON.stringify(step) };
  }
}
