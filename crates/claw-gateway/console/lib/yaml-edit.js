// Changes single values of a YAML text, and leaves every other character as it is.
//
// The library says where each node stands. Its own writer would reformat the whole file, so the change is spliced in, and the
// result is read back to prove that nothing else has changed.

import { isCollection, isMap, isPair, isScalar, isSeq, parseDocument } from "../vendor/yaml.js";

/** @import { Pair, ParsedNode, YAMLMap, YAMLSeq } from "../vendor/yaml.js" */
/** @typedef {(string | number)[]} Path Keys, and positions in lists. */
/** @typedef {YAMLMap.Parsed | YAMLSeq.Parsed} Collection */
/** @typedef {ParsedNode | Pair<ParsedNode, ParsedNode | null>} Item */

/** The text cannot be changed in that place alone, as where an anchor is used elsewhere. */
export class NotEditable extends Error {}

/**
 * Returns the values of `text`. Every scalar is a string or null, so that no long id is rounded.
 * @param {string} text @returns {any}
 */
export function read(text) {
  const json = JSON.stringify(parse(text).toJS() ?? {});
  return JSON.parse(json.replaceAll("\uE000", "{").replaceAll("\uE001", "}"));
}

/** @param {any} values @param {Path} path */
export const valueAt = (values, path) =>
  path.reduce((node, key) => (Object.hasOwn(node ?? {}, key) ? node[key] : undefined), values);

/**
 * Returns `text` with `value` at `path`. With `undefined` that key or item is removed.
 * @param {string} text @param {Path} path @param {unknown} value @returns {string}
 */
export function edited(text, path, value) {
  const values = read(text);
  const old = valueAt(values, path);
  if (value === undefined && old === undefined) return text;
  const byItem = Array.isArray(old) && Array.isArray(value) && editedList(text, path, old, value);
  if (byItem) return byItem;

  const result = value === undefined ? without(text, path) : withValue(text, path, value);
  const expected = replaced(values, path, value === undefined ? undefined : read(`[${inline(value)}]`)[0]);
  if (canonical(read(result)) !== canonical(expected)) throw new NotEditable();
  return result;
}

/**
 * Removes and appends single items, so that the others keep their comments. It returns null if their order has changed.
 * @param {string} text @param {Path} path @param {unknown[]} old @param {unknown[]} items
 */
function editedList(text, path, old, items) {
  const wanted = items.map(String);
  const kept = old.filter((item) => wanted.includes(String(item)));
  if (kept.length === 0 || kept.some((item, index) => String(item) !== wanted[index])) return null;
  for (let index = old.length - 1; index >= 0; index--) {
    if (!kept.includes(old[index])) text = edited(text, [...path, index], undefined);
  }
  for (let index = kept.length; index < items.length; index++) text = edited(text, [...path, index], items[index]);
  return text;
}

/** @param {string} text */
function parse(text) {
  // claw allows `${NAME}` inside braces, which YAML does not. Its stand-in has the same length.
  const plain = text.replace(/\$\{(\w+)\}/g, "$$\uE000$1\uE001");
  const document = parseDocument(plain, { schema: "failsafe", customTags: ["null"], merge: true, logLevel: "error" });
  if (document.errors.length) throw new NotEditable();
  return document;
}

/**
 * Follows `path` as far as the text has it. Returns the last collection, its item on the path, and how many keys led to it.
 * @param {ParsedNode | null} root @param {Path} path
 */
function descend(root, path) {
  let parent = /** @type {Collection} */ (root);
  for (let depth = 0; ; depth++) {
    /** @type {Item | undefined} */
    const item = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === path[depth])
      : parent.items[Number(path[depth])];
    const child = isPair(item) ? item.value : item;
    if (depth === path.length - 1 || !hasItems(child)) return { parent, item, depth };
    parent = child;
  }
}

/** @param {unknown} node @returns {node is Collection} */
const hasItems = (node) => isCollection(node) && node.items.length > 0;

/** @param {string} text @param {Path} path @param {unknown} value */
function withValue(text, path, value) {
  const root = parse(text).contents;
  if (!hasItems(root)) {
    const rest = (root ? splice(text, root.range[0], root.range[1], "") : text).trim();
    return `${rest && `${rest}\n`}${entry(path[0], replaced({}, path.slice(1), value), "")}\n`;
  }
  const { parent, item, depth } = descend(root, path);
  const inner = replaced({}, path.slice(depth + 1), value);
  if (!item) return appended(text, parent, path[depth], inner);

  const end = endOf(text, item);
  if (!isPair(item)) return splice(text, item.range[0], end, (item.range[0] === end ? " " : "") + inline(inner));
  const afterColon = text.indexOf(":", item.key.range[1]) + 1;
  const written = parent.flow ? ` ${inline(inner)}` : afterKey(inner, indentOf(text, item.key.range[0]));
  if (!written.startsWith("\n")) return splice(text, afterColon, end, written);
  // A comment stays on its key's line.
  const lineEnd = endOfLine(text, end);
  return splice(text, afterColon, lineEnd, text.slice(end, lineEnd) + written);
}

/** @param {string} text @param {Collection} parent @param {string | number} key @param {unknown} value */
function appended(text, parent, key, value) {
  const end = endOf(text, parent.items[parent.items.length - 1]);
  if (parent.flow) return splice(text, end, end, `, ${isMap(parent) ? `${inline(key)}: ` : ""}${inline(value)}`);
  const indent = indentOf(text, startOf(text, parent, parent.items[0]));
  const lineEnd = endOfLine(text, end);
  return splice(
    text,
    lineEnd,
    lineEnd,
    `\n${isMap(parent) ? entry(key, value, indent) : `${indent}- ${inline(value)}`}`,
  );
}

/** @param {string} text @param {Path} path */
function without(text, path) {
  const { parent, item, depth } = descend(parse(text).contents, path);
  if (!item || depth < path.length - 1) throw new NotEditable();
  const items = /** @type {Item[]} */ (parent.items);
  const previous = items[items.indexOf(item) - 1];
  const next = items[items.indexOf(item) + 1];
  const start = startOf(text, parent, item);
  const end = endOf(text, item);
  if (parent.flow) {
    const comma = /^\s*,[ \t]*/.exec(text.slice(end))?.[0];
    if (comma) return splice(text, start, end + comma.length, "");
    return splice(text, previous ? text.lastIndexOf(",", start) : start, end, "");
  }
  const lineStart = start - indentOf(text, start).length;
  const followsDash = text.slice(lineStart, start).trim() !== "";
  if (followsDash) return splice(text, start, next ? startOf(text, parent, next) : end, "");
  return splice(text, lineStart, endOfLine(text, end) + 1, "");
}

/**
 * Returns where an item begins, with its key or its dash.
 * @param {string} text @param {Collection} parent @param {Item} item
 */
function startOf(text, parent, item) {
  if (isPair(item)) return item.key.range[0];
  return parent.flow ? item.range[0] : text.lastIndexOf("-", item.range[0] - 1);
}

/**
 * Returns where an item's own text ends, before any comment or line break.
 * @param {string} text @param {Item} item @returns {number}
 */
function endOf(text, item) {
  if (isPair(item)) {
    const isBlank = !item.value || item.value.range[0] === item.value.range[1];
    return isBlank || !item.value ? text.indexOf(":", item.key.range[1]) + 1 : endOf(text, item.value);
  }
  if ((isMap(item) || isSeq(item)) && !item.flow) return endOf(text, item.items[item.items.length - 1]);
  return Math.max(item.range[0], text.slice(0, item.range[1]).trimEnd().length);
}

/** @param {string} text @param {number} at */
const endOfLine = (text, at) => `${text}\n`.indexOf("\n", at);

/** @param {string} text @param {number} at */
const indentOf = (text, at) => " ".repeat(at - text.slice(0, at).lastIndexOf("\n") - 1);

/** @param {string} text @param {number} start @param {number} end @param {string} insert */
const splice = (text, start, end, insert) => text.slice(0, start) + insert + text.slice(end);

/** @param {string | number} key @param {unknown} value @param {string} indent */
const entry = (key, value, indent) => `${indent}${inline(key)}:${afterKey(value, indent)}`;

/**
 * Writes a value as it follows the colon of a key at `indent`.
 * @param {unknown} value @param {string} indent @returns {string}
 */
function afterKey(value, indent) {
  if (Array.isArray(value)) {
    return value.some(isSection) ? value.map((item) => `\n${indent}  - ${inline(item)}`).join("") : ` ${inline(value)}`;
  }
  const entries = isSection(value) ? Object.entries(value) : [];
  return entries.map(([key, inner]) => `\n${entry(key, inner, `${indent}  `)}`).join("") || ` ${inline(value)}`;
}

/**
 * Writes a value on one line. Text is quoted unless it is a plain word that YAML takes for nothing else.
 * @param {unknown} value @returns {string}
 */
function inline(value) {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isSection(value)) {
    const entries = Object.entries(value).map(([key, inner]) => `${inline(key)}: ${inline(inner)}`);
    return entries.length ? `{ ${entries.join(", ")} }` : "{}";
  }
  const isWord =
    typeof value === "string" &&
    /^\p{L}[\p{L}\d_./-]*$/u.test(value) &&
    !/^(true|false|null|yes|no|on|off|y|n)$/i.test(value);
  return isWord ? value : JSON.stringify(value);
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isSection = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Returns a copy of `values` with `value` at `path`, or without that place if it is undefined.
 * @param {any} values @param {Path} path @param {unknown} value @returns {unknown}
 */
function replaced(values, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = replaced(valueAt(values, [key]), rest, value);
  if (typeof key === "string") return { ...values, [key]: inner };
  return (Array.isArray(values) ? values : []).toSpliced(key, 1, ...(inner === undefined ? [] : [inner]));
}

/**
 * Writes values so that those which claw reads alike are equal: keys in order, and nothing for what is empty.
 * @param {unknown} value @returns {string}
 */
function canonical(value) {
  if (typeof value === "string") return JSON.stringify(value);
  const entries = Object.entries(value ?? {}).filter(([, inner]) => inner !== undefined);
  return entries
    .map(([key, inner]) => `${JSON.stringify(key)}(${canonical(inner)})`)
    .sort()
    .join();
}
