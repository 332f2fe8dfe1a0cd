// How each outcome is coloured and explained.

import { word } from "./i18n.js";

/** @import { Verdict } from "./types.js" */
/** @typedef {"good" | "info" | "quiet" | "warn" | "bad"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  replied: "good",
  failed: "bad",
  ignored: "quiet",
  pending: "info",
  partial: "warn",
  unconfirmed: "warn",
  expired: "warn",
  decided: "info",
  reported: "info",
  applied: "info",
  merged: "info",
  silent: "quiet",
  cancelled: "quiet",
  dry_run: "quiet",
};

export const OUTCOMES = Object.keys(TONES);

/** The fates of a part that was given up, and can be sent again. */
export const LOST = ["refused", "unconfirmed", "expired"];

/** @param {string} outcome */
export const toneOf = (outcome) => TONES[outcome] ?? "quiet";

/**
 * Says in a sentence what became of a message.
 * @param {Verdict} verdict
 */
export function explain({ outcome, reason }) {
  const general = word("meaning", outcome, "");
  return reason ? word("reason", reason, general) : general;
}
