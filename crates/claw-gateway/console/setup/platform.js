// The second step: an account on a chat platform. All that it shows comes from the platform itself.

import { newKey } from "../lib/api.js";
import { fill, h, show } from "../lib/dom.js";
import { t, withCode } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { field } from "../parts/form.js";
import { linkBadge } from "../parts/link-state.js";
import { settingsLink } from "../parts/settings-form.js";
import { action, select } from "../parts/widgets.js";
import { scan } from "./scan.js";
import { attempt, copyable, footer, instructions } from "./step.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Credentials, Platform } from "../lib/types.js" */
/** @import { Wizard } from "./step.js" */

/** The keys that say where a platform is, or where it finds the gateway. Those that a platform has can be set here. */
const PLACE_KEYS = ["listen", "url", "domain", "api_base", "proxy"];

/** @param {Wizard} wizard */
export function platformStep(wizard) {
  const { platforms } = wizard.choices;
  const body = h("div", { class: "contents" });
  let life = new AbortController();
  function choose(/** @type {string} */ name) {
    life.abort();
    life = new AbortController();
    const signal = AbortSignal.any([wizard.signal, life.signal]);
    const platform = platforms.find((it) => it.name === name);
    if (!platform) return fill(body, footer(wizard));
    const connect = (/** @type {string[][]} */ madeUp) =>
      fill(body, connection({ ...wizard, signal }, platform, madeUp));
    return accountsOf(platform).length
      ? connect([])
      : fill(body, credentials({ ...wizard, signal }, platform, connect));
  }
  const first = wizard.params.platform ?? "";
  const options = [["", t("setup.choose")], ...platforms.map((it) => [it.name, it.title])];
  choose(first);
  return [
    h("h2", {}, t("setup.platform_title")),
    field(t("setup.platform"), select(t("setup.platform"), options, first, choose)),
    body,
  ];
}

/** @param {Platform} platform */
const accountsOf = (platform) => status.overview?.accounts.filter(({ id }) => id.startsWith(`${platform.name}:`)) ?? [];

/**
 * @param {Wizard} wizard @param {Platform} platform
 * @param {(madeUp: string[][]) => void} saved Gets the secrets that the platform's side needs too, with their keys.
 */
function credentials(wizard, platform, saved) {
  const section = ["channels", platform.name];
  const shape = wizard.schema.at(section);
  const asked = (platform.has_login ? [] : platform.questions).map((question) => {
    const type = question.is_secret && !question.is_made_up ? "password" : "text";
    const value = question.is_made_up && newKey();
    return { ...question, input: h("input", { type, value, autocomplete: "off", spellcheck: "false" }) };
  });
  const optional = PLACE_KEYS.filter((key) => shape.keys.includes(key) && asked.every((it) => it.key !== key)).map(
    (key) => {
      const { choices, kind, schema } = shape.child(key);
      const options = [["", t("settings.unset")], ...choices.map((it) => [it, it])];
      const input = choices.length ? select(key, options, "", () => {}) : h("input", { spellcheck: "false" });
      return { key, input, description: schema.description ?? "", is_secret: kind === "secret" };
    },
  );
  const report = h("div", { class: "contents" });

  /** @param {ConfigDraft} draft */
  function addAccount(draft) {
    for (const { key, input, is_secret } of [...asked, ...optional]) {
      const value = input.value.trim();
      if (is_secret) draft.setSecret([...section, key], value);
      else if (value) draft.set([...section, key], value);
    }
    if (draft.at([...section, "enabled"]) === false) draft.set([...section, "enabled"], true);
    for (const [key, value] of Object.entries(wizard.choices.recommended.channel)) {
      draft.setIfMissing([...section, key], value);
    }
  }

  async function save() {
    const settings = Object.fromEntries(
      optional.map(({ key, input }) => [key, input.value.trim()]).filter(([, value]) => value),
    );
    const login = platform.has_login
      ? await scan(report, `${platform.name}:default`, settings, wizard.signal)
      : undefined;
    if (platform.has_login && !login) return;
    const edit = await wizard.edit((draft) => {
      addAccount(draft);
      if (login) addLogin(draft, section, login);
    });
    await wizard.save(edit);
    saved(asked.filter((it) => it.is_made_up).map(({ key, input }) => [key, input.value.trim()]));
  }

  const fields = (/** @type {{key: string, input: HTMLElement, description: string}[]} */ list) =>
    list.map(({ key, input, description }) => field(key, input, withCode(description)));
  return [
    instructions(platform.first_steps),
    fields(asked),
    optional.length > 0 &&
      h("details", {}, h("summary", {}, t("setup.network")), h("div", { class: "form" }, fields(optional))),
    report,
    footer(wizard, attempt(platform.has_login ? "setup.scan" : "setup.connect", "editor.not_saved", report, save)),
  ];
}

/** @param {Wizard} wizard @param {Platform} platform @param {string[][]} madeUp */
function connection(wizard, platform, madeUp) {
  const addresses = h("div", { class: "contents" });
  const states = h("div", { class: "contents", role: "status" });
  status.follow(wizard.signal, () => {
    const accounts = accountsOf(platform);
    const urls = [...new Set(accounts.flatMap((it) => it.address ?? []))];
    show(addresses, urls, () => urls.map((url) => copyable(t("setup.address"), reachable(url))));
    show(states, accounts, () =>
      accounts.length
        ? accounts.map((it) =>
            h(
              "div",
              { class: "link-state" },
              h("div", { class: "row" }, h("strong", {}, it.id), linkBadge(it), again(it.id)),
              h("p", { class: "meta text" }, it.detail),
            ),
          )
        : h("p", { class: "meta pulse" }, status.overview?.reload_error ?? t("setup.starting")),
    );
  });
  const report = h("div", { class: "contents" });
  /** @param {string} account */
  async function logInAgain(account) {
    const login = await scan(report, account, {}, wizard.signal);
    if (!login) return;
    await wizard.save(await wizard.edit((draft) => addLogin(draft, draft.placeOf(account), login)));
    fill(report);
  }
  const again = (/** @type {string} */ account) =>
    platform.has_login && attempt("setup.scan_again", "editor.not_saved", report, () => logInAgain(account), false);
  const toAdmin = () => (location.hash = href("setup", "admin", { account: accountsOf(platform)[0]?.id }));
  return [
    instructions(platform.later_steps),
    addresses,
    madeUp.map(([key, value]) => copyable(key, value)),
    madeUp.length > 0 && h("p", { class: "meta" }, t("setup.shown_once")),
    states,
    report,
    h(
      "div",
      { class: "row end" },
      h("a", { href: settingsLink(["channels", platform.name]) }, t("setup.change")),
      action(t("setup.next"), toAdmin, { class: "primary" }),
    ),
  ];
}

/**
 * Has the account at `place` read what a login has stored. Whoever scanned the code becomes its admin, if it has none.
 * @param {ConfigDraft} draft @param {string[]} place @param {Credentials} credentials
 */
function addLogin(draft, place, { variables, owner }) {
  for (const [key, variable] of Object.entries(variables)) draft.set([...place, key], `\${${variable}}`);
  if (owner && draft.at([...place.slice(0, 2), "admins"]) === undefined)
    draft.setIfMissing([...place, "admins"], [owner]);
}

/**
 * Nothing can dial an address that stands for all of a machine's. The name by which the console is reached will do.
 * @param {string} url
 */
const reachable = (url) => url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, `//${location.hostname}:`);
