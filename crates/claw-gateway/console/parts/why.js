// The panel that says why a message was, or was not, answered.

import { ApiError, call, get, path } from "../lib/api.js";
import { h, sync } from "../lib/dom.js";
import { duration, fullTime, number, time } from "../lib/format.js";
import { t, withCode, word } from "../lib/i18n.js";
import { explain, LOST, toneOf } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { isPlatform } from "../lib/status.js";
import { confirmed, live, toast } from "./feedback.js";
import { icon } from "./icons.js";
import { linesAround, replay, requests } from "./inspect.js";
import { author } from "./lines.js";
import { chatName } from "./named.js";
import { span, steps } from "./steps.js";
import { action, empty, facts, iconButton, notice, outcomeBadge } from "./widgets.js";

/** @import { Explanation } from "../lib/types.js" */

/** A message that was stored this long after it was sent shows both times. */
const LATE_MS = 60_000;

/**
 * @param {string} id A request's or a message's. @param {AbortSignal} signal
 * @param {{close: () => void, learn: (records: Explanation[]) => void}} page
 */
export function whyPanel(id, signal, { close, learn }) {
  const [records, missing] = [h("div", { class: "contents" }), h("div", { class: "contents" })];
  const { node, refresh } = live({
    signal,
    ms: 2000,
    /** @returns {Promise<Explanation[]>} */
    load: () =>
      get(path`/why/${id}`).catch((error) =>
        error instanceof ApiError && error.status === 404 ? [] : Promise.reject(error),
      ),
    draw(found) {
      learn(found);
      sync(
        records,
        found,
        (record) => record.request_id,
        (record) => explanation(record, refresh, signal),
      );
      missing.replaceChildren(found.length ? "" : empty("search", "why.unknown", "why.unknown_hint"));
    },
  });
  const tools = h(
    "div",
    { class: "row" },
    iconButton("link", t("why.copy"), () => copyLink(id)),
    iconButton("close", t("close"), close),
  );
  return h(
    "aside",
    { class: "why card", tabindex: -1, "aria-label": t("why.title") },
    h("header", {}, h("h2", {}, t("why.title"), h("code", {}, id)), tools),
    h("div", { class: "body" }, node, missing, records),
  );
}

/** @param {string} id */
async function copyLink(id) {
  const link = new URL(href("messages", id), location.href).href;
  // Browsers keep the clipboard from plain HTTP, except on loopback.
  if (!navigator.clipboard) throw new Error(t("why.no_clipboard", { link }));
  await navigator.clipboard.writeText(link);
  toast(t("why.copied"));
}

/** @param {Explanation} record @param {() => unknown} refresh @param {AbortSignal} signal */
function explanation(record, refresh, signal) {
  const calls = record.steps.filter((step) => step.step === "model");
  const tokens = calls.reduce((sum, step) => sum + (step.input_tokens ?? 0) + (step.output_tokens ?? 0), 0);
  const related = record.related ?? [];
  const hasAsked = record.steps.some((step) => step.step === "model" || step.step === "model_failed");
  const address = `${record.account}:${record.chat}`;
  const isLate = Date.parse(record.received_at) - Date.parse(record.sent_at) > LATE_MS;
  return h(
    "article",
    {},
    h(
      "div",
      { class: "said" },
      h(
        "div",
        { class: "meta" },
        h("strong", {}, author(record)),
        chatName(address, record.chat),
        fullTime(record.sent_at),
      ),
      h("p", { class: "text" }, record.text || t("messages.no_text")),
    ),
    verdict(record, refresh),
    steps(record),
    linesAround(record.request_id, signal),
    hasAsked && requests(record.request_id, signal),
    hasAsked && record.outcome !== "pending" && replay(record.request_id),
    isPlatform(record.account) && h("a", { href: href("inbox", "chats", { chat: address }) }, t("why.take_over")),
    related.length > 0 && [h("h3", {}, t("why.related")), ...related.map((other) => relative(other, refresh))],
    h("h3", {}, t("why.details")),
    facts([
      ["field.account", record.account],
      [
        "field.chat",
        h("a", { href: href("messages", "", { account: record.account, q: record.chat.split("#")[0] }) }, record.chat),
      ],
      [
        "field.sender",
        h("a", { href: href("messages", "", { account: record.account, q: record.sender.id }) }, record.sender.id),
      ],
      ["field.agent", record.agent],
      ["field.stored", isLate ? fullTime(record.received_at) : null],
      ["field.took", duration(span(record))],
      ["field.tokens", tokens ? number(tokens) : null],
      ["field.request", record.request_id],
      ["field.message", record.message_id],
      ["field.session", record.session && h("a", { href: href("sessions", record.session) }, record.session)],
    ]),
  );
}

/** @param {Explanation} record @param {() => unknown} refresh */
function verdict(record, refresh) {
  const fates = record.steps.flatMap((step) => (step.step === "part" ? [step.fate] : []));
  async function resend() {
    if (fates.includes("unconfirmed") && !(await confirmed(t("why.resend_twice"), t("why.resend")))) return;
    await call("POST", path`/messages/${record.request_id}/resend`);
    toast(t("why.resent"));
    await refresh();
  }
  async function retry() {
    const hasActed = record.steps.some((step) => step.step === "tool");
    if (hasActed && !(await confirmed(t("why.retry_tools"), t("why.retry")))) return;
    await call("POST", path`/messages/${record.request_id}/retry`);
    toast(t("why.retried"));
    await refresh();
  }
  const canRetry = record.outcome === "failed" && record.reason !== "send_failed" && record.session !== null;
  return notice(
    toneOf(record.outcome),
    [word("outcome", record.outcome), record.reason && h("code", {}, record.reason)],
    withCode(explain(record)),
    fates.some((fate) => LOST.includes(fate)) && action([icon("again"), t("why.resend")], resend, { class: "primary" }),
    canRetry && action([icon("play"), t("why.retry")], retry),
    record.reason === "review" && h("a", { href: href("inbox") }, t("why.review")),
  );
}

/** @param {Explanation} record @param {() => unknown} refresh */
function relative(record, refresh) {
  const summary = h(
    "summary",
    {},
    h("strong", {}, author(record)),
    h("span", { class: "clip" }, record.text),
    time(record.received_at),
    outcomeBadge(record.outcome),
  );
  return h(
    "details",
    { class: "related" },
    summary,
    h("p", { class: "text" }, record.text),
    verdict(record, refresh),
    steps(record),
  );
}
