// Inbox: what waits for the operator.

import { call, get } from "../lib/api.js";
import { h, show, sync } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { choices } from "../parts/choices.js";
import { confirmed, live, toast } from "../parts/feedback.js";
import { action, badge, card, empty, heading, table, whyLink } from "../parts/widgets.js";

/** @import { Pairing, Question } from "../lib/types.js" */

/** @type {import("./index.js").Draw} */
export function inbox(_, signal) {
  const [questions, rest] = [h("div", { class: "contents" }), h("div", { class: "contents" })];
  const { node, refresh } = live({
    signal,
    ms: 2000,
    /** @returns {Promise<[{questions: Question[]}, {waiting: Pairing[], paired: Pairing[]}]>} */
    load: () => Promise.all([get("/questions"), get("/pairings")]),
    draw([open, { waiting, paired }]) {
      sync(
        questions,
        open.questions,
        (it) => it.id,
        (it) => question(it, refresh),
      );
      show(rest, [open.questions.length === 0, waiting, paired], () => [
        open.questions.length === 0 &&
          card(t("inbox.questions"), empty("check", "inbox.no_questions", "inbox.no_questions_hint")),
        card(
          t("inbox.pairings"),
          waiting.length ? people(waiting, approve) : empty("check", "inbox.no_pairings", "inbox.no_pairings_hint"),
        ),
        paired.length > 0 && card(t("inbox.paired"), people(paired, revoke)),
      ]);
    },
  });

  /** @param {string} verb @param {object} body @param {string} done */
  async function change(verb, body, done) {
    await call("POST", `/pairings/${verb}`, body);
    toast(done);
    await Promise.all([refresh(), status.refresh()]);
  }

  /** @param {Pairing} pairing */
  function approve({ code, name, user }) {
    const work = () => change("approve", { code }, t("inbox.approved", { name: name || user }));
    return [h("code", {}, code), action(t("choice.approve"), work, { class: "primary" })];
  }

  /** @param {Pairing} pairing */
  function revoke({ account, name, user }) {
    const who = { name: name || user };
    const work = async () =>
      (await confirmed(t("inbox.revoke_ask", who), t("inbox.revoke"))) &&
      change("revoke", { account, user }, t("inbox.revoked", who));
    return [action(t("inbox.revoke"), work)];
  }

  return { node: h("div", { class: "page" }, heading("nav.inbox", "inbox.lead"), node, questions, rest) };
}

/** @param {Question} it @param {() => unknown} refresh */
function question(it, refresh) {
  const kind = it.is_approval
    ? badge("warn", t("question.approval"))
    : badge("info", t(it.is_poll ? "question.poll" : "question.question"));
  return h(
    "article",
    { class: "card question" },
    h(
      "div",
      { class: "row meta" },
      kind,
      h("strong", {}, it.agent),
      it.address,
      time(it.asked_at),
      whyLink(it.request_id),
    ),
    h(it.is_approval ? "pre" : "p", { class: "text" }, it.text),
    choices(it, refresh),
  );
}

/** @param {Pairing[]} pairings @param {(pairing: Pairing) => Element[]} controls */
function people(pairings, controls) {
  const rows = pairings.map((it) => [
    [h("strong", {}, it.name), " ", it.user],
    it.account,
    time(it.asked_at),
    h("div", { class: "row end" }, controls(it)),
  ]);
  return table(["field.person", "field.account", "field.asked", null], rows);
}
