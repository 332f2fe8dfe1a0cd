// A form in a dialog.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { messageOf } from "./feedback.js";
import { action, notice } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const field = (label, control, hint) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("p", { class: "meta" }, hint));

/**
 * Opens a form. It closes once `save` has succeeded, and otherwise shows why that failed.
 * @param {string} title @param {Child[]} fields @param {() => Promise<unknown>} save
 */
export function openForm(title, fields, save) {
  const dialog = h("dialog", { "aria-label": title });
  const problem = h("div", { class: "contents" });
  const submit = h("button", { class: "primary" }, t("editor.save"));
  const buttons = h(
    "div",
    { class: "row end" },
    action(t("cancel"), () => dialog.close()),
    submit,
  );
  const form = h("form", { class: "form" }, h("h2", {}, title), ...fields, problem, buttons);
  dialog.append(form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await save();
      dialog.close();
    } catch (error) {
      fill(problem, notice("bad", t("editor.not_saved"), messageOf(error)));
    }
    submit.disabled = false;
  });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
