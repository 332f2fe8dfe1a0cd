// The first step: a provider, its key, and one of its models. Nothing is saved until the model has answered.

import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t, word } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { messageOf, toast } from "../parts/feedback.js";
import { field } from "../parts/form.js";
import { notice, select } from "../parts/widgets.js";
import { attempt, footer } from "./step.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Provider } from "../lib/types.js" */
/** @import { Wizard } from "./step.js" */

/** @type {Provider} Any server with OpenAI's API. */
const CUSTOM = { name: "custom", base_url: null, needs_key: true, has_key: false, model: null };

/** @param {Wizard} wizard */
export function modelStep(wizard) {
  const providers = [...wizard.choices.providers, CUSTOM];
  const agent = status.agent(undefined);
  const inUse = agent?.is_starter ? null : agent?.model;
  const first = providers.find((it) => inUse?.startsWith(`${it.name}/`)) ?? providers.find((it) => it.has_key);
  const form = h("div", { class: "contents" });
  const choose = (/** @type {string} */ name) => {
    const provider = providers.find((it) => it.name === name);
    fill(form, provider ? providerForm(wizard, provider) : footer(wizard));
  };
  const options = [["", t("setup.choose")], ...providers.map((it) => [it.name, word("provider", it.name)])];
  choose(first?.name ?? "");
  return [
    h("h2", {}, t("setup.model_title")),
    inUse
      ? notice("good", t("setup.model_in_use", { model: inUse }), null)
      : agent?.is_starter && h("p", { class: "meta" }, h("a", { href: href("chat") }, t("setup.try_starter"))),
    field(t("setup.provider"), select(t("setup.provider"), options, first?.name ?? "", choose)),
    form,
  ];
}

/** @param {Wizard} wizard @param {Provider} provider */
function providerForm(wizard, provider) {
  const key = h("input", {
    type: "password",
    autocomplete: "new-password",
    placeholder: provider.has_key && t("settings.secret_set"),
  });
  const url = h("input", { type: "url", placeholder: provider.base_url ?? "https://example.com/v1" });
  const model = h("input", { value: provider.model, spellcheck: "false" });
  const picker = h("div", { class: "contents" });
  const report = h("div", { class: "contents", role: "status" });
  let lists = 0;

  /** @param {ConfigDraft} draft */
  function addProvider(draft) {
    const section = ["providers", provider.name];
    if (url.value.trim()) {
      draft.set([...section, "base_url"], url.value.trim());
      // With only a URL, Ollama would be called through Chat Completions, which cannot set the window size.
      if (provider.name === "ollama") draft.setIfMissing([...section, "api"], "ollama");
    }
    draft.setSecret([...section, "api_key"], key.value.trim());
  }

  async function list() {
    const mine = ++lists;
    const isReady =
      (provider.base_url || url.value) && (!provider.needs_key || provider.has_key || key.value || url.value);
    fill(picker, isReady && h("p", { class: "meta pulse" }, t("setup.listing")));
    if (!isReady) return;
    const shown = await listed().then(menu, (error) => notice("warn", t("setup.no_list"), messageOf(error)));
    if (mine === lists) fill(picker, shown);
  }

  /** @returns {Promise<string[]>} */
  const listed = async () =>
    (await call("POST", "/setup/models", { config: await wizard.edit(addProvider), name: provider.name })).models;

  /** @param {string[]} models */
  function menu(models) {
    if (models.length === 0) return notice("warn", t("setup.no_list"), t("setup.no_models"));
    const options = [["", t("setup.choose")], ...models.map((it) => [it, it])];
    const chosen = models.includes(model.value) ? model.value : "";
    return field(
      t("setup.models"),
      select(t("setup.models"), options, chosen, (name) => (model.value = name)),
    );
  }

  async function tryAndSave() {
    if (!model.value.trim()) throw new Error(t("setup.need_model"));
    const name = `${provider.name}/${model.value.trim()}`;
    const config = await wizard.edit((draft) => {
      addProvider(draft);
      draft.set(modelPath(draft), name);
    });
    fill(report, h("p", { class: "meta pulse" }, t("setup.trying")));
    const { detail, remedy } = await call("POST", "/setup/models/try", { config, name });
    if (remedy) throw new Error(`${detail}\n${t("setup.remedy", { remedy })}`);
    await wizard.save(config);
    toast(`${name}: ${detail}`);
    location.hash = wizard.next;
  }

  key.addEventListener("change", list);
  url.addEventListener("change", list);
  list();
  return [
    field(t("setup.url"), url, provider.base_url && t("setup.url_hint")),
    provider.needs_key && field(t("setup.key"), key, t("setup.key_hint")),
    field(t("setup.model_name"), model),
    picker,
    report,
    footer(wizard, attempt("setup.try", "setup.try_failed", report, tryAndSave)),
  ];
}

/**
 * Returns where the default agent takes its model from.
 * @param {ConfigDraft} draft
 */
function modelPath(draft) {
  /** @type {{id: string, model?: string}[]} */
  const agents = draft.at(["agents", "list"]) ?? [];
  const index = agents.findIndex((it) => it.id === status.agent(undefined)?.id && it.model);
  return index < 0 ? ["agents", "defaults", "model"] : ["agents", "list", index, "model"];
}
