// What may be typed at a place in the config, by its schema.

import { isMap, isScalar, isSeq, parseDocument } from "../vendor/yaml.js";

/** @import { Shape } from "./schema.js" */
/** @import { Path } from "./yaml-edit.js" */
/** @typedef {{label: string, apply?: string, info?: string}} Option */

/** It takes the place of the word that is being typed, so that the parser can say where that is. */
const MARK = "__typed_here__";

/**
 * Returns the keys or the values that fit in place of the word between `from` and `to`.
 * @param {Shape} root @param {string} text @param {number} from @param {number} to @returns {Option[]}
 */
export function completions(root, text, from, to) {
  const before = text.slice(0, from);
  const after = text.slice(to);
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const mayBeKey = /(^ *(- +)*|[{,] *)$/.test(line);
  const colon = mayBeKey && !after.startsWith(":") ? ": " : "";
  const found = find(parseDocument(before + MARK + colon + after).contents, []);
  if (!found) return [];
  const shape = root.at(found.path);
  if (shape.kind === "switch") return [{ label: "true" }, { label: "false" }];
  if (shape.choices.length) return shape.choices.map((label) => ({ label }));
  return shape.keys
    .filter((key) => found.otherKeys && !found.otherKeys.includes(key))
    .map((key) => ({ label: key, apply: key + colon, info: shape.child(key).schema.description }));
}

/**
 * Returns the path of the mark as a value. If it is a key, this returns the path of its section, and the keys there.
 * @param {unknown} node @param {Path} path @returns {{path: Path, otherKeys?: string[]} | undefined}
 */
function find(node, path) {
  if (isScalar(node)) return node.value === MARK ? { path } : undefined;
  if (isSeq(node)) return node.items.map((item, index) => find(item, [...path, index])).find(Boolean);
  if (!isMap(node)) return undefined;
  const keys = node.items.map((pair) => String(pair.key));
  if (keys.includes(MARK)) return { path, otherKeys: keys };
  return node.items.map((pair, index) => find(pair.value, [...path, keys[index]])).find(Boolean);
}
