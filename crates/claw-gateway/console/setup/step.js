// What the steps of the set-up share.

import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t, withCode } from "../lib/i18n.js";
import { NotEditable } from "../lib/yaml-edit.js";
import { messageOf, toast } from "../parts/feedback.js";
import { action, iconButton, notice } from "../parts/widgets.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Key } from "../lib/i18n.js" */
/**
 * @typedef {object} Wizard
 * @property {import("../lib/types.js").SetupChoices} choices
 * @property {import("../lib/schema.js").Shape} schema
 * @property {AbortSignal} signal
 * @property {Record<string, string | undefined>} params
 * @property {string} next The link to what follows this step.
 * @property {(change: (draft: ConfigDraft) => void) => Promise<ConfigDraft["body"]>} edit Changes the file as it is now, without saving.
 * @property {(edit: ConfigDraft["body"]) => Promise<void>} save
 */

/**
 * Returns a button whose failure is explained in `report`.
 * @param {Key} label @param {Key} failure @param {Element} report @param {() => Promise<unknown>} work
 */
export function attempt(label, failure, report, work, isPrimary = true) {
  async function run() {
    fill(report);
    try {
      await work();
    } catch (error) {
      fill(report, notice("bad", t(failure), explain(error)));
    }
  }
  return action(t(label), run, { class: isPrimary && "primary" });
}

/** @param {unknown} error */
function explain(error) {
  if (error instanceof NotEditable) return t("settings.not_editable");
  if (error instanceof ApiError && error.problems.length) return error.problems.map((it) => it.message).join("\n");
  return messageOf(error);
}

/** @param {Wizard} wizard @param {Child[]} buttons */
export const footer = ({ next }, ...buttons) =>
  h("div", { class: "row end" }, h("a", { href: next }, t("setup.skip")), ...buttons);

/** @param {string[]} steps */
export const instructions = (steps) =>
  steps.length > 0 &&
  h(
    "ol",
    { class: "instructions" },
    steps.map((step) => h("li", {}, withCode(step))),
  );

/**
 * Shows a value that is to be pasted elsewhere.
 * @param {string} label @param {string} value
 */
export function copyable(label, value) {
  const input = h("input", { readonly: true, value, "aria-label": label });
  input.addEventListener("focus", () => input.select());
  async function copy() {
    input.select();
    // Only a page on HTTPS or on localhost has the clipboard. Elsewhere the text is at least selected.
    if (!navigator.clipboard) return toast(t("setup.selected"));
    await navigator.clipboard.writeText(value);
    toast(t("setup.copied"));
  }
  return h(
    "div",
    { class: "field" },
    h("span", {}, label),
    h("div", { class: "control" }, input, iconButton("copy", t("setup.copy"), copy)),
  );
}
