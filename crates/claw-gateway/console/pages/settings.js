// Settings: forms for the whole config, made from its JSON Schema. They edit one draft, which is saved at once.

import { ApiError, call, get } from "../lib/api.js";
import { ConfigDraft } from "../lib/config-draft.js";
import { fill, h } from "../lib/dom.js";
import { t, word } from "../lib/i18n.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { Shape } from "../lib/schema.js";
import { NotEditable } from "../lib/yaml-edit.js";
import { mayRemoveAgents, restartNotice } from "../parts/editor.js";
import { live, messageOf, toast } from "../parts/feedback.js";
import { nameOf, settingsForm, settingsLink } from "../parts/settings-form.js";
import { action, badge, heading, notice, tabs } from "../parts/widgets.js";

/** @import { Route } from "../lib/route.js" */
/** @import { Problem } from "../lib/types.js" */
/** @import { Path } from "../lib/yaml-edit.js" */

/** The order of the tabs. A section that is not named here follows them. */
const ORDER = ["providers", "models", "channels", "agents", "tools", "presets", "hooks", "webhooks", "gateway"];

/** @type {import("./index.js").Draw} */
export function settings(route, signal) {
  /** @type {{root: Shape, draft: ConfigDraft} | undefined} */
  let opened;
  const body = h("div", { class: "contents" });
  const alerts = h("div", { class: "contents" });
  const problems = h("ul", { class: "problems", "aria-live": "polite" });
  const state = h("span", { role: "status" });
  const saveButton = action(t("editor.save"), save, { class: "primary" });
  const discardButton = action(t("editor.discard"), () => loader.refresh());
  const checkSoon = debounce(300, signal, check);
  const loader = live({
    signal,
    load: () => Promise.all([get("/config/schema"), get("/config")]),
    draw([schema, file]) {
      opened = { root: new Shape(schema), draft: new ConfigDraft(file) };
      alerts.querySelector(".bad")?.remove();
      report([]);
      draw();
    },
  });

  function draw() {
    if (!opened) return;
    const { root, draft } = opened;
    draft.commit();
    const sections = [...new Set([...ORDER, ...root.keys])].filter((key) => root.keys.includes(key));
    const path = pathOf(route, sections, root);
    const crumbs = path.map((key, depth) => {
      const here = path.slice(0, depth + 1);
      return h("a", { href: settingsLink(here) }, nameOf(key, draft.at(here)));
    });
    fill(
      body,
      tabs(
        sections.map((key) => ({ label: word("section", key), href: settingsLink([key]), isCurrent: key === path[0] })),
      ),
      path.length > 1 && h("nav", { class: "row crumbs", "aria-label": t("settings.place") }, crumbs),
      settingsForm(path, root.at(path), { draft, change }),
    );
    drawState();
  }

  function drawState() {
    const isDirty = Boolean(opened?.draft.isDirty);
    saveButton.disabled = !isDirty;
    discardButton.hidden = !isDirty;
    fill(state, isDirty ? badge("warn", t("editor.unsaved")) : badge("quiet", t("editor.unchanged")));
  }

  /** @param {() => void} edit */
  function change(edit, { redraw } = { redraw: false }) {
    try {
      edit();
      fill(alerts);
    } catch (error) {
      if (!(error instanceof NotEditable)) throw error;
      fill(
        alerts,
        notice("bad", t("settings.not_editable"), null, h("a", { href: href("config") }, t("overview.open_config"))),
      );
      redraw = true;
    }
    if (redraw) draw();
    drawState();
    checkSoon();
  }

  /** @param {Problem[]} found */
  function report(found) {
    fill(
      problems,
      found.map(({ message }) => h("li", { class: "text" }, message)),
    );
  }

  async function check() {
    const sent = JSON.stringify(opened?.draft.body);
    try {
      const answer = await call("POST", "/config/check", opened?.draft.body);
      if (sent === JSON.stringify(opened?.draft.body)) report(answer.problems);
    } catch (error) {
      refused(error, t("editor.not_checked"));
    }
  }

  async function save() {
    const edit = opened?.draft.body;
    // What was typed during the save would be lost when the file is read again.
    body.inert = true;
    try {
      if (!(await mayRemoveAgents(await call("POST", "/config/check", edit)))) return;
      const answer = await call("PUT", "/config", edit);
      await loader.refresh();
      fill(alerts, restartNotice(answer));
      toast(t("editor.saved"));
    } catch (error) {
      refused(error, t("editor.not_saved"));
    } finally {
      body.inert = false;
    }
  }

  /** @param {unknown} error @param {string} what */
  function refused(error, what) {
    if (error instanceof ApiError && error.problems.length) report(error.problems);
    const isConflict = error instanceof ApiError && error.status === 409;
    fill(alerts, notice("bad", what, isConflict ? t("editor.conflict") : messageOf(error)));
  }

  /** @param {Route} wanted */
  function update(wanted) {
    route = wanted;
    draw();
    node.scrollIntoView();
  }

  const bar = h(
    "footer",
    { class: "card save-bar" },
    alerts,
    problems,
    h("div", { class: "row end" }, state, discardButton, saveButton),
  );
  const node = h("div", { class: "page narrow" }, heading("nav.settings", "settings.lead"), loader.node, body, bar);
  drawState();
  return { node, update, isDirty: () => Boolean(opened?.draft.isDirty) };
}

/**
 * Returns the place that a link names, or the top of its section if the link is broken.
 * @param {Route} route @param {string[]} sections @param {Shape} root @returns {Path}
 */
function pathOf({ item, params }, sections, root) {
  const section = sections.includes(item) ? item : sections[0];
  try {
    const path = [section, ...JSON.parse(params.at ?? "[]")];
    return root.at(path).isGroup ? path : [section];
  } catch {
    return [section];
  }
}
