// The control for one value of the config, made from its schema.

import { h } from "../lib/dom.js";
import { t, withCode } from "../lib/i18n.js";
import { action, select } from "./widgets.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Shape } from "../lib/schema.js" */
/** @import { Path } from "../lib/yaml-edit.js" */
/** @typedef {{draft: ConfigDraft, change: (edit: () => void, options?: {redraw: boolean}) => void}} Form */

/** @param {Path} path @param {Shape} shape @param {Form} form @param {{isRequired?: boolean, isEntry?: boolean}} options */
export function setting(path, shape, form, { isRequired = false, isEntry = false }) {
  const name = String(path.at(-1));
  const value = form.draft.at(path);
  const remove = () => form.change(() => form.draft.set(path, undefined), { redraw: true });
  const canRemove = isEntry || (shape.kind === "secret" && Boolean(value));
  const { description } = shape.schema;
  return h(
    "div",
    { class: "setting" },
    h(
      "div",
      {},
      h("strong", {}, name, isRequired && h("span", { class: "meta" }, ` ${t("settings.required")}`)),
      description && !isEntry && h("p", { class: "meta" }, withCode(description)),
    ),
    h(
      "div",
      { class: "control" },
      control(path, shape, form),
      canRemove && action(t("settings.remove"), remove, { "aria-label": t("settings.remove_one", { name }) }),
    ),
  );
}

/** @param {Path} path @param {Shape} shape @param {Form} form */
function control(path, shape, { draft, change }) {
  const label = String(path.at(-1));
  const value = draft.at(path);
  const usual = [shape.schema.default ?? []].flat().join(", ");
  const unset = usual ? t("settings.default", { value: usual }) : t("settings.unset");
  const shown = [value ?? []]
    .flat()
    .map((item) => (typeof item === "object" ? JSON.stringify(item) : item))
    .join("\n");
  /** Whatever reads as it did leaves the file alone, however the file has written it. */
  const set = (/** @type {string} */ text) =>
    change(() => (text === shown ? draft.revert(path) : draft.set(path, parsed(text, shape))));

  if (shape.kind === "choice" || shape.kind === "switch") {
    const options = shape.kind === "switch" ? ["true", "false"] : shape.choices;
    return select(label, [["", unset], ...options.map((it) => [it, it])], shown, set);
  }
  if (shape.kind === "secret") {
    const placeholder = t(value ? "settings.secret_set" : "settings.unset");
    const input = h("input", { type: "password", autocomplete: "new-password", "aria-label": label, placeholder });
    input.addEventListener("input", () => change(() => draft.setSecret(path, input.value.trim())));
    return input;
  }
  const choices = shape.child(0).choices.join(", ");
  const input =
    shape.kind === "list" || shown.includes("\n")
      ? h(
          "textarea",
          { rows: 1, placeholder: `${unset} · ${t("settings.one_a_line")}${choices && `: ${choices}`}` },
          shown,
        )
      : h("input", { value: shown, placeholder: unset, inputmode: shape.kind === "number" && "decimal" });
  input.ariaLabel = label;
  input.spellcheck = false;
  input.addEventListener("input", () => set(input.value));
  return input;
}

/**
 * Returns the value for what was typed. What does not fit its type stays text, for the gateway to name the mistake.
 * @param {string} typed @param {Shape} shape @returns {unknown}
 */
function parsed(typed, shape) {
  const text = typed.trim();
  if (!text) return undefined;
  if (shape.kind === "list") return text.split("\n").flatMap((line) => parsed(line, shape.child(0)) ?? []);
  if (shape.kind === "text" || shape.kind === "choice" || shape.kind === "secret") return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
