// World and jobs: what agents do when nobody asks.

import { call, get, path } from "../lib/api.js";
import { h, show, sync } from "../lib/dom.js";
import { moment, number, time } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { confirmed, live, toast } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { action, badge, card, empty, facts, heading, notice, table, whyLink } from "../parts/widgets.js";

/** @import { Tone } from "../lib/outcomes.js" */
/** @import { Beat, Job, World } from "../lib/types.js" */

/** @type {Record<string, Tone | undefined>} The states of a world, and the outcomes of a beat. */
const TONES = {
  running: "good",
  paused: "warn",
  halted: "bad",
  unwritten: "bad",
  acted: "good",
  budget: "warn",
  failed: "bad",
};

/** @type {import("./index.js").Draw} */
export function world(_, signal) {
  const [worldCards, none, jobCard] = [
    h("div", { class: "contents" }),
    h("div", { class: "contents" }),
    h("div", { class: "contents" }),
  ];
  const { node, refresh } = live({
    signal,
    ms: 4000,
    /** @returns {Promise<[{worlds: World[]}, {jobs: Job[]}]>} */
    load: () => Promise.all([get("/worlds"), get("/jobs")]),
    draw([{ worlds }, { jobs }]) {
      const enabled = worlds.filter((it) => it.status.activity.state !== "disabled");
      sync(
        worldCards,
        enabled,
        (it) => it.agent,
        (it) => worldCard(it, refresh),
      );
      show(
        none,
        enabled.length === 0,
        (isNone) => isNone && card(t("world.worlds"), empty("world", "world.none", "world.none_hint")),
      );
      show(jobCard, jobs, () =>
        card(t("jobs.title"), jobs.length ? jobTable(jobs, refresh) : empty("clock", "jobs.none", "jobs.none_hint")),
      );
    },
  });
  return { node: h("div", { class: "page" }, heading("nav.world", "world.lead"), node, worldCards, none, jobCard) };
}

/** @param {World} world @param {() => unknown} refresh */
function worldCard({ agent, windows, timezone, status, beats }, refresh) {
  const { state, until, reason } = status.activity;
  const control = (/** @type {"pause" | "resume"} */ verb) =>
    action([icon(verb === "pause" ? "pause" : "play"), t(`world.${verb}`)], async () => {
      await call("POST", path`/worlds/${agent}/${verb}`);
      await refresh();
    });
  const title = h("h2", {}, agent, badge(TONES[state] ?? "quiet", word("activity", state)));
  return h(
    "section",
    { class: "card world" },
    h(
      "header",
      { class: "row" },
      title,
      state !== "paused" && control("pause"),
      state !== "running" && state !== "unwritten" && control("resume"),
    ),
    reason && notice("bad", word("activity", state), reason),
    facts([
      ["world.windows", `${windows.join(", ")} (${timezone})`],
      [state === "running" ? "world.until" : "world.next", until ? moment(until) : null],
      ["world.calls", t("world.calls_value", { made: number(status.calls_today), left: number(status.calls_left) })],
      ["world.lived", t("unit.hours", { n: number(Math.round(status.lived_s / 360) / 10) })],
      ["world.entities", number(status.entities)],
      ["world.waiting", status.waiting_until && moment(status.waiting_until)],
    ]),
    status.summary && h("blockquote", { class: "text" }, status.summary),
    beats.length > 0 &&
      table(["field.time", "world.beat", "field.tokens", "field.detail", null], beats.toReversed().map(beatRow)),
  );
}

/** @param {Beat} beat */
function beatRow({ at, outcome, count, tokens, detail, request }) {
  return [
    time(at),
    [badge(TONES[outcome] ?? "quiet", word("beat", outcome)), count > 1 && ` ×${count}`],
    number(tokens),
    detail,
    request && whyLink(request),
  ];
}

/** @param {Job[]} jobs @param {() => unknown} refresh */
function jobTable(jobs, refresh) {
  /** @param {Job} job */
  async function remove({ id, prompt }) {
    if (!(await confirmed(t("jobs.remove_ask", { prompt }), t("jobs.remove")))) return;
    await call("DELETE", path`/jobs/${id}`);
    toast(t("jobs.removed"));
    await refresh();
  }
  const rows = jobs.map((job) => [
    [h("p", { class: "text" }, job.prompt), h("p", { class: "meta" }, `${job.agent} · ${job.address}`)],
    job.expr
      ? [h("code", {}, job.expr), h("p", { class: "meta" }, job.timezone)]
      : job.every_s
        ? t("jobs.every", { seconds: job.every_s })
        : t("jobs.once"),
    time(job.next),
    h(
      "div",
      { class: "row end" },
      action(t("jobs.remove"), () => remove(job)),
    ),
  ]);
  return table(["jobs.prompt", "jobs.schedule", "jobs.next", null], rows);
}
