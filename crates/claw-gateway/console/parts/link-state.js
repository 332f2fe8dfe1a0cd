// The state of an account's connection.

import { word } from "../lib/i18n.js";
import { badge } from "./widgets.js";

/** @param {import("../lib/types.js").Account} account */
export const linkBadge = ({ state, is_refused }) =>
  badge(state === "up" ? "good" : "bad", word("link", is_refused ? "refused" : state));
