// Sessions: each conversation, as its agent has it.

import { get, path, query } from "../lib/api.js";
import { fill, h, show, sync } from "../lib/dom.js";
import { t, word } from "../lib/i18n.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { live } from "../parts/feedback.js";
import { chatName } from "../parts/named.js";
import { action, badge, empty, heading, iconButton, searchBox, whyLink } from "../parts/widgets.js";

/** @import { Route } from "../lib/route.js" */
/** @import { Entry } from "../lib/types.js" */

/** How many entries the API gives at once. */
const PAGE = 100;

/** @type {import("./index.js").Draw} */
export function sessions(route, signal) {
  let selected = "";
  let panel = new AbortController();
  /** @type {string[]} */
  let keys = [];
  const [list, foot, side] = [
    h("ol", { class: "message-list" }),
    h("div", { class: "foot" }),
    h("div", { class: "contents" }),
  ];
  const search = searchBox(
    t("sessions.search"),
    "",
    debounce(250, signal, () => loader.refresh()),
  );
  const drawList = () =>
    sync(
      list,
      keys.map((key) => ({ key, isCurrent: key === selected })),
      (it) => it.key,
      row,
    );
  const loader = live({
    signal,
    ms: 10_000,
    load: () => get(`/sessions${query({ q: search.value.trim() })}`),
    draw(/** @type {{sessions: string[], total: number}} */ { sessions: found, total }) {
      keys = found;
      drawList();
      show(foot, [found.length, total, search.value], () => [
        total === 0 &&
          (search.value
            ? empty("search", "messages.no_match")
            : empty("sessions", "sessions.none", "sessions.none_hint")),
        total > found.length && t("sessions.more", { shown: found.length, total }),
      ]);
    },
  });

  /** @param {Route} wanted */
  function update({ item }) {
    selected = item;
    panel.abort();
    panel = new AbortController();
    const node = item ? transcript(item, AbortSignal.any([signal, panel.signal])) : null;
    fill(side, node);
    drawList();
    node?.focus();
  }

  const master = h(
    "div",
    { class: "master" },
    heading("nav.sessions", "sessions.lead"),
    h("search", { class: "row filters" }, search),
    loader.node,
    h("div", { class: "card scroller" }, list, foot),
  );
  return { node: h("div", { class: "page full split" }, master, side), update, mounted: () => update(route) };
}

/** @param {{key: string, isCurrent: boolean}} item */
function row({ key, isCurrent }) {
  const [agent, channel, account, ...chat] = key.split(":");
  const address = [channel, account, ...chat].join(":");
  const link = h(
    "a",
    { href: href("sessions", key), "aria-current": isCurrent && "true" },
    h("div", { class: "who meta" }, h("span", { class: "clip" }, address)),
    h("div", { class: "words clip" }, chatName(address, chat.join(":"))),
    h("div", { class: "result" }, badge("info", agent)),
  );
  return h("li", {}, link);
}

/** @param {string} key @param {AbortSignal} signal */
function transcript(key, signal) {
  /** @type {number | undefined} Without it, the end is followed. */
  let from;
  const entries = h("div", { class: "contents" });
  const turn = (/** @type {number | undefined} */ to) => {
    from = to;
    return refresh();
  };
  const { node, refresh } = live({
    signal,
    ms: 5000,
    load: () => get(path`/sessions/${key}` + query({ from })),
    draw(/** @type {{entries: Entry[], window_start: number, end: number}} */ page) {
      const [first, next] = [page.entries[0]?.position ?? 0, (page.entries.at(-1)?.position ?? page.end) + 1];
      show(entries, page, () => [
        first > 0 && action(t("sessions.earlier"), () => turn(Math.max(0, first - PAGE))),
        page.entries.length === 0 && empty("sessions", "sessions.empty"),
        page.entries.flatMap((it) => [
          it.position === page.window_start && h("p", { class: "divider meta" }, t("sessions.window")),
          entry(it),
        ]),
        page.window_start === page.end && next === page.end && h("p", { class: "divider meta" }, t("sessions.window")),
        next < page.end && action(t("sessions.later"), () => turn(next + PAGE < page.end ? next : undefined)),
      ]);
    },
  });
  const close = iconButton("close", t("close"), () => (location.hash = href("sessions")));
  return h(
    "aside",
    { class: "why card", tabindex: -1, "aria-label": key },
    h("header", {}, h("h2", {}, h("code", {}, key)), close),
    h("div", { class: "body" }, node, entries),
  );
}

/** @param {Entry} entry */
function entry({ role, text, calls = [], request_id }) {
  const json = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  return h(
    "div",
    { class: `entry ${role}` },
    h(
      "div",
      { class: "row meta" },
      h("strong", {}, word("role", role)),
      role === "user" && request_id && whyLink(request_id),
    ),
    text && h(role === "tool" ? "pre" : "p", { class: "text" }, text),
    calls.map((it) => h("pre", {}, h("b", {}, it.name), " ", json(it.arguments))),
  );
}
