// Numbers and times, as the reader writes them.

import { h } from "./dom.js";
import { t } from "./i18n.js";

const locale = () => document.documentElement.lang;

/** @param {number} value */
export const number = (value) => value.toLocaleString(locale());

/** @param {number} value */
export const compact = (value) => value.toLocaleString(locale(), { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const tenths = (/** @type {number} */ unit) => ({ n: number(Math.round((10 * ms) / unit) / 10) });
  if (ms < 120_000) return `${tenths(1000).n} s`;
  return ms < 7_200_000 ? t("unit.minutes", tenths(60_000)) : t("unit.hours", tenths(3_600_000));
}

/** @param {string} at */
export const clock = (at) => new Date(at).toLocaleTimeString(locale(), { timeStyle: "short", hourCycle: "h23" });

/** The reader's time zone. Times are in it unless they name another. */
export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * Returns the date and the time, with their zone.
 * @param {string} at
 */
export function fullTime(at, timeZone = localZone()) {
  const text = new Date(at).toLocaleString(locale(), {
    dateStyle: "medium",
    timeStyle: "medium",
    hourCycle: "h23",
    timeZone,
  });
  return `${text} (${timeZone})`;
}

/** @param {string} date Such as `2027-01-04`. */
export const day = (date) =>
  new Date(date).toLocaleDateString(locale(), { month: "numeric", day: "numeric", timeZone: "UTC" });

/**
 * Prices are in a currency of the operator's choice, so a cost has no sign.
 * @param {number} value
 */
export const cost = (value) => value.toLocaleString(locale(), { maximumFractionDigits: value < 1 ? 4 : 2 });

/**
 * Returns the time of day, with the date unless it is today.
 * @param {string} at
 */
export function moment(at) {
  const date = new Date(at);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString(locale(), { hourCycle: "h23" });
  return `${date.toLocaleDateString(locale(), { month: "short", day: "numeric" })} ${clock(at)}`;
}

/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: fullTime(at) }, moment(at));
