// Messages of one chat, with their replies, as the chat saw them.

import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { personName } from "./named.js";

/** @import { Heard, Message } from "../lib/types.js" */

/**
 * Returns who or what began a record.
 * @param {Heard} record
 */
export function author({ kind, sender, unknown, account, chat }) {
  if (unknown) return t("kind.unknown", { name: unknown });
  return kind === "message" || kind === "reaction" ? personName(`${account}:${chat}`, sender) : word("kind", kind);
}

/** @param {Message[]} messages Oldest first. @param {string} [current] The request to mark. */
export function chatLines(messages, current) {
  /** @param {Message} message @param {string | Node} name @param {string} text */
  const line = (message, name, text, isReply = false) =>
    h(
      "div",
      { class: isReply ? "entry assistant" : "entry", "aria-current": message.request_id === current && "true" },
      h(
        "div",
        { class: "row meta" },
        h("strong", {}, name),
        h("a", { href: href("messages", message.request_id) }, time(message.sent_at)),
      ),
      h("p", { class: "text" }, text),
    );
  const lines = messages.flatMap((message) => [
    message.kind === "message" && line(message, author(message), message.text),
    ...message.parts
      .filter((part) => part.fate === "sent")
      .map((part) =>
        line(message, message.kind === "message" ? (message.agent ?? "claw") : author(message), part.text, true),
      ),
  ]);
  return h("div", { class: "chat-lines" }, lines);
}
