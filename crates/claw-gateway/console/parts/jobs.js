// The scheduled jobs, and the form that makes or edits one.

import { call, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { rich, t } from "../lib/i18n.js";
import { status } from "../lib/status.js";
import { confirmed, toast } from "./feedback.js";
import { field, openForm } from "./form.js";
import { chatName } from "./named.js";
import { action, agentName, empty, select, table } from "./widgets.js";

/** @import { Job, MessagePage } from "../lib/types.js" */

const KINDS = /** @type {const} */ (["at", "expr", "every_s"]);

/** @param {Job[]} jobs @param {() => unknown} refresh */
export function jobsCard(jobs, refresh) {
  /** @param {Job} job */
  async function remove({ id, prompt }) {
    if (!(await confirmed(t("jobs.remove_ask", { prompt }), t("jobs.remove")))) return;
    await call("DELETE", path`/jobs/${id}`);
    toast(t("jobs.removed"));
    await refresh();
  }
  const rows = jobs.map((job) => [
    [h("p", { class: "text" }, job.prompt), h("p", { class: "meta text" }, `${job.agent} · `, chatName(job.address))],
    job.expr ? h("code", {}, job.expr) : job.every_s ? t("jobs.every", { seconds: job.every_s }) : t("jobs.once"),
    fullTime(job.next, job.timezone),
    h(
      "div",
      { class: "row end" },
      action(t("edit"), () => edit(job, refresh)),
      action(t("jobs.remove"), () => remove(job)),
    ),
  ]);
  return h(
    "section",
    { class: "card world" },
    h(
      "header",
      { class: "row" },
      h("h2", {}, t("jobs.title")),
      action(t("jobs.add"), () => add(refresh)),
    ),
    jobs.length
      ? table(["jobs.prompt", "jobs.schedule", "jobs.next", null], rows)
      : empty("clock", "jobs.none", "jobs.none_hint"),
  );
}

/** @param {() => unknown} refresh */
async function add(refresh) {
  /** @type {MessagePage} */
  const { messages } = await get("/messages?limit=200");
  const recent = messages.filter((it) => it.kind === "message").map((it) => `${it.account}:${it.chat}`);
  const chats = h(
    "datalist",
    { id: "chats" },
    [...new Set(recent)].map((value) => h("option", { value }, chatName(value))),
  );
  const to = h("input", { list: "chats", required: true, placeholder: "onebot:default:group:300001" });
  const agents = [["", t("jobs.routed")], ...status.agents.map((it) => [it.id, agentName(it)])];
  const agent = select(t("field.agent"), agents, "", () => {});
  const words = wordFields();
  const schedule = scheduleFields();
  openForm(
    t("jobs.add"),
    [field(t("field.chat"), to), chats, field(t("field.agent"), agent), words.nodes, schedule.nodes],
    async () => {
      await call("POST", "/jobs", {
        to: to.value.trim(),
        agent: agent.value || null,
        ...words.read(),
        ...schedule.read(),
      });
      await refresh();
    },
  );
}

/** @param {Job} job @param {() => unknown} refresh */
function edit(job, refresh) {
  const words = wordFields(job);
  const schedule = scheduleFields(job);
  const before = JSON.stringify(schedule.read());
  openForm(t("jobs.edit"), [words.nodes, schedule.nodes], async () => {
    // A schedule that is sent again would count its interval from now.
    const isRescheduled = JSON.stringify(schedule.read()) !== before;
    await call("PATCH", path`/jobs/${job.id}`, { ...words.read(), ...(isRescheduled && schedule.read()) });
    await refresh();
  });
}

/** @param {Job} [job] */
function wordFields(job) {
  const prompt = h("textarea", { rows: 3, required: true }, job?.prompt);
  const isText = h("input", { type: "checkbox", checked: job?.is_text });
  return {
    nodes: [field(t("jobs.words"), prompt), h("label", { class: "row" }, isText, t("jobs.is_text"))],
    read: () => ({ prompt: prompt.value, is_text: isText.checked }),
  };
}

/** @param {Job} [job] */
function scheduleFields(job) {
  // Swedish writes a time in the order that the control takes.
  const next =
    job && new Date(job.next).toLocaleString("sv-SE", { timeZone: job.timezone }).replace(" ", "T").slice(0, 16);
  const inputs = {
    at: h("input", { type: "datetime-local", required: true, value: next }),
    expr: h("input", { required: true, placeholder: "30 8 * * 1-5", value: job?.expr }),
    every_s: h("input", { type: "number", required: true, min: 60, value: job?.every_s ?? 3600 }),
  };
  const zone = h("input", { required: true, value: job?.timezone ?? status.agent(undefined)?.timezone });
  const slot = h("div", { class: "contents" });
  const kinds = KINDS.map((name) => [name, t(`jobs.kind_${name}`)]);
  const menu = select(t("jobs.schedule"), kinds, job?.expr ? "expr" : job?.every_s ? "every_s" : "at", draw);
  const kind = () => KINDS.find((name) => name === menu.value) ?? "at";
  function draw() {
    fill(slot, field(t(`jobs.${kind()}`), inputs[kind()], kind() === "expr" && rich("jobs.expr_hint")));
  }
  draw();
  const value = () => (kind() === "every_s" ? inputs.every_s.valueAsNumber : inputs[kind()].value);
  return {
    nodes: [field(t("jobs.schedule"), menu), slot, field(t("jobs.zone"), zone)],
    read: () => ({ due: { [kind()]: value() }, timezone: zone.value.trim() }),
  };
}
