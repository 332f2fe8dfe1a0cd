// The pages, in the order of the menu.

import { chat } from "./chat.js";
import { config } from "./config.js";
import { inbox } from "./inbox.js";
import { log } from "./log.js";
import { memory } from "./memory.js";
import { messages } from "./messages.js";
import { overview } from "./overview.js";
import { sessions } from "./sessions.js";
import { settings } from "./settings.js";
import { setup } from "./setup.js";
import { usage } from "./usage.js";
import { world } from "./world.js";

/** @import { Route } from "../lib/route.js" */
/**
 * @typedef {object} Page
 * @property {HTMLElement} node
 * @property {() => void} [mounted] Called once the node is in the document.
 * @property {(route: Route) => void} [update] Follows a link within the page. Without it the page is drawn anew.
 * @property {() => boolean} [isDirty] Whether leaving would lose edits.
 */
/** @typedef {(route: Route, signal: AbortSignal) => Page} Draw The signal aborts when the page is left. */

const BY_NAME = { overview, messages, chat, inbox, sessions, memory, world, usage, log, setup, settings, config };

export const pages = Object.entries(BY_NAME).map(([name, draw]) => ({
  name: /** @type {keyof typeof BY_NAME} */ (name),
  draw,
}));
