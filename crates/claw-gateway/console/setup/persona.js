// The last step: the default agent's name and persona.

import { call, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { confirmed, live, toast } from "../parts/feedback.js";
import { field } from "../parts/form.js";
import { action, empty } from "../parts/widgets.js";
import { attempt, footer } from "./step.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Agent } from "../lib/types.js" */
/** @import { Wizard } from "./step.js" */

/** @param {Wizard} wizard */
export function personaStep(wizard) {
  const agent = status.agent(undefined);
  if (!agent) return [empty("memory", "error.no_agents")];
  const route = path`/agents/${agent.id}/files/base.md`;
  const body = h("div", { class: "contents" });
  const { node } = live({
    signal: wizard.signal,
    load: () => get(route),
    draw: (file) => fill(body, form(wizard, agent, route, file)),
  });
  return [h("h2", {}, t("setup.persona_title")), node, body];
}

/** @param {Wizard} wizard @param {Agent} agent @param {string} route @param {{text: string, version: string}} file */
function form(wizard, agent, route, file) {
  const { personas } = wizard.choices;
  const name = h("input", { value: agent.name });
  const text = h("textarea", { rows: 6 }, file.text || personas[0].text);
  const report = h("div", { class: "contents" });

  /** @param {string} template */
  async function use(template) {
    const isOwn = text.value.trim() && personas.every((it) => it.text.trim() !== text.value.trim());
    if (!isOwn || (await confirmed(t("setup.replace_persona"), t("setup.replace")))) text.value = template;
  }

  /** @param {ConfigDraft} draft */
  function rename(draft) {
    /** @type {{id: string}[]} */
    const agents = draft.at(["agents", "list"]) ?? [];
    const index = agents.findIndex((it) => it.id === agent.id);
    if (index < 0) draft.set(["agents", "list", 0], { id: agent.id, name: name.value.trim() });
    else draft.set(["agents", "list", index, "name"], name.value.trim() || undefined);
  }

  async function save() {
    file = { ...file, ...(await call("PUT", route, { text: text.value, version: file.version })) };
    if (name.value.trim() !== (agent.name ?? "")) await wizard.save(await wizard.edit(rename));
    toast(t("setup.done"));
    location.hash = wizard.next;
  }

  return [
    field(t("setup.name"), name),
    h(
      "div",
      { class: "row" },
      h("span", { class: "meta" }, t("setup.templates")),
      personas.map((it) => action(it.hint, () => use(it.text))),
    ),
    field(t("setup.persona_text"), text, t("setup.persona_hint")),
    report,
    footer(wizard, attempt("setup.finish", "editor.not_saved", report, save)),
  ];
}
