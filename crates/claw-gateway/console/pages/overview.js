// Overview: whether all is well, and how the last day went.

import { h, show } from "../lib/dom.js";
import { compact, duration, number } from "../lib/format.js";
import { rich, t, word } from "../lib/i18n.js";
import { toneOf } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { barChart, lineChart } from "../parts/charts.js";
import { linkBadge } from "../parts/link-state.js";
import { agentName, badge, card, empty, heading, notice, setupLink, starterNotice } from "../parts/widgets.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Key } from "../lib/i18n.js" */
/** @import { Tone } from "../lib/outcomes.js" */
/** @import { Account, Agent, Hour, Overview } from "../lib/types.js" */

/** @type {Tone[]} */
const GROUPS = ["good", "info", "quiet", "warn", "bad"];

/** @type {import("./index.js").Draw} */
export function overview(_, signal) {
  const body = h("div", { class: "contents" });
  status.watch(signal, () =>
    show(body, status.overview, (data) => data && [...faults(data), tiles(data), lists(data), charts(data.hours)]),
  );
  return { node: h("div", { class: "page" }, heading("nav.overview", "overview.lead"), body) };
}

/** @param {Overview} data */
function faults({ store_error, reload_error, memory_errors, problems, agents }) {
  return [
    store_error && notice("bad", t("overview.store_error"), store_error),
    ...problems.map((problem) => notice("bad", t("overview.problem"), problem)),
    reload_error &&
      notice(
        "bad",
        t("overview.reload_error"),
        reload_error,
        h("a", { href: href("config") }, t("overview.open_config")),
      ),
    ...Object.entries(memory_errors).map(([part, error]) =>
      notice("warn", t("overview.memory_error", { part }), error),
    ),
    agents.some((agent) => agent.is_starter) && starterNotice(),
  ];
}

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Hour} hour @param {(outcome: string) => boolean} test */
const count = (hour, test) => sum(Object.entries(hour.outcomes).map(([outcome, n]) => (test(outcome) ? n : 0)));

/** @param {Overview} data */
function tiles({ hours, pending, waiting_for_model }) {
  const total = (/** @type {string} */ outcome) =>
    sum(hours.map((hour) => count(hour, (it) => !outcome || it === outcome)));
  const tile = (/** @type {Key} */ label, /** @type {number} */ value, /** @type {string} */ link, tone = "") =>
    h(
      "a",
      { class: `tile card ${value ? tone : ""}`, href: link },
      h("span", {}, t(label)),
      h("strong", {}, number(value)),
    );
  const only = (/** @type {string} */ outcome) => href("messages", "", { outcome });
  return h(
    "div",
    { class: "tiles" },
    tile("nav.messages", total(""), only("")),
    tile("outcome.replied", total("replied"), only("replied")),
    tile("outcome.failed", total("failed"), only("failed"), "bad"),
    tile("overview.pending", pending + waiting_for_model, only("pending")),
    tile("overview.waiting", status.waiting, href("inbox"), "warn"),
  );
}

/** @param {Hour[]} hours */
function charts(hours) {
  const times = hours.map((hour) => hour.at);
  /** @type {(key: Key, draw: typeof barChart, format: typeof number, series: import("../parts/charts.js").Series[]) => Element} */
  const chart = (key, draw, format, series) =>
    card(
      t(key),
      series.some((it) => it.values.some(Boolean))
        ? draw({ title: t(key), times, series, format })
        : empty("clock", "overview.no_data"),
    );
  const outcomes = GROUPS.map((tone) => ({
    name: t(`group.${tone}`),
    tone,
    values: hours.map((hour) => count(hour, (it) => toneOf(it) === tone)),
  }));
  return h(
    "div",
    { class: "charts" },
    chart("overview.outcomes", barChart, number, outcomes),
    chart("overview.latency", lineChart, duration, [
      { name: t("overview.p95"), tone: "warn", values: hours.map((hour) => hour.p95_ms) },
      { name: t("overview.median"), tone: "accent", values: hours.map((hour) => hour.median_ms) },
    ]),
    chart("overview.tokens", barChart, compact, [
      { name: t("field.tokens"), tone: "accent", values: hours.map((hour) => hour.tokens) },
    ]),
  );
}

/** @param {Overview} data */
function lists({ accounts, agents, models, mcp_servers, nodes }) {
  const servers = Object.entries(mcp_servers).map(([id, { state, reason }]) =>
    item(id, reason, badge(state === "down" ? "bad" : state === "up" ? "good" : "quiet", word("link", state))),
  );
  const list = (/** @type {Element[]} */ items) => h("ul", { class: "items" }, items);
  return h(
    "div",
    { class: "columns" },
    card(
      t("overview.accounts"),
      accounts.length
        ? list(accounts.map(account))
        : empty("link", "overview.no_accounts", undefined, setupLink("platform")),
    ),
    card(t("overview.agents"), list(agents.map(agent))),
    Object.keys(models).length > 0 && card(t("overview.models"), list(Object.entries(models).map(model))),
    nodes && card(t("overview.nodes"), list(nodes.map(node))),
    servers.length > 0 && card(t("overview.servers"), list(servers)),
  );
}

/** @param {Child} name @param {Child} detail @param {Child} side */
const item = (name, detail, side) =>
  h("li", {}, h("div", {}, h("strong", {}, name), h("p", { class: "meta" }, detail)), side);

/** @param {NonNullable<Overview["nodes"]>[number]} node */
function node({ name, is_this, is_stopping, version, accounts }) {
  return item(name, [`v${version}`, ...accounts].join(" · "), [
    is_stopping && badge("warn", t("overview.node_stopping")),
    is_this && badge("quiet", t("overview.this_node")),
  ]);
}

/** @param {Account} it */
function account(it) {
  return item(h("a", { href: href("messages", "", { account: it.id }) }, it.id), it.detail, linkBadge(it));
}

/** @param {[string, Overview["models"][string]]} entry */
function model([name, { state, error }]) {
  return item(
    name,
    error,
    badge(state === "up" ? "good" : state === "untried" ? "quiet" : "bad", word("model", state)),
  );
}

/** @param {Agent} it */
function agent(it) {
  const { tokens_today: used, tokens_per_day: budget } = it;
  const label =
    budget === null
      ? t("overview.used", { used: compact(used) })
      : t("overview.budget", { used: compact(used), budget: compact(budget) });
  const tone = budget !== null && used >= budget ? "bad" : budget !== null && used >= 0.8 * budget ? "warn" : "accent";
  const meter = budget !== null && h("progress", { class: tone, value: used, max: budget, "aria-label": label });
  return item(
    h("a", { href: href("chat", it.id) }, agentName(it)),
    it.model ?? rich("chat.no_model"),
    h("div", { class: "budget meta" }, label, meter),
  );
}
