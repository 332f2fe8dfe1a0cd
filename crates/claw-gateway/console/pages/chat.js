// Chat: talk to any agent, as the account `console:default`.

import { newKey, path } from "../lib/api.js";
import { conversation } from "../lib/conversation.js";
import { h, keepAtEnd, show, sync } from "../lib/dom.js";
import { rich, t, withCode, word } from "../lib/i18n.js";
import { markdown } from "../lib/markdown.js";
import { explain, LOST, toneOf } from "../lib/outcomes.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { choices } from "../parts/choices.js";
import { composer } from "../parts/composer.js";
import { live, messageOf } from "../parts/feedback.js";
import { action, agentName, badge, empty, notice, select, starterNotice, whyLink } from "../parts/widgets.js";

/** @import { Turn } from "../lib/conversation.js" */
/** @import { Part, Question, SentFile } from "../lib/types.js" */

/** @type {import("./index.js").Draw} */
export function chat(route, signal) {
  const id = status.agent(route.item)?.id;
  if (!id) return { node: h("div", { class: "page" }, empty("chat", "error.no_agents")) };
  conversation.start();

  const [bar, top, bottom] = [
    h("header", { class: "chat-bar" }),
    h("div", { class: "contents" }),
    h("div", { class: "contents" }),
  ];
  const turns = h("div", { class: "turns", role: "log", "aria-label": t("nav.chat") });
  const loader = live({ signal, ms: 5000, load: () => conversation.load(id), draw() {} });
  const scroller = h("div", { class: "scroller" }, h("div", { class: "thread" }, top, turns, loader.node));
  const say = async (/** @type {import("../lib/line.js").Outgoing} */ message) => {
    await conversation.say(id, message);
    scroller.scrollTop = scroller.scrollHeight;
  };
  const command = (/** @type {string} */ text) => say({ text, files: [], key: newKey() });
  const { form, input, send } = composer(id, say, { takesFiles: true });
  const stop = action(t("chat.stop"), () => command("/stop"));
  send.before(stop);
  let revision = conversation.revision;

  const draw = () => {
    const agent = status.agent(id);
    const all = conversation.turns(id);
    const agents = status.agents.map((it) => [
      it.id,
      agentName(it) + (it.id !== id && conversation.unread.has(it.id) ? " •" : ""),
    ]);
    show(bar, [agents, agent?.model], () => [
      h("h1", {}, t("nav.chat")),
      select(t("field.agent"), agents, id, (chosen) => (location.hash = href("chat", chosen))),
      h("span", { class: "meta clip" }, agent?.model ?? rich("chat.no_model")),
      action(t("chat.new"), () => command("/new"), { title: t("chat.new_hint") }),
    ]);
    keepAtEnd(scroller, () => {
      const [isEmpty, hasOlder] = [conversation.isLoaded(id) && all.length === 0, conversation.hasOlder(id)];
      show(top, [isEmpty, hasOlder], () => [
        hasOlder && action(t("messages.older"), () => conversation.load(id, true)),
        isEmpty && empty("chat", "chat.none", "chat.none_hint"),
      ]);
      const items = all.map((turn) => ({
        turn,
        questions: conversation.questions.filter((it) => it.request_id === turn.id),
      }));
      sync(
        turns,
        items,
        (item) => item.turn.id,
        (item) => exchange(item.turn, item.questions, agent?.name || id, loader.refresh),
      );
      const error = conversation.error ? messageOf(conversation.error) : "";
      show(bottom, error, () => error && notice("bad", t("chat.reconnecting"), error));
    });
    send.disabled = !conversation.isOpen;
    stop.hidden = !all.some((turn) => turn.outcome === "pending");
    conversation.markRead(id);
    if (revision !== conversation.revision) {
      revision = conversation.revision;
      loader.refresh();
    }
  };

  const starter = h("div", { class: "thread" });
  status.watch(signal, () => show(starter, status.agent(id)?.is_starter, (isStarter) => isStarter && starterNotice()));
  const mounted = () => {
    status.watch(signal, draw);
    conversation.watch(signal, draw);
    // On a phone, that would raise the keyboard over the page.
    if (matchMedia("(hover: hover)").matches) input.focus();
  };
  return {
    node: h("div", { class: "chat" }, bar, starter, scroller, h("div", { class: "thread" }, bottom, form)),
    mounted,
  };
}

/** @param {Turn} turn @param {Question[]} questions @param {string} name @param {() => unknown} refresh */
function exchange(turn, questions, name, refresh) {
  const isPending = turn.outcome === "pending";
  const isPlain =
    isPending ||
    turn.outcome === "replied" ||
    turn.outcome === "decided" ||
    (turn.outcome === "silent" && turn.parts.length > 0);
  const answers = [
    ...turn.parts.map((part) => answer(part, questions, refresh)),
    turn.preview && h("div", { class: "answer preview", "aria-hidden": "true" }, markdown(turn.preview)),
    turn.outcome === "cancelled" && turn.unfinished && h("div", { class: "answer" }, markdown(turn.unfinished)),
    isPending && !turn.preview && h("div", { class: "pulse meta" }, t("chat.thinking")),
    !isPlain &&
      notice(toneOf(turn.outcome), word("outcome", turn.outcome), [
        h("p", {}, withCode(explain(turn))),
        ...(turn.notes ?? []).map((note) => h("pre", {}, note)),
      ]),
  ];
  return h(
    "article",
    { class: "turn", "data-outcome": turn.outcome },
    turn.text !== null && h("div", { class: "mine text" }, turn.text),
    answers.some(Boolean) &&
      h("div", { class: "theirs" }, h("div", { class: "meta" }, h("strong", {}, name), whyLink(turn.id)), answers),
  );
}

/** @param {Part} part @param {Question[]} questions @param {() => unknown} refresh */
function answer(part, questions, refresh) {
  const isQuestion = Boolean(part.question);
  const open = questions.find((question) => question.id === part.question);
  return h(
    "div",
    { class: isQuestion ? "answer card" : "answer" },
    // What is to be approved must be seen exactly as it will run.
    part.is_literal || isQuestion ? h("div", { class: "text" }, part.text) : markdown(part.text),
    part.files?.map(attachment),
    isQuestion && (open ? choices(open, refresh) : badge("quiet", t("question.closed"))),
    LOST.includes(part.fate) && badge("warn", word("fate", part.fate)),
  );
}

/** @param {SentFile} file */
function attachment({ file_id, name, kind }) {
  const src = path`/api/console/files/${file_id}`;
  // The gateway keeps a file for a day.
  const onerror = (/** @type {{target: Element}} */ { target }) =>
    target.replaceWith(badge("quiet", t("chat.file_gone")));
  return h(
    "div",
    { class: "attachment" },
    kind === "image" && h("img", { src, alt: name, onerror }),
    kind === "audio" && h("audio", { src, controls: true, onerror }),
    h("a", { href: src, download: name }, t("chat.download", { name })),
  );
}
