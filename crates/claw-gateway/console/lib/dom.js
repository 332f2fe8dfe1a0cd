// Builds DOM nodes. A string always becomes a text node, never markup.

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 */

/**
 * Makes an element. A function under `onNAME` listens to that event; `false`, `null` and `undefined` are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(assign(document.createElement(tag), attributes), ...children);
}

/**
 * The same for SVG.
 * @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(2)) {
    if (child || child === 0) parent.append(typeof child === "number" ? String(child) : child);
  }
  return parent;
}

/** @type {WeakMap<Element, Map<string, {json: string, node: Element}>>} */
const drawn = new WeakMap();

/**
 * Makes `parent` hold one node for each item. Only new and changed items are drawn, so that a live list keeps the
 * reader's focus and selection.
 * @template Item
 * @param {Element} parent @param {Item[]} items @param {(item: Item) => string | number} keyOf
 * @param {(item: Item) => Element} draw
 */
export function sync(parent, items, keyOf, draw) {
  const before = drawn.get(parent) ?? new Map();
  /** @type {Map<string, {json: string, node: Element}>} */
  const after = new Map();
  /** @type {Element | undefined} */
  let refocus;
  for (const item of items) {
    const [key, json] = [String(keyOf(item)), JSON.stringify(item ?? null)];
    const old = before.get(key);
    const node = old?.json === json ? old.node : draw(item);
    if (old && old.node !== node && old.node.contains(document.activeElement)) refocus = node;
    after.set(key, { json, node });
  }
  for (const [key, { node }] of before) if (after.get(key)?.node !== node) node.remove();
  let next = parent.firstElementChild;
  for (const { node } of after.values()) {
    if (node === next) next = node.nextElementSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
  const control = refocus?.querySelector("a, button");
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
}

/**
 * Draws `value` in `parent`, unless it is there already.
 * @template Value
 * @param {Element} parent @param {Value} value @param {(value: Value) => Child} draw
 */
export function show(parent, value, draw) {
  sync(
    parent,
    [value],
    () => "",
    (it) => h("div", { class: "contents" }, draw(it)),
  );
}

/**
 * Runs `change`, and keeps `scroller` at its end if it was there.
 * @param {Element} scroller @param {() => void} change
 */
export function keepAtEnd(scroller, change) {
  const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  change();
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

/**
 * @template {Element} Target
 * @param {Target} element @param {Attributes} attributes
 */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  return element;
}
