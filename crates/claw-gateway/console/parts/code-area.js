// A text editor with line numbers, and problems marked on their lines. For the config it also highlights and completes.

import { completions } from "../lib/completion.js";
import { h } from "../lib/dom.js";
import * as cm from "../vendor/codemirror.js";

/** @import { Shape } from "../lib/schema.js" */
/** @import { Problem } from "../lib/types.js" */

const THEME = cm.EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "inherit" },
  ".cm-content": { padding: "10px 0 32px", caretColor: "var(--ink)" },
  ".cm-line": { padding: "0 16px 0 12px" },
  ".cm-gutters": {
    minWidth: "48px",
    justifyContent: "end",
    border: "0",
    background: "var(--page)",
    color: "var(--soft)",
  },
  ".cm-placeholder": { color: "var(--soft)" },
  ".cm-lintRange-error": { backgroundColor: "#ec505c22" },
  ".cm-tooltip": {
    border: "1px solid var(--edge)",
    borderRadius: "6px",
    background: "var(--card)",
    color: "var(--ink)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": { background: "var(--wash)", color: "var(--accent)" },
  ".cm-completionInfo": { fontFamily: "system-ui, sans-serif", whiteSpace: "normal" },
});

const COLOURS = cm.HighlightStyle.define([
  { tag: cm.tags.propertyName, color: "var(--accent)" },
  { tag: cm.tags.string, color: "light-dark(#13734a, #62d6a0)" },
  { tag: [cm.tags.labelName, cm.tags.typeName], color: "light-dark(#8c5700, #f3c065)" },
  { tag: [cm.tags.comment, cm.tags.punctuation], color: "var(--soft)" },
]);

/**
 * @param {{label: string, placeholder: string, signal: AbortSignal, changed: () => void, schema?: Shape}} options
 *   With a `schema`, the text is YAML of that schema.
 */
export function codeArea({ label, placeholder, signal, changed, schema }) {
  const node = h("div", { class: "code-area" });
  // In a shadow root the editor's styles need no style element, which the content policy would refuse.
  const root = node.attachShadow({ mode: "open" });
  const extensions = [
    THEME,
    cm.lineNumbers(),
    cm.history(),
    cm.keymap.of([...cm.defaultKeymap, ...cm.historyKeymap]),
    cm.placeholder(placeholder),
    cm.EditorView.lineWrapping,
    cm.EditorView.contentAttributes.of({ "aria-label": label }),
    cm.EditorView.updateListener.of((update) => update.docChanged && changed()),
    schema ? yamlOf(schema) : [],
  ];
  const view = new cm.EditorView({ parent: root, root, extensions });
  signal.addEventListener("abort", () => view.destroy());
  const lineAt = (/** @type {number} */ number) =>
    view.state.doc.line(Math.max(1, Math.min(number, view.state.doc.lines)));

  return {
    node,

    /** The text, with line feeds only. */
    text: () => view.state.doc.toString(),

    /**
     * Shows `text`, with the caret where it was and nothing to undo.
     * @param {string} text
     */
    open(text) {
      const doc = view.state.toText(text);
      const anchor = Math.min(view.state.selection.main.head, doc.length);
      if (!doc.eq(view.state.doc)) view.setState(cm.EditorState.create({ doc, extensions, selection: { anchor } }));
    },

    /** @param {Problem[]} problems */
    mark(problems) {
      const marks = problems.flatMap(({ line, message }) =>
        line === null
          ? []
          : [{ from: lineAt(line).from, to: lineAt(line).to, severity: /** @type {const} */ ("error"), message }],
      );
      view.dispatch(cm.setDiagnostics(view.state, marks));
    },

    /** @param {number} line From 1. */
    goTo(line) {
      view.dispatch({ selection: { anchor: lineAt(line).from }, scrollIntoView: true });
      view.focus();
    },
  };
}

/** @param {Shape} schema */
function yamlOf(schema) {
  /** @param {cm.CompletionContext} context */
  function complete(context) {
    const word = context.matchBefore(/[\w-]*/);
    if (!word || (!word.text && !context.explicit)) return null;
    const options = completions(schema, context.state.doc.toString(), word.from, word.to);
    return { from: word.from, options, validFor: /^[\w-]*$/ };
  }
  return [cm.yaml(), cm.syntaxHighlighting(COLOURS), cm.autocompletion({ override: [complete], icons: false })];
}
