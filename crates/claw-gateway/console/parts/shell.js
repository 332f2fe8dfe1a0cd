// What surrounds every page: navigation, the gateway's state, and the switches.

import { call } from "../lib/api.js";
import { conversation } from "../lib/conversation.js";
import { h, show } from "../lib/dom.js";
import { localZone } from "../lib/format.js";
import { language, t, word } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { toggleTheme } from "../lib/theme.js";
import { pages } from "../pages/index.js";
import { messageOf, toasts } from "./feedback.js";
import { icon } from "./icons.js";
import { action, badge, iconButton } from "./widgets.js";

/**
 * Returns the children of the body.
 * @param {HTMLElement} main @param {AbortSignal} signal
 * @param {{mayLeave: () => Promise<boolean>, switchLanguage: () => unknown}} app
 */
export function shell(main, signal, { mayLeave, switchLanguage }) {
  const links = pages.map(({ name }) => {
    const count = h("span", { class: "count" });
    return {
      name,
      count,
      node: h("a", { href: href(name), onclick: () => setMenu(false) }, icon(name), t(`nav.${name}`), count),
    };
  });
  const state = h("div", { class: "state" });
  const outage = h("div", { class: "outage", role: "alert" });
  const menu = iconButton("menu", t("nav.menu"), () => setMenu(menu.ariaExpanded !== "true"));
  const setMenu = (/** @type {boolean} */ isOpen) => (menu.ariaExpanded = String(isOpen));
  setMenu(false);

  async function logOut() {
    if (!(await mayLeave())) return;
    await call("POST", "/logout");
    location.replace("/");
  }

  function drawState() {
    const { overview, error } = status;
    /** @type {Record<string, number>} */
    const counts = {
      inbox: status.waiting,
      chat: conversation.unread.size,
    };
    for (const { name, count } of links) count.textContent = counts[name] ? String(counts[name]) : "";
    const name = error ? "unreachable" : overview?.status;
    show(
      state,
      name,
      () => name && [badge(name === "ok" ? "good" : "bad", word("status", name)), overview && `v${overview.version}`],
    );
    show(outage, error ? messageOf(error) : "", (text) => text && `${text} ${t("error.stale")}`);
  }
  status.watch(signal, drawState);
  conversation.watch(signal, drawState);
  addEventListener(
    "pageshown",
    () => links.forEach(({ name, node }) => (node.ariaCurrent = name === main.dataset.page ? "page" : null)),
    { signal },
  );

  const other = language() === "zh" ? { name: "English", lang: "en" } : { name: "中文", lang: "zh-CN" };
  const sidebar = h(
    "header",
    { class: "sidebar" },
    h("div", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "claw", menu),
    h(
      "nav",
      { "aria-label": t("nav.menu") },
      links.map((link) => link.node),
    ),
    state,
    h("p", { class: "zone meta" }, t("nav.zone", { zone: localZone() })),
    h(
      "div",
      { class: "switches" },
      action(other.name, switchLanguage, { id: "language", class: "plain", lang: other.lang }),
      iconButton("theme", t("nav.theme"), toggleTheme),
      iconButton("leave", t("nav.logout"), logOut),
    ),
  );
  return [
    action(t("nav.skip"), () => main.focus(), { class: "skip" }),
    sidebar,
    h("div", { class: "stage" }, outage, main),
    toasts,
  ];
}
