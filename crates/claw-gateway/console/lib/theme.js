// Light or dark: the system's, until someone chooses.

import { remember, remembered } from "./preferences.js";

const root = document.documentElement;
root.dataset.theme = remembered("theme") ?? "";

/** Changes to the other theme, and remembers it. */
export function toggleTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  remember("theme", root.dataset.theme);
}
