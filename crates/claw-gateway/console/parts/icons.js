// Line icons on a grid of 24.

import { svg } from "../lib/dom.js";

const RING = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0Z";
const PATHS = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  messages: "M9 6h12M9 12h12M9 18h8M4 6h.01M4 12h.01M4 18h.01",
  chat: "M4 6a2 2 0 0 1 2-2h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H9l-5 4z",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  sessions: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  memory: "M5 19V5a2 2 0 0 1 2-2h12v14H7a2 2 0 0 0 0 4h12M9 8h6",
  world: `${RING}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  log: "M3 5h18v14H3zM7 10l3 2.5L7 15M13 15h4",
  config: "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h4",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6",
  setup: "M5 21V4M5 4h13l-3 4.5 3 4.5H5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  usage: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  attach: "M20 11l-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 4.5l-8 8a1.6 1.6 0 0 1-2.5-2l7-7",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5Z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  menu: "M4 7h16M4 12h16M4 17h16",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  alert: `${RING}M12 7.5V13M12 16.5h.01`,
  info: `${RING}M12 11v5.5M12 7.5h.01`,
  clock: `${RING}M12 7v5l3 2`,
  minus: `${RING}M8 12h8`,
  down: "M12 4v12M7 11l5 5 5-5M5 20h14",
  route: "M5 4v7a4 4 0 0 0 4 4h10M15 11l4 4-4 4",
  play: "M8 5l11 7-11 7z",
  pause: "M8 5v14M16 5v14",
  model: "M12 3l2.4 6.6L21 12l-6.6 2.4L12 21l-2.4-6.6L3 12l6.6-2.4z",
  tool: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  send: "M12 20V5M6 11l6-6 6 6",
  again: "M20 5v5h-5M19.5 10A8 8 0 1 0 20 14",
  link: "M10 14a4 4 0 0 0 6 0l3-3a4 4 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4 4 0 0 0 6 6l1-1",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0ZM15.5 15.5L20 20",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
