// The questions, drafts and pairing requests that wait for the operator.
//
// No card ever moves, so that a click cannot land on another than the one that was read. A new card goes to the end, and one that
// is settled stays in its place until the page is left.

import { call, get, path } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { moment, time } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { choices } from "./choices.js";
import { live, toast } from "./feedback.js";
import { chatName, personName } from "./named.js";
import { action, badge, empty, whyLink } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Draft, Pairing, Question } from "../lib/types.js" */

/** Past this many, the oldest settled cards go after all. */
const MAX_SETTLED = 500;

/** @param {AbortSignal} signal */
export function waitingList(signal) {
  /** @type {Map<string, HTMLElement>} */
  const open = new Map();
  const list = h("div", { class: "contents" });
  const none = h("div", { class: "contents" });
  const { node, refresh } = live({
    signal,
    ms: 2000,
    /** @returns {Promise<[{questions: Question[]}, {drafts: Draft[]}, {waiting: Pairing[]}]>} */
    load: () => Promise.all([get("/questions"), get("/drafts"), get("/pairings")]),
    draw([{ questions }, { drafts }, { waiting }]) {
      /** @type {Map<string, () => HTMLElement>} */
      const wanted = new Map();
      for (const it of questions) wanted.set(`question ${it.id}`, () => question(it, refresh));
      for (const it of drafts) wanted.set(`draft ${it.id}`, () => draft(it, change));
      for (const it of waiting) wanted.set(`pairing ${it.code}`, () => pairing(it, change));
      for (const [key, card] of open) if (!wanted.has(key) && open.delete(key)) settle(card);
      for (const [key, draw] of wanted) if (!open.has(key)) open.set(key, list.appendChild(draw()));
      [...list.querySelectorAll(".settled")].slice(0, -MAX_SETTLED).forEach((card) => card.remove());
      const nothing = () => h("div", { class: "card" }, empty("check", "inbox.nothing", "inbox.nothing_hint"));
      show(none, open.size === 0, (isEmpty) => isEmpty && nothing());
    },
  });

  /** @param {string} route @param {object} body @param {string} done */
  async function change(route, body, done) {
    try {
      await call("POST", route, body);
      toast(done);
    } finally {
      await Promise.all([refresh(), status.refresh()]);
    }
  }

  const isEdited = (/** @type {HTMLTextAreaElement} */ area) => !area.readOnly && area.value !== area.defaultValue;
  return { nodes: [list, none, node], isDirty: () => [...list.querySelectorAll("textarea")].some(isEdited) };
}

/** @typedef {(route: string, body: object, done: string) => Promise<void>} Change */

/** @param {HTMLElement} card */
function settle(card) {
  card.classList.add("settled");
  card.append(badge("quiet", t("question.closed")));
  card.querySelectorAll("button").forEach((button) => (button.disabled = true));
  card.querySelectorAll("textarea").forEach((area) => (area.readOnly = true));
}

/** @param {Child[]} meta @param {Child[]} body */
const frame = (meta, ...body) =>
  h("article", { class: "card question" }, h("div", { class: "row meta" }, ...meta), ...body);

/** @param {Question} it @param {() => unknown} refresh */
function question(it, refresh) {
  const kind = it.is_approval
    ? badge("warn", t("question.approval"))
    : badge("info", t(it.is_poll ? "question.poll" : "question.question"));
  return frame(
    [kind, h("strong", {}, it.agent), chatName(it.address), time(it.asked_at), whyLink(it.request_id)],
    h(it.is_approval ? "pre" : "p", { class: "text" }, it.text),
    choices(it, refresh),
  );
}

/** @param {Draft} it @param {Change} change */
function draft(it, change) {
  const area = h("textarea", { rows: 3, "aria-label": t("draft.text") }, it.text);
  const route = path`/drafts/${it.id}`;
  const edit = () => (area.value === area.defaultValue ? {} : { text: area.value });
  return frame(
    [badge("info", t("draft.title")), h("strong", {}, it.agent), chatName(it.address), whyLink(it.id)],
    h("p", { class: "text asked" }, h("strong", {}, personName(it.address, it.sender)), " ", it.asked),
    area,
    it.files.length > 0 && h("p", { class: "meta" }, t("draft.files", { names: it.files.join(", ") })),
    h(
      "div",
      { class: "row" },
      action(t("draft.send"), () => change(route, { action: "send", ...edit() }, t("draft.sent")), {
        class: "primary",
      }),
      action(t("draft.drop"), () => change(route, { action: "drop" }, t("draft.dropped"))),
      h("span", { class: "meta" }, t("question.until", { time: moment(it.expires_at) })),
    ),
  );
}

/** @param {Pairing} it @param {Change} change */
function pairing({ account, user, name, code, asked_at }, change) {
  const who = { name: name || user };
  return frame(
    [badge("info", t("inbox.pairing")), account, time(asked_at)],
    h("p", { class: "text" }, h("strong", {}, name), ` ${user} `, h("code", {}, code)),
    h(
      "div",
      { class: "row" },
      action(t("choice.approve"), () => change("/pairings/approve", { code }, t("inbox.approved", who)), {
        class: "primary",
      }),
      action(t("inbox.reject"), () => change("/pairings/revoke", { account, user }, t("inbox.revoked", who))),
    ),
  );
}
