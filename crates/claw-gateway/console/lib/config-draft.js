// The config as the forms have changed it, until it is saved.

import { edited, read, valueAt } from "./yaml-edit.js";

/** @import { Path } from "./yaml-edit.js" */

export class ConfigDraft {
  #file;
  /** The text before the edits of the form that is open. */
  #base;
  /**
   * Those edits. Each keystroke replaces its field's, so that a line is never removed on the way to its new value.
   * @type {Map<string, {path: Path, value: unknown}>}
   */
  #edits = new Map();
  /** @type {Map<string, string>} The secrets that were typed, by their variables. */
  #secrets = new Map();

  /** @param {{text: string, version: string}} file */
  constructor(file) {
    this.#file = file;
    this.original = file.text.replace(/\r\n?/g, "\n");
    this.#base = this.original;
    this.text = this.original;
    this.values = read(this.text);
  }

  get isDirty() {
    return this.text !== this.original || Object.keys(this.body.secrets).length > 0;
  }

  /** What the API takes. */
  get body() {
    const text = this.#file.text.includes("\r\n") ? this.text.replaceAll("\n", "\r\n") : this.text;
    const used = [...this.#secrets].filter(([name]) => text.includes(reference(name)));
    return { text, version: this.#file.version, secrets: Object.fromEntries(used) };
  }

  /** @param {Path} path */
  at(path) {
    return valueAt(this.values, path);
  }

  /**
   * Sets a value, or with `undefined` removes it. If that throws, nothing has changed.
   * @param {Path} path @param {unknown} value
   */
  set(path, value) {
    this.#apply(new Map(this.#edits).set(JSON.stringify(path), { path, value }));
  }

  /**
   * Returns where an account's own keys are. A channel without `accounts` has them itself.
   * @param {string} account
   */
  placeOf(account) {
    const [channel, name] = account.split(":");
    return this.at(["channels", channel, "accounts"]) ? ["channels", channel, "accounts", name] : ["channels", channel];
  }

  /** @param {Path} path @param {unknown} value */
  setIfMissing(path, value) {
    if (this.at(path) === undefined) this.set(path, value);
  }

  /**
   * Takes back what the open form has done at `path`.
   * @param {Path} path
   */
  revert(path) {
    const edits = new Map(this.#edits);
    edits.delete(JSON.stringify(path));
    this.#apply(edits);
  }

  /**
   * Keeps a secret for `secrets.env`, and has the config name its variable. An empty one leaves the key as it was.
   * @param {Path} path @param {string} secret
   */
  setSecret(path, secret) {
    const name = this.#variableFor(path);
    this.#secrets.delete(name);
    if (!secret) return this.revert(path);
    this.set(path, reference(name));
    this.#secrets.set(name, secret);
  }

  /** Ends the open form. Later edits start from its result, in which list positions may have moved. */
  commit() {
    this.#base = this.text;
    this.#edits.clear();
  }

  /** @param {Map<string, {path: Path, value: unknown}>} edits */
  #apply(edits) {
    this.text = [...edits.values()].reduce((text, { path, value }) => edited(text, path, value), this.#base);
    this.values = read(this.text);
    this.#edits = edits;
  }

  /**
   * Returns the variable that the key reads, unless another key reads it too, and else a new one.
   * @param {Path} path
   */
  #variableFor(path) {
    const uses = (/** @type {string} */ name) => this.#base.split(reference(name)).length - 1;
    const own = /^\$\{(\w+)\}$/.exec(valueAt(read(this.#base), path) ?? "")?.[1];
    if (own && uses(own) === 1) return own;
    // Other characters are spelt out, so that two keys never get the same name.
    const spell = (/** @type {string} */ character) => `X${character.codePointAt(0)?.toString(16)}`;
    let name = path
      .map((key) => String(key).replace(/\W/gu, spell))
      .join("_")
      .toUpperCase();
    while (uses(name) > 0) name += "_NEW";
    return name;
  }
}

/** @param {string} name */
const reference = (name) => `\${${name}}`;
