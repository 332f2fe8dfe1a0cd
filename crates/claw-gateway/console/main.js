// Starts the console: draws the shell, and keeps the page in step with the address.

import { h } from "./lib/dom.js";
import { language, setLanguage, t } from "./lib/i18n.js";
import { parseRoute } from "./lib/route.js";
import { isPlatform, status } from "./lib/status.js";
import { pages } from "./pages/index.js";
import { confirmed, toastError } from "./parts/feedback.js";
import { shell } from "./parts/shell.js";

/** @import { Page } from "./pages/index.js" */

const main = h("main", { tabindex: -1 });
let frame = new AbortController();
/** @type {{name: string, hash: string, page: Page, life: AbortController} | undefined} */
let shown;

/** Asks before edits are thrown away. */
async function mayLeave() {
  return !shown?.page.isDirty?.() || confirmed(t("editor.leave"), t("editor.discard"));
}

/** Someone who has no platform yet has nothing to watch. They need a model first, and then want to talk. */
function home() {
  if (!status.overview || status.overview.accounts.some(({ id }) => isPlatform(id))) return "overview";
  return status.agents.some((agent) => agent.model && !agent.is_starter) ? "chat" : "setup";
}

function drawShell() {
  frame.abort();
  frame = new AbortController();
  document.body.replaceChildren(...shell(main, frame.signal, { mayLeave, switchLanguage }));
}

function drawPage() {
  let entry = pages.find((page) => page.name === parseRoute(location.hash).page);
  if (!entry) {
    history.replaceState(null, "", `#/${home()}`);
    entry = pages.find((page) => page.name === home()) ?? pages[0];
  }
  shown?.life.abort();
  const life = new AbortController();
  const page = entry.draw(parseRoute(location.hash), life.signal);
  shown = { name: entry.name, hash: location.hash, page, life };
  main.dataset.page = entry.name;
  main.replaceChildren(page.node);
  main.scrollTop = 0;
  document.title = `${t(`nav.${entry.name}`)} · claw`;
  dispatchEvent(new Event("pageshown"));
  page.mounted?.();
}

async function switchLanguage() {
  if (!(await mayLeave())) return;
  setLanguage(language() === "zh" ? "en" : "zh");
  await status.refresh();
  drawShell();
  drawPage();
  document.getElementById("language")?.focus();
}

async function navigate() {
  const wanted = location.hash;
  const route = parseRoute(wanted);
  if (shown?.page.update && shown.name === route.page) {
    shown.hash = wanted;
    shown.page.update(route);
    return;
  }
  if (shown?.page.isDirty?.()) {
    history.replaceState(null, "", shown.hash);
    if (!(await mayLeave())) return;
    history.replaceState(null, "", wanted);
  }
  main.focus({ preventScroll: true });
  drawPage();
}

addEventListener("error", (event) => toastError(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => toastError(event.reason));
addEventListener("beforeunload", (event) => {
  if (shown?.page.isDirty?.()) event.preventDefault();
});

drawShell();
await status.start();
addEventListener("hashchange", navigate);
drawPage();
