// The small pieces that pages are made of.

import { h } from "../lib/dom.js";
import { rich, t, word } from "../lib/i18n.js";
import { toneOf } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { icon } from "./icons.js";

/** @import { Attributes, Child } from "../lib/dom.js" */
/** @import { Key } from "../lib/i18n.js" */
/** @import { Tone } from "../lib/outcomes.js" */
/** @import { Agent } from "../lib/types.js" */
/** @import { Icon } from "./icons.js" */

/** @param {Key} title @param {Key} lead @param {Child[]} controls */
export function heading(title, lead, ...controls) {
  return h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, t(title)), h("p", {}, rich(lead))),
    h("div", { class: "row" }, ...controls),
  );
}

/** @param {Child} title @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), ...children);

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {string} outcome */
export const outcomeBadge = (outcome) => badge(toneOf(outcome), word("outcome", outcome));

/** @param {string} request */
export const whyLink = (request) => h("a", { href: href("messages", request) }, t("why.open"));

/** @param {Tone} tone */
export const toneIcon = (tone) =>
  icon(/** @type {const} */ ({ good: "check", info: "info", quiet: "minus", warn: "alert", bad: "alert" })[tone]);

/** @param {Tone} tone @param {Child} title @param {Child} body @param {Child[]} actions */
export function notice(tone, title, body, ...actions) {
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" && "alert" },
    toneIcon(tone),
    h("div", {}, h("strong", {}, title), h("div", { class: "text" }, body), h("div", { class: "row" }, ...actions)),
  );
}

/** Says what the starter model is, and how to leave it. */
export const starterNotice = () => notice("warn", t("starter.title"), t("starter.what"), setupLink("model"));

/** @param {"model" | "platform"} step */
export const setupLink = (step) => h("a", { href: href("setup", step) }, t(`setup.open_${step}`));

/** @param {Icon} name @param {Key} title @param {Key} [hint] @param {Child} [next] */
export function empty(name, title, hint, next) {
  return h("div", { class: "empty" }, icon(name), h("strong", {}, t(title)), hint && h("p", {}, rich(hint)), next);
}

/**
 * A button that ignores presses while its work runs. A failure goes to the page's handler, which shows it.
 * @param {Child} label @param {() => unknown} work @param {Attributes} attributes
 */
export function action(label, work, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, label);
  button.addEventListener("click", async (event) => {
    // The second click of a double click may land on a button that has only just come under the pointer.
    if (button.ariaBusy || event.detail > 1) return;
    button.ariaBusy = "true";
    try {
      await work();
    } finally {
      button.ariaBusy = null;
    }
  });
  return button;
}

/** @param {Icon} name @param {string} label @param {() => unknown} work */
export const iconButton = (name, label, work) =>
  action(icon(name), work, { class: "plain", title: label, "aria-label": label });

/** @param {string} label @param {string[][]} options Pairs of value and text. @param {string} value @param {(value: string) => void} choose */
export function select(label, options, value, choose) {
  const listed = options.some(([it]) => it === value) ? options : [...options, [value, value]];
  const node = h(
    "select",
    { "aria-label": label },
    listed.map(([it, text]) => h("option", { value: it, selected: it === value }, text)),
  );
  node.addEventListener("change", () => choose(node.value));
  return node;
}

/** @param {Agent} agent */
export const agentName = (agent) => (agent.name && agent.name !== agent.id ? `${agent.name} (${agent.id})` : agent.id);

/** @param {string} label @param {string} value @param {() => void} oninput */
export const searchBox = (label, value, oninput) =>
  h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });

/** @param {{label: string, href: string, isCurrent: boolean}[]} items */
export function tabs(items) {
  return h(
    "nav",
    { class: "tabs" },
    items.map((it) => h("a", { href: it.href, "aria-current": it.isCurrent && "true" }, it.label)),
  );
}

/** @param {[Key, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([key, value]) => value !== null && h("div", {}, h("dt", {}, t(key)), h("dd", {}, value))),
  );
}

/** @param {(Key | null)[]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const labels = columns.map((key) => key && t(key));
  const head = h(
    "tr",
    {},
    labels.map((label) => (label ? h("th", { scope: "col" }, label) : h("td"))),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, index) => h("td", { "data-label": labels[index] }, cell)),
    ),
  );
  return h("div", { class: "scroll" }, h("table", { class: "rows" }, h("thead", {}, head), h("tbody", {}, body)));
}
