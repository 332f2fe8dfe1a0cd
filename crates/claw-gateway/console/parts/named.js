// Chats and people by name. Each shows its id until the name is known, and keeps the id as its tooltip.

import { h } from "../lib/dom.js";
import { nameOf } from "../lib/names.js";
import { isPlatform } from "../lib/status.js";

/** @param {string} address @param {string} unnamed What to show without a name. */
export const chatName = (address, unnamed = address) => named(unnamed, address, address);

/** @param {string} address @param {{id: string, name?: string}} person */
export const personName = (address, { id, name }) =>
  name ? h("bdi", { title: id }, name) : named(id, id, address, id);

/** @param {string} unnamed @param {string} title @param {string} address @param {string} [user] */
function named(unnamed, title, address, user) {
  const node = h("bdi", { title }, unnamed);
  if (isPlatform(address)) nameOf(address, user).then((name) => name && (node.textContent = name));
  return node;
}
