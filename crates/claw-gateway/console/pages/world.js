// World and jobs: what agents do when nobody asks.

import { call, get, path } from "../lib/api.js";
import { h, show, sync } from "../lib/dom.js";
import { fullTime, number, time } from "../lib/format.js";
import { t, word } from "../lib/i18n.js";
import { diary } from "../parts/diary.js";
import { live } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { jobsCard } from "../parts/jobs.js";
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
  const diaries = h("div", { class: "contents" });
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
      sync(
        diaries,
        enabled.map((it) => it.agent),
        String,
        (agent) => diary(agent, signal),
      );
      show(jobCard, jobs, () => jobsCard(jobs, refresh));
    },
  });
  return {
    node: h("div", { class: "page" }, heading("nav.world", "world.lead"), node, worldCards, diaries, none, jobCard),
  };
}

/** @param {World} world @param {() => unknown} refresh */
function worldCard({ agent, windows, timezone, status, beats }, refresh) {
  const { state, until, reason } = status.activity;
  const control = (/** @type {"pause" | "unpause" | "resume"} */ verb) =>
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
      control(state === "paused" ? "unpause" : "pause"),
      state !== "running" && state !== "unwritten" && control("resume"),
    ),
    reason && notice("bad", word("activity", state), reason),
    facts([
      ["world.windows", `${windows.join(", ")} (${timezone})`],
      [state === "running" ? "world.until" : "world.next", until ? fullTime(until, timezone) : null],
      ["world.calls", t("world.calls_value", { made: number(status.calls_today), left: number(status.calls_left) })],
      ["world.lived", t("unit.hours", { n: number(Math.round(status.lived_s / 360) / 10) })],
      ["world.entities", number(status.entities)],
      ["world.waiting", status.waiting_until && fullTime(status.waiting_until, timezone)],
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
