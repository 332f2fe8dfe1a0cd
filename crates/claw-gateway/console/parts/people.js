// The people who are paired, and those who are blocked.

import { call, get } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { confirmed, live, toast } from "./feedback.js";
import { action, card, empty, table } from "./widgets.js";

/** @import { Pairing } from "../lib/types.js" */

/** @param {AbortSignal} signal */
export function people(signal) {
  const cards = h("div", { class: "contents" });
  const { node, refresh } = live({
    signal,
    ms: 5000,
    load: () => get("/pairings"),
    draw: (/** @type {{paired: Pairing[], blocked: Pairing[]}} */ { paired, blocked }) =>
      show(cards, [paired, blocked], () => [
        card(
          t("inbox.paired"),
          paired.length ? list(paired, "revoke") : empty("link", "inbox.no_paired", "inbox.no_paired_hint"),
        ),
        blocked.length > 0 && card(t("inbox.blocked"), list(blocked, "unblock")),
      ]),
  });

  /** @param {Pairing} pairing @param {"revoke" | "unblock"} verb */
  async function change({ account, user, name }, verb) {
    const who = { name: name || user };
    if (!(await confirmed(t(`inbox.${verb}_ask`, who), t(`inbox.${verb}`)))) return;
    await call("POST", `/pairings/${verb}`, { account, user });
    toast(t(verb === "revoke" ? "inbox.revoked" : "inbox.unblocked", who));
    await refresh();
  }

  /** @param {Pairing[]} pairings @param {"revoke" | "unblock"} verb */
  function list(pairings, verb) {
    const rows = pairings.map((it) => [
      [h("strong", {}, it.name), " ", it.user],
      it.account,
      time(it.asked_at),
      h(
        "div",
        { class: "row end" },
        action(t(`inbox.${verb}`), () => change(it, verb)),
      ),
    ]);
    return table(["field.person", "field.account", "field.asked", null], rows);
  }

  return [node, cards];
}
