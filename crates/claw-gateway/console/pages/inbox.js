// Inbox: what waits for the operator, the chats that a person has taken over, and who is paired.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { people } from "../parts/people.js";
import { pausedChats, takeover } from "../parts/takeover.js";
import { waitingList } from "../parts/waiting.js";
import { heading, tabs } from "../parts/widgets.js";

const TABS = /** @type {const} */ (["waiting", "chats", "people"]);

/** @type {import("./index.js").Draw} */
export function inbox({ item, params }, signal) {
  const tab = TABS.find((name) => name === item) ?? "waiting";
  const list = tab === "waiting" ? waitingList(signal) : undefined;
  const chats = () => (params.chat ? takeover(params.chat, signal) : pausedChats(signal));
  const node = h(
    "div",
    { class: "page" },
    heading("nav.inbox", "inbox.lead"),
    tabs(TABS.map((name) => ({ label: t(`inbox.${name}`), href: href("inbox", name), isCurrent: name === tab }))),
    list?.nodes ?? (tab === "chats" ? chats() : people(signal)),
  );
  return { node, isDirty: list?.isDirty };
}
