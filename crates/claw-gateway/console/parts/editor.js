// Edits a file that something else may change meanwhile.

import { ApiError, call, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { debounce } from "../lib/poll.js";
import { Shape } from "../lib/schema.js";
import { confirmed, live, messageOf, toast } from "./feedback.js";
import { action, badge, notice } from "./widgets.js";

/** @import { Problem } from "../lib/types.js" */
/** @typedef {{text: string, version: string, path?: string, max_bytes?: number}} File */

/**
 * @param {{route: string, name: string, placeholder: string, signal: AbortSignal, checkRoute?: string,
 *   schemaRoute?: string}} options
 *   A file with a `checkRoute` is checked as it is typed. One with a `schemaRoute` is YAML.
 */
export function editor({ route, name, placeholder, signal, checkRoute, schemaRoute }) {
  /** @type {File | undefined} */
  let saved;
  /** @type {Problem[]} */
  let problems = [];
  let isChecking = false;

  /** @type {ReturnType<typeof import("./code-area.js").codeArea>} It is there once the file is. */
  let area;
  const [title, state, alerts] = [
    h("code"),
    h("span", { class: "row", role: "status" }),
    h("div", { class: "contents" }),
  ];
  const list = h("ul", { class: "problems", "aria-live": "polite" });
  const saveButton = action(t("editor.save"), save, { class: "primary" });
  const frame = h("div", { class: "editor card", hidden: true }, h("header", {}, title, state, saveButton), list);
  const loader = live({
    signal,
    // The editor's library is large, so only the pages that edit load it.
    load: () => Promise.all([get(route), import("./code-area.js"), schemaRoute && get(schemaRoute)]),
    draw([file, { codeArea }, schema]) {
      if (!saved) {
        area = codeArea({ label: name, placeholder, signal, changed, schema: schema && new Shape(schema) });
        list.before(area.node);
      }
      if (!isDirty()) open(file);
    },
  });
  const checkSoon = debounce(300, signal, check);

  // The editor has only line feeds, so a file that has CRLF gets them back.
  const text = () => (saved?.text.includes("\r\n") ? area.text().replaceAll("\n", "\r\n") : area.text());
  const isDirty = () => saved !== undefined && area.text() !== saved.text.replace(/\r\n?/g, "\n");

  /** @param {File} file */
  function open(file) {
    saved = file;
    problems = [];
    frame.hidden = false;
    area.open(file.text);
    title.textContent = file.path ?? name;
    draw();
    check();
  }

  function draw() {
    const [bytes, limit] = [new TextEncoder().encode(text()).length, saved?.max_bytes];
    const isTooLong = limit !== undefined && bytes > limit;
    saveButton.disabled = !isDirty() || isTooLong || (problems.length > 0 && !isChecking);
    fill(
      state,
      limit !== undefined &&
        h("span", { class: "meta" }, t("editor.bytes", { bytes: number(bytes), limit: number(limit) })),
      isTooLong && badge("bad", t("editor.too_long")),
      problems.length > 0 && badge("bad", t("editor.problems", { n: problems.length })),
      isDirty() ? badge("warn", t("editor.unsaved")) : badge("quiet", t("editor.unchanged")),
    );
  }

  /** @param {Problem[]} found */
  function report(found) {
    problems = found;
    isChecking = false;
    area.mark(found);
    const place = (/** @type {number} */ line) => action(t("editor.line", { line }), () => area.goTo(line));
    fill(
      list,
      found.map(({ line, message }) =>
        h("li", {}, line !== null && place(line), h("span", { class: "text" }, message)),
      ),
    );
    draw();
  }

  async function check() {
    if (!checkRoute) return;
    const checked = text();
    try {
      const answer = await call("POST", checkRoute, { text: checked, version: saved?.version });
      if (checked === text()) report(answer.problems);
      alerts.querySelector(".bad")?.remove();
    } catch (error) {
      await refused(error, t("editor.not_checked"));
    }
  }

  async function save() {
    const sent = text();
    try {
      const edit = { text: sent, version: saved?.version };
      if (checkRoute && !(await mayRemoveAgents(await call("POST", checkRoute, edit)))) return;
      const answer = await call("PUT", route, edit);
      saved = { ...saved, text: sent, version: answer.version };
      fill(alerts, restartNotice(answer));
      toast(t("editor.saved"));
    } catch (error) {
      return refused(error, t("editor.not_saved"));
    }
    // A secret that was typed is hidden now.
    if (checkRoute && !isDirty()) await loader.refresh();
    report([]);
  }

  /** @param {unknown} error @param {string} what */
  async function refused(error, what) {
    if (error instanceof ApiError && error.problems.length) report(error.problems);
    else if (error instanceof ApiError && error.status === 409) conflict(await get(route));
    else fill(alerts, notice("bad", what, messageOf(error)));
  }

  /** @param {File} theirs */
  function conflict(theirs) {
    const copy = (/** @type {string} */ label, /** @type {string} */ content) =>
      h("details", {}, h("summary", {}, label), h("pre", {}, content));
    const take = action(t("editor.take_theirs"), () => {
      fill(alerts, notice("info", t("editor.took_theirs"), copy(t("editor.yours"), area.text())));
      open(theirs);
    });
    const overwrite = () => {
      saved = theirs;
      return save();
    };
    const keep = action(t("editor.keep_mine"), overwrite);
    fill(alerts, notice("warn", t("editor.conflict"), copy(t("editor.theirs"), theirs.text), take, keep));
  }

  function changed() {
    isChecking = Boolean(checkRoute);
    draw();
    checkSoon();
  }

  frame.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saveButton.click();
  });
  return { node: h("div", { class: "contents" }, loader.node, alerts, frame), isDirty };
}

/**
 * Asks before an agent is lost, as the first one is to the first entry of `agents.list`.
 * @param {{removed_agents?: string[]}} check
 */
export async function mayRemoveAgents({ removed_agents: agents = [] }) {
  return agents.length === 0 || confirmed(t("editor.removes", { agents: agents.join(", ") }), t("editor.remove"));
}

/** @param {{needs_restart?: string[]}} saved */
export function restartNotice({ needs_restart: keys = [] }) {
  return keys.length > 0 && notice("warn", t("editor.restart"), keys.join(", "));
}
