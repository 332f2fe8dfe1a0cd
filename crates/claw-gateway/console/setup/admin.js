// The third step: the operator sends the bot a code, which tells their id on the platform.

import { call, get, path } from "../lib/api.js";
import { fill, h, show } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { live, toast } from "../parts/feedback.js";
import { field } from "../parts/form.js";
import { action, empty, notice, select, setupLink } from "../parts/widgets.js";
import { attempt, copyable, footer } from "./step.js";

/** @import { ConfigDraft } from "../lib/config-draft.js" */
/** @import { Account, AdminCode } from "../lib/types.js" */
/** @import { Wizard } from "./step.js" */

/** @param {Wizard} wizard */
export function adminStep(wizard) {
  const accounts = status.overview?.accounts ?? [];
  const account = accounts.find(({ id }) => id === wizard.params.account) ?? accounts[0];
  const title = h("h2", {}, t("setup.admin_title"));
  if (!account) return [title, empty("link", "overview.no_accounts", undefined, setupLink("platform")), footer(wizard)];
  const choose = (/** @type {string} */ id) => (location.hash = href("setup", "admin", { account: id }));
  const options = accounts.map(({ id }) => [id, id]);
  return [
    title,
    h("p", {}, t("setup.admin_lead")),
    accounts.length > 1 && field(t("field.account"), select(t("field.account"), options, account.id, choose)),
    Boolean(account.admins?.length) &&
      notice("good", t("setup.admins", { ids: account.admins?.join(", ") ?? "" }), null),
    ...exchange(wizard, account),
  ];
}

/** @param {Wizard} wizard @param {Account} account */
function exchange(wizard, account) {
  const route = path`/setup/admin-codes/${account.id}`;
  const body = h("div", { class: "contents" });
  const report = h("div", { class: "contents" });
  let needsNew = true;
  const { node, refresh } = live({
    signal: wizard.signal,
    ms: 1000,
    /** @returns {Promise<AdminCode | null>} */
    async load() {
      const code = await (needsNew ? call("POST", route) : get(route));
      needsNew = false;
      return code;
    },
    draw: (code) => show(body, code, draw),
  });
  const renew = (/** @type {"setup.not_me" | "setup.new_code"} */ label) =>
    action(t(label), () => {
      needsNew = true;
      fill(report);
      return refresh();
    });

  /** @param {AdminCode | null} code */
  function draw(code) {
    if (!code) return [notice("warn", t("setup.code_expired"), null), footer(wizard, renew("setup.new_code"))];
    const person = code.sent_by;
    if (!person) {
      return [
        copyable(t("setup.code"), code.code),
        h("p", { class: "meta pulse" }, t("setup.code_wait")),
        footer(wizard),
      ];
    }
    const confirm = async () => {
      await wizard.save(await wizard.edit((draft) => addAdmin(draft, account.id, person.id)));
      toast(t("setup.admin_saved"));
      location.hash = wizard.next;
    };
    return [
      notice(
        "info",
        t("setup.code_sent", { person: [person.name, person.id].filter(Boolean).join(" · ") }),
        t("setup.admin_rights"),
      ),
      footer(wizard, renew("setup.not_me"), attempt("setup.make_admin", "editor.not_saved", report, confirm)),
    ];
  }
  return [node, body, report];
}

/**
 * Adds `user` to one account's admins. A person's id may differ between accounts, so no other gets it.
 * @param {ConfigDraft} draft @param {string} account @param {string} user
 */
function addAdmin(draft, account, user) {
  const place = draft.placeOf(account);
  const section = place.slice(0, 2);
  /** @type {unknown[]} */
  const admins = [draft.at([...place, "admins"]) ?? draft.at([...section, "admins"]) ?? []].flat();
  if (!admins.map(String).includes(user)) draft.set([...place, "admins"], [...admins, user]);
}
