// Tells the reader what happened, and asks before what cannot be undone.

import { h, show } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { poll } from "../lib/poll.js";
import { icon } from "./icons.js";
import { iconButton, notice } from "./widgets.js";

const MAX_TOASTS = 4;

/** The shell puts this on the page. */
export const toasts = h("div", { class: "toasts", "aria-live": "polite" });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Says for a moment that something was done.
 * @param {string} text
 */
export function toast(text) {
  const node = add(h("div", { class: "toast good" }, icon("check"), h("span", {}, text)));
  setTimeout(() => node.remove(), 4000);
}

/**
 * Shows a failure until it is dismissed.
 * @param {unknown} error
 */
export function toastError(error) {
  const node = add(h("div", { class: "toast bad", role: "alert" }, icon("alert"), h("span", {}, messageOf(error))));
  node.append(iconButton("close", t("close"), () => node.remove()));
}

/** @param {HTMLElement} node */
function add(node) {
  toasts.append(node);
  if (toasts.childElementCount > MAX_TOASTS) toasts.firstElementChild?.remove();
  return node;
}

/**
 * Polls, and returns a node that says when the first answer is awaited or the last try failed.
 * @template Value
 * @param {{signal: AbortSignal, ms?: number, load: () => Promise<Value>, draw: (value: Value) => void}} options
 */
export function live(options) {
  const node = h("div", { class: "contents" });
  show(node, null, () => h("p", { class: "loading", role: "status" }, t("loading")));
  const retry = () => h("button", { type: "button", onclick: () => refresh() }, t("retry"));
  const refresh = poll({
    ...options,
    report: (error) =>
      show(node, error ? messageOf(error) : "", (text) => text && notice("bad", t("error.load"), text, retry())),
  });
  return { node, refresh };
}

/**
 * Resolves to whether the reader agreed.
 * @param {string} question @param {string} verb @returns {Promise<boolean>}
 */
export function confirmed(question, verb) {
  const buttons = [h("button", { value: "no" }, t("cancel")), h("button", { value: "yes", class: "danger" }, verb)];
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("p", {}, question),
    h("form", { method: "dialog", class: "row" }, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
