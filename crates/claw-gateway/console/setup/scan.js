// Logs in to a platform by a QR code. The gateway keeps what that yields, and tells only the names of its variables.

import { call, path } from "../lib/api.js";
import { fill, h, svg } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { field } from "../parts/form.js";

/** @import { Credentials } from "../lib/types.js" */

/** The light border that a scanner needs, in squares. */
const MARGIN = 4;
/** The least time between two steps that bring no news. */
const PAUSE_MS = 500;

/**
 * Shows the login in `place` until it ends. Resolves to nothing if the step is left before that.
 * @param {Element} place @param {string} account @param {Record<string, string>} settings @param {AbortSignal} signal
 * @returns {Promise<Credentials | undefined>}
 */
export async function scan(place, account, settings, signal) {
  const { id } = await call("POST", "/setup/logins", { account, settings });
  const code = h("div");
  const state = h("div", { role: "status" });
  fill(place, h("div", { class: "scan" }, code, state));
  let typed;
  while (!signal.aborted) {
    const answer = await call("POST", path`/setup/logins/${id}`, { typed });
    typed = undefined;
    if (answer.step === "done") return answer;
    if (answer.step === "scan") fill(code, drawn(answer.modules));
    if (answer.step === "ask") typed = await asked(state, answer.detail);
    fill(state, h("p", { class: "meta pulse" }, answer.step === "wait" ? answer.detail : t("setup.scan_wait")));
    if (answer.step === "wait") await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  return undefined;
}

/** @param {string[]} rows */
function drawn(rows) {
  const squares = rows.flatMap((row, y) => [...row].map((digit, x) => (digit === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  const viewBox = `${-MARGIN} ${-MARGIN} ${rows.length + 2 * MARGIN} ${rows.length + 2 * MARGIN}`;
  return svg(
    "svg",
    { class: "qr", viewBox, role: "img", "aria-label": t("setup.qr") },
    svg("path", { d: squares.join("") }),
  );
}

/** @param {Element} place @param {string} question @returns {Promise<string>} */
function asked(place, question) {
  const input = h("input", { required: true, autocomplete: "off" });
  const form = h("form", { class: "form" }, field(question, input), h("button", {}, t("setup.next")));
  fill(place, form);
  input.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      resolve(input.value);
    });
  });
}
