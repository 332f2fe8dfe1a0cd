// The buttons that answer a question.

import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { toast } from "./feedback.js";
import { action } from "./widgets.js";

/** @import { Question } from "../lib/types.js" */

/** @param {Question} question @param {() => unknown} refresh Called after an answer, whether or not it counted. */
export function choices(question, refresh) {
  const buttons = question.choices.map(({ emoji, value }) => {
    const label = question.is_approval ? word("choice", emoji === "🔁" ? "task" : value) : value;
    return action(`${emoji} ${label}`, async () => {
      try {
        await call("POST", path`/questions/${question.id}/answer`, { emoji });
        toast(t(question.is_poll ? "question.voted" : "question.answered", { label }));
      } finally {
        await Promise.all([refresh(), status.refresh()]);
      }
    });
  });
  const deadline =
    question.deadline && h("span", { class: "meta" }, t("question.until", { time: moment(question.deadline) }));
  return h("div", { class: "row choices" }, buttons, deadline);
}
