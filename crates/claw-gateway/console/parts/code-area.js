// A text area with line numbers, and problems marked on their lines.

import { h, sync } from "../lib/dom.js";

/** @import { Problem } from "../lib/types.js" */

/**
 * The numbers and marks are on an invisible copy of the text that lies under the real one and wraps alike.
 * @param {string} label @param {string} placeholder
 */
export function codeArea(label, placeholder) {
  const input = h("textarea", {
    "aria-label": label,
    placeholder,
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
  });
  const lines = h("div", { class: "lines", "aria-hidden": "true" });
  return {
    node: h("div", { class: "code-area" }, h("div", {}, lines, input)),
    input,

    /** @param {Problem[]} problems */
    draw(problems) {
      const rows = input.value
        .split("\n")
        .map((text, index) => ({ index, text, problem: problems.find(({ line }) => line === index + 1)?.message }));
      sync(
        lines,
        rows,
        (row) => row.index,
        ({ text, problem }) => h("div", { "data-problem": problem }, text || " "),
      );
      input.ariaInvalid = String(problems.length > 0);
    },

    /** @param {number} line From 1. */
    goTo(line) {
      const start = input.value
        .split("\n")
        .slice(0, line - 1)
        .reduce((sum, text) => sum + text.length + 1, 0);
      input.focus({ preventScroll: true });
      input.setSelectionRange(start, start);
      lines.children[line - 1]?.scrollIntoView({ block: "center" });
    },
  };
}
