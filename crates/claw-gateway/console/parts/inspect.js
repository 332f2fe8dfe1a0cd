// What a turn's timeline offers on demand: the lines around it, its requests, and a replay.

import { call, get, path, query } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, fullTime, number } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { live } from "./feedback.js";
import { chatLines } from "./lines.js";
import { action, badge, empty, notice } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Key } from "../lib/i18n.js" */
/** @import { Comparison, MessagePage, Request, Side, Tokens } from "../lib/types.js" */

/** A replay may take several rounds of a slow model. */
const REPLAY_TIMEOUT_MS = 600_000;

/** @param {string} id @param {AbortSignal} signal */
export function linesAround(id, signal) {
  return section("inspect.around", () =>
    loaded(path`/messages/${id}/around`, signal, (/** @type {MessagePage} */ { messages }) => chatLines(messages, id)),
  );
}

/** @param {string} id @param {AbortSignal} signal */
export function requests(id, signal) {
  return section("inspect.requests", () =>
    loaded(path`/messages/${id}/requests`, signal, (/** @type {{requests: Request[]}} */ { requests: all }) =>
      all.length ? all.map(request) : empty("model", "inspect.no_requests"),
    ),
  );
}

/** @param {string} id */
export function replay(id) {
  return section("inspect.replay", () => {
    const names = Object.keys(status.overview?.models ?? {});
    const model = h("input", {
      list: `models-${id}`,
      "aria-label": t("field.model"),
      placeholder: t("inspect.own_model"),
    });
    const result = h("div", { class: "contents", role: "status" });
    const route = path`/messages/${id}/replay`;

    async function estimate() {
      /** @type {{model: string, estimate: Tokens}} */
      const plan = await get(route + query({ model: model.value.trim() }));
      const run = action(
        t("inspect.run"),
        async () => {
          fill(result, comparison(await call("POST", route, { model: plan.model }, { timeoutMs: REPLAY_TIMEOUT_MS })));
        },
        { class: "primary" },
      );
      fill(result, notice("info", plan.model, t("inspect.about", { usage: usage(plan.estimate) }), run));
    }

    const options = h(
      "datalist",
      { id: `models-${id}` },
      names.map((name) => h("option", { value: name })),
    );
    return [
      h("p", { class: "meta" }, t("inspect.replay_hint")),
      h("div", { class: "row" }, model, options, action(t("inspect.estimate"), estimate)),
      result,
    ];
  });
}

/**
 * A part that is drawn when it is first opened.
 * @param {Key} title @param {() => Child} draw
 */
function section(title, draw) {
  const body = h("div", { class: "inspected" });
  const node = h("details", { class: "related" }, h("summary", {}, h("b", {}, t(title))), body);
  node.addEventListener("toggle", () => fill(body, draw()), { once: true });
  return node;
}

/** @template Value @param {string} route @param {AbortSignal} signal @param {(value: Value) => Child} draw */
function loaded(route, signal, draw) {
  const body = h("div", { class: "contents" });
  return [live({ signal, load: () => get(route), draw: (value) => void fill(body, draw(value)) }).node, body];
}

/** @param {Request} it @param {number} index @param {Request[]} all */
function request(it, index, all) {
  const entry = (/** @type {string} */ role, /** @type {Child[]} */ ...body) =>
    h("div", { class: `entry ${role}` }, h("strong", { class: "meta" }, word("role", role)), ...body);
  const title = t("inspect.request", { number: index + 1, of: all.length, model: it.model });
  return h(
    "details",
    { open: index === all.length - 1 },
    h("summary", { title: fullTime(it.at) }, title),
    h(
      "div",
      { class: "inspected" },
      it.is_changed && notice("warn", t("inspect.changed"), null),
      entry("system", h("pre", {}, it.system)),
      it.tools.length > 0 &&
        h(
          "details",
          {},
          h("summary", { class: "meta" }, it.tools.map((tool) => tool.name).join(", ")),
          h("pre", {}, JSON.stringify(it.tools, null, 2)),
        ),
      it.messages.map(({ role, text, calls, pictures }) =>
        entry(
          role,
          text && h("pre", {}, text),
          calls.map((made) => h("pre", {}, h("b", {}, made.name), " ", String(made.arguments))),
          pictures.map((picture) => h("code", {}, picture)),
        ),
      ),
    ),
  );
}

/** @param {Comparison} it */
function comparison({ before, after, is_changed, notes }) {
  return [
    h("div", { class: "row" }, badge(is_changed ? "warn" : "good", t(is_changed ? "inspect.differs" : "inspect.same"))),
    notes.map((note) => h("p", { class: "meta" }, note)),
    h("div", { class: "sides" }, side("inspect.before", before), side("inspect.after", after)),
  ];
}

/** @param {Key} title @param {Side} it */
function side(title, it) {
  return h(
    "div",
    { class: "entry" },
    h("div", { class: "meta text" }, h("strong", {}, t(title)), ` ${it.model}`),
    it.calls.map((made) => h("pre", {}, made)),
    h("p", { class: "text" }, it.text),
    it.ending !== "answered" &&
      h("div", {}, badge(it.ending === "failed" ? "bad" : "quiet", word("ending", it.ending))),
    it.error && h("pre", {}, it.error),
    h("p", { class: "meta" }, usage(it)),
  );
}

/** @param {Tokens} tokens */
function usage(tokens) {
  const counts = t("inspect.tokens", { input: number(tokens.input), output: number(tokens.output) });
  return `${counts} · ${tokens.cost === null ? t("inspect.no_price") : t("inspect.cost", { cost: cost(tokens.cost) })}`;
}
