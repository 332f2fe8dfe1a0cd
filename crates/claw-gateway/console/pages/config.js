// Config: edit `claw.yaml`, which is saved only when it is valid.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { editor } from "../parts/editor.js";
import { heading } from "../parts/widgets.js";

/** @type {import("./index.js").Draw} */
export function config(_, signal) {
  const { node, isDirty } = editor({
    route: "/config",
    checkRoute: "/config/check",
    schemaRoute: "/config/schema",
    name: "claw.yaml",
    placeholder: t("config.blank"),
    signal,
  });
  return { node: h("div", { class: "page full" }, heading("nav.config", "config.lead"), node), isDirty };
}
