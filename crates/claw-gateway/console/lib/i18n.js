// The console's words, in the reader's language.

import { en } from "../locales/en.js";
import { zh } from "../locales/zh.js";
import { h } from "./dom.js";
import { remember, remembered } from "./preferences.js";

/** @typedef {keyof typeof en} Key @typedef {Record<string, string | number>} Values */

const root = document.documentElement;
root.lang = (remembered("language") ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";

/** Returns the language in use. */
export const language = () => (root.lang === "en" ? "en" : "zh");

/** @param {"en" | "zh"} chosen */
export function setLanguage(chosen) {
  root.lang = chosen === "zh" ? "zh-CN" : "en";
  remember("language", chosen);
}

/**
 * Returns the text for `key`, with each `{name}` filled in.
 * @param {Key} key @param {Values} values
 */
export function t(key, values = {}) {
  return words()[key].replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
}

/**
 * Returns the text for `key`, with what it has in backticks as code.
 * @param {Key} key
 */
export const rich = (key) => withCode(t(key));

/** @param {string} text One of the console's own texts. */
export const withCode = (text) => text.split("`").map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));

/**
 * Translates a fixed word of the gateway's. One that has no translation is shown as `fallback`.
 * @param {string} group @param {string} name
 */
export function word(group, name, fallback = name) {
  return words()[`${group}.${name}`] ?? fallback;
}

/** @returns {Record<string, string>} */
const words = () => (language() === "zh" ? zh : en);
