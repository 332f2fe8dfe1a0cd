// Renders Markdown by building nodes from marked's tokens. HTML in it stays text, and nothing is fetched.

import { lexer } from "../vendor/marked.js";
import { h } from "./dom.js";

/** @import { MarkedToken, Token, Tokens } from "../vendor/marked.js" */

/** Some inputs take the lexer more than linear time, so a longer text is shown as it is. */
const MAX_CHARS = 100_000;
const HEADINGS = /** @type {const} */ (["h2", "h3", "h4", "h5", "h6"]);
/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

/** @param {string} text */
export function markdown(text) {
  try {
    if (text.length <= MAX_CHARS) return h("div", { class: "markdown" }, all(lexer(text, { gfm: true, breaks: true })));
  } catch (error) {
    console.warn("this Markdown is nested too deeply, and is shown as it is", error);
  }
  return h("div", { class: "text" }, text);
}

/** @param {Token[]} tokens @returns {(Node | string)[]} */
function all(tokens) {
  return tokens.flatMap((token) => one(/** @type {MarkedToken} */ (token)));
}

/** @param {MarkedToken} token @returns {Node | string | (Node | string)[]} */
function one(token) {
  switch (token.type) {
    case "space":
    case "def":
      return [];
    case "text":
      return token.tokens ? all(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return h("p", {}, all(token.tokens));
    case "heading":
      return h(HEADINGS[token.depth - 1] ?? "h6", {}, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type);
    case "codespan":
      return h("code", {}, token.text);
    case "code":
      return h("pre", { tabindex: 0 }, h("code", {}, token.text));
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.ordered && token.start }, all(token.items));
    case "list_item":
      return h("li", {}, all(token.tokens));
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return link(token, all(token.tokens));
    case "image":
      return link(token, ["🖼 ", token.text || token.href]);
    default:
      return h("block" in token && token.block ? "p" : "span", { class: "text" }, token.raw);
  }
}

/** @param {Tokens.Table} token */
function table({ header, rows }) {
  const row = (/** @type {Tokens.TableCell[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, all(cell.tokens))),
    );
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, row(header)), h("tbody", {}, rows.map(row))));
}

/** @param {Tokens.Link | Tokens.Image} token @param {(Node | string)[]} children */
function link(token, children) {
  const href = decode(token.href);
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return token.raw;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}

/** @param {string} text */
function decode(text) {
  return text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (_, name) => ENTITIES[name]);
}
