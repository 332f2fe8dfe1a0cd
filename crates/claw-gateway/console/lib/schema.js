// Reads the config's JSON Schema, as far as a form needs it.

/** @import { Path } from "./yaml-edit.js" */
/**
 * @typedef {{$ref?: string, $defs?: Record<string, Schema>, anyOf?: Schema[], oneOf?: Schema[], const?: string,
 *   enum?: string[], type?: string | string[], description?: string, default?: unknown, writeOnly?: boolean,
 *   minimum?: number, maximum?: number, required?: string[], properties?: Record<string, Schema>,
 *   additionalProperties?: Schema | boolean, items?: Schema}} Schema
 */
/**
 * One place in the config. A `section` has fixed keys, a `map` has keys of the operator's choice, and `entries` is a list of
 * sections. The others are values.
 * @typedef {"section" | "map" | "entries" | "list" | "choice" | "switch" | "number" | "secret" | "text" | "any"} Kind
 */

export class Shape {
  #root;

  /** @param {Schema} root @param {Schema} schema */
  constructor(root, schema = root) {
    this.#root = root;
    const inner = schema.anyOf?.find((it) => it.type !== "null") ?? schema;
    const named = inner.$ref ? root.$defs?.[inner.$ref.replace("#/$defs/", "")] : inner;
    /** @type {Schema} */
    this.schema = { ...named, ...schema };
  }

  /** @returns {Kind} */
  get kind() {
    const types = [this.schema.type ?? []].flat().filter((type) => type !== "null");
    if (this.choices.length) return "choice";
    if (types.includes("object")) return this.schema.properties ? "section" : "map";
    if (types.includes("array")) return this.child(0).kind === "section" ? "entries" : "list";
    if (this.schema.writeOnly) return "secret";
    if (types.includes("string")) return "text";
    if (types.includes("boolean")) return "switch";
    return types.length ? "number" : "any";
  }

  /** Whether it has places inside it, which get a page of their own. */
  get isGroup() {
    return ["section", "map", "entries"].includes(this.kind);
  }

  get choices() {
    return this.schema.enum ?? this.schema.oneOf?.flatMap((it) => it.enum ?? it.const ?? []) ?? [];
  }

  get keys() {
    return Object.keys(this.schema.properties ?? {});
  }

  /** @param {string | number} key @returns {Shape} */
  child(key) {
    const { properties, additionalProperties, items } = this.schema;
    const schema = typeof key === "number" ? items : (properties?.[key] ?? additionalProperties);
    return new Shape(this.#root, typeof schema === "object" ? schema : {});
  }

  /** @param {Path} path */
  at(path) {
    return path.reduce((/** @type {Shape} */ shape, key) => shape.child(key), this);
  }
}
