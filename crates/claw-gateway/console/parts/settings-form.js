// The form for one section, map or list of the config. What lies deeper is a link.

import { h } from "../lib/dom.js";
import { t, withCode } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { setting } from "./setting.js";
import { action, badge, empty } from "./widgets.js";

/** @import { Shape } from "../lib/schema.js" */
/** @import { Path } from "../lib/yaml-edit.js" */
/** @import { Form } from "./setting.js" */

/** How much of an entry's values its link shows. */
const SUMMARY_CHARS = 120;

/** @param {Path} path */
export const settingsLink = ([section, ...rest]) =>
  href("settings", String(section), { at: rest.length ? JSON.stringify(rest) : null });

/** @param {Path} path @param {Shape} shape @param {Form} form */
export function settingsForm(path, shape, form) {
  const rows = shape.kind === "section" ? sectionRows(path, shape, form) : entryRows(path, shape, form);
  const { description } = shape.schema;
  return h(
    "section",
    { class: "card settings" },
    description && h("p", { class: "meta" }, withCode(description)),
    rows,
  );
}

/** @param {Path} path @param {Shape} shape @param {Form} form */
function sectionRows(path, shape, form) {
  const required = shape.schema.required ?? [];
  const isSet = (/** @type {string} */ key) => form.draft.at([...path, key]) !== undefined;
  // What must be given comes first, then what is given, then keys and tokens.
  const rank = (/** @type {string} */ key) =>
    [required.includes(key), isSet(key), shape.child(key).kind === "secret", true].indexOf(true);
  return shape.keys
    .toSorted((a, b) => rank(a) - rank(b))
    .map((key) =>
      shape.child(key).isGroup
        ? link([...path, key], key, shape.child(key).schema.description, form)
        : setting([...path, key], shape.child(key), form, { isRequired: required.includes(key) }),
    );
}

/** @param {Path} path @param {Shape} shape @param {Form} form */
function entryRows(path, shape, form) {
  const values = form.draft.at(path) ?? {};
  const keys = Array.isArray(values) ? [...values.keys()] : Object.keys(values);
  const rows = keys.map((key) => {
    if (!shape.child(key).isGroup) return setting([...path, key], shape.child(key), form, { isEntry: true });
    return link([...path, key], nameOf(key, values[key]), summary(values[key], shape.child(key)), form);
  });
  return [...rows, keys.length === 0 && empty("config", "settings.none"), adder(path, shape, keys, form)];
}

/** @param {Path} path @param {Shape} shape @param {(string | number)[]} keys @param {Form} form */
function adder(path, shape, keys, { draft, change }) {
  const name = h("input", { "aria-label": t("settings.name"), placeholder: t("settings.name") });
  function add() {
    // A config without this list has the one agent `main`, which a first entry would replace.
    const kept = path.join(".") === "agents.list" && keys.length === 0 ? [{ id: "main" }] : [];
    const key = shape.kind === "map" ? name.value.trim() : keys.length + kept.length;
    if (key === "" || keys.includes(key)) throw new Error(t("settings.need_name"));
    const { isGroup } = shape.child(key);
    const edit = () => {
      kept.forEach((entry) => draft.set([...path, 0], entry));
      draft.set([...path, key], isGroup ? {} : "");
      if (isGroup) location.hash = settingsLink([...path, key]);
    };
    change(edit, { redraw: true });
  }
  return h("div", { class: "row adder" }, shape.kind === "map" && name, action(t("settings.add"), add));
}

/** @param {Path} path @param {string} name @param {string | undefined} about @param {Form} form */
function link(path, name, about, { draft, change }) {
  const isSet = draft.at(path) !== undefined;
  const remove = () => change(() => draft.set(path, undefined), { redraw: true });
  return h(
    "div",
    { class: "setting group" },
    h(
      "div",
      {},
      h("a", { href: settingsLink(path) }, h("strong", {}, name), " ›"),
      about && h("p", { class: "meta" }, withCode(about)),
    ),
    isSet
      ? action(t("settings.remove"), remove, { "aria-label": t("settings.remove_one", { name }) })
      : badge("quiet", t("settings.unset")),
  );
}

/**
 * Returns what an entry is called. One in a list goes by its id or name, and else by its number.
 * @param {string | number} key @param {any} value @returns {string}
 */
export const nameOf = (key, value) => (typeof key === "string" ? key : (value?.id ?? value?.name ?? `#${key + 1}`));

/** @param {Record<string, unknown> | null} value @param {Shape} shape */
function summary(value, shape) {
  const shown = Object.entries(value ?? {}).filter(
    ([key, inner]) => typeof inner === "string" && shape.child(key).kind !== "secret",
  );
  return shown
    .map(([key, inner]) => `${key}: ${inner}`)
    .join(" · ")
    .slice(0, SUMMARY_CHARS);
}
