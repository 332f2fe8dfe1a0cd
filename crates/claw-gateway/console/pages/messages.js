// Messages: everything that the gateway heard, and what became of it.

import { get, query } from "../lib/api.js";
import { fill, h, show, sync } from "../lib/dom.js";
import { duration, localZone, time } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { OUTCOMES } from "../lib/outcomes.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { live } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { author } from "../parts/lines.js";
import { whyPanel } from "../parts/why.js";
import { chatName } from "../parts/named.js";
import { action, agentName, empty, heading, outcomeBadge, searchBox, select } from "../parts/widgets.js";

/** @import { Route } from "../lib/route.js" */
/** @import { Explanation, Message, MessagePage } from "../lib/types.js" */

/** Past this many rows, the reader is asked to filter. */
const MAX_ROWS = 1000;

/** @param {Route} route */
const filtersOf = ({ params: { q = "", account = "", agent = "", outcome = "" } }) => ({ q, account, agent, outcome });

/** @type {import("./index.js").Draw} */
export function messages(route, signal) {
  let filters = filtersOf(route);
  let selected = "";
  let panel = new AbortController();
  /** @type {MessagePage} */
  let known = { messages: [], next: null };
  let hasPaged = false;

  const list = h("ol", { class: "message-list", onkeydown: walk });
  const [menus, foot, side] = [
    h("div", { class: "contents" }),
    h("div", { class: "foot" }),
    h("div", { class: "contents" }),
  ];
  const go = (item = selected, changed = {}) => (location.hash = href("messages", item, { ...filters, ...changed }));
  const search = searchBox(
    t("messages.search"),
    filters.q,
    debounce(250, signal, () => go(selected, { q: search.value.trim() })),
  );
  const loader = live({
    signal,
    ms: 2000,
    load: () => get(`/messages${query({ ...filters, timezone: localZone() })}`),
    draw(/** @type {MessagePage} */ page) {
      const oldest = page.messages.at(-1)?.request_id;
      // Older pages stay, unless so much has come that there would be a gap above them.
      const joins = oldest === undefined || known.messages.some((it) => it.request_id === oldest);
      hasPaged &&= joins && page.next !== null && known.messages.length < 2 * MAX_ROWS;
      const older = known.messages.filter((it) => oldest === undefined || it.request_id < oldest);
      known = hasPaged ? { messages: [...page.messages, ...older], next: known.next } : page;
      drawList();
    },
  });

  async function loadOlder() {
    const [asked, before] = [filters, known.next];
    /** @type {MessagePage} */
    const page = await get(`/messages${query({ ...filters, timezone: localZone(), before })}`);
    if (asked !== filters) return;
    [known, hasPaged] = [{ messages: [...known.messages, ...page.messages], next: page.next }, true];
    drawList();
  }

  function drawList() {
    const { messages: rows, next } = known;
    const isFiltered = query(filters) !== "";
    sync(
      list,
      rows.map((message) => ({ message, link: href("messages", message.request_id, filters) })),
      (it) => it.message.request_id,
      row,
    );
    markSelected();
    show(foot, [rows.length === 0, rows.length < MAX_ROWS, next !== null, isFiltered], () => [
      rows.length === 0 &&
        (isFiltered
          ? empty("search", next ? "messages.no_recent_match" : "messages.no_match")
          : empty("messages", "messages.none", "messages.none_hint")),
      rows.length === 0 && isFiltered && h("a", { href: href("messages") }, t("messages.clear")),
      next !== null && (rows.length < MAX_ROWS ? action(t("messages.older"), loadOlder) : t("messages.too_many")),
    ]);
  }

  /**
   * Only the first page is polled, so an older row takes its outcome from its timeline.
   * @param {Explanation[]} records
   */
  function learn(records) {
    for (const { request_id, outcome, reason } of records) {
      const message = known.messages.find((it) => it.request_id === request_id);
      if (!message || message.outcome === outcome) continue;
      Object.assign(message, { outcome, reason });
      drawList();
    }
  }

  function markSelected() {
    for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === selected ? "true" : null;
  }

  function drawMenus() {
    const accounts = new Set([
      ...(status.overview?.accounts ?? []).map(({ id }) => id),
      "console:default",
      "terminal:default",
    ]);
    const options = {
      outcome: OUTCOMES.map((outcome) => [outcome, word("outcome", outcome)]),
      account: [...accounts].map((id) => [id, id]),
      agent: status.agents.map((agent) => [agent.id, agentName(agent)]),
    };
    const menu = (/** @type {keyof typeof options} */ name) =>
      select(t(`field.${name}`), [["", t(`messages.any_${name}`)], ...options[name]], filters[name], (value) =>
        go(selected, { [name]: value }),
      );
    show(menus, options, () => [menu("outcome"), menu("account"), menu("agent")]);
  }

  /** @param {Route} wanted */
  function update(wanted) {
    if (query(filtersOf(wanted)) !== query(filters)) {
      [filters, hasPaged] = [filtersOf(wanted), false];
      if (document.activeElement !== search) search.value = filters.q;
      menus
        .querySelectorAll("select")
        .forEach((menu, index) => (menu.value = [filters.outcome, filters.account, filters.agent][index]));
      loader.refresh();
    }
    if (wanted.item === selected) return;
    const left = list.querySelector("a[aria-current]");
    selected = wanted.item;
    panel.abort();
    panel = new AbortController();
    const why = selected
      ? whyPanel(selected, AbortSignal.any([signal, panel.signal]), { close: () => go(""), learn })
      : null;
    fill(side, why);
    markSelected();
    // Beside the list, the panel leaves the focus there, so that the arrow keys go on working.
    if (why && !(list.offsetParent && list.contains(document.activeElement))) why.focus();
    if (!why && left instanceof HTMLElement) left.focus();
  }

  /** @param {KeyboardEvent} event */
  function walk(event) {
    const here = document.activeElement?.closest("li");
    const link = (
      event.key === "ArrowDown"
        ? here?.nextElementSibling
        : event.key === "ArrowUp"
          ? here?.previousElementSibling
          : null
    )?.querySelector("a");
    if (!link) return;
    event.preventDefault();
    link.focus();
    if (selected) location.replace(link.href);
  }

  status.watch(signal, drawMenus);
  addEventListener(
    "keydown",
    (event) => event.key === "Escape" && selected && !document.querySelector("dialog") && go(""),
    { signal },
  );
  const node = h(
    "div",
    { class: "page full split" },
    h(
      "div",
      { class: "master" },
      heading("nav.messages", "messages.lead"),
      h("search", { class: "row filters" }, search, menus),
      loader.node,
      h("div", { class: "card scroller" }, list, foot),
    ),
    side,
  );
  return { node, update, mounted: () => update(route) };
}

/** @param {{message: Message, link: string}} item */
function row({ message, link }) {
  const reply = message.parts[0]?.text;
  const result = message.reason ? word("brief", message.reason) : message.outcome !== "pending" && duration(message.ms);
  return h(
    "li",
    {},
    h(
      "a",
      { href: link, "data-id": message.request_id },
      h(
        "div",
        { class: "who meta" },
        h("strong", { class: "clip" }, author(message)),
        time(message.sent_at),
        h("span", { class: "clip" }, placeOf(message), ` · ${message.account}`),
      ),
      h("div", { class: "words clip" }, message.text || h("em", {}, t("messages.no_text"))),
      reply &&
        h(
          "div",
          { class: "reply meta" },
          icon("route"),
          h("span", { class: "clip" }, message.agent && `${message.agent}: `, reply.slice(0, 300)),
        ),
      h("div", { class: "result meta" }, outcomeBadge(message.outcome), result),
    ),
  );
}

/**
 * A private chat has its sender's name, which the row shows already.
 * @param {Message} message
 */
function placeOf({ kind, account, chat }) {
  return kind === "message" && chat.startsWith("private:")
    ? t("messages.private")
    : chatName(`${account}:${chat}`, chat);
}
