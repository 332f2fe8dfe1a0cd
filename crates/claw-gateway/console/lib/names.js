// What chats and people are called. Names that are wanted together are asked for together, and kept for a while.

import { call } from "./api.js";

/** @typedef {{chat: string, user?: string}} Named */

/** The most names in one request, and the most that are kept. */
const BATCH = 50;
const MAX_KEPT = 5000;
const KEPT_MS = 60_000;

/** @type {Map<string, {name: Promise<string | null>, until: number}>} */
const kept = new Map();
/** @type {{named: Named, resolve: (name: string | null) => void}[]} */
const wanted = [];

/**
 * Resolves to the name of `user` in the chat at `address`, or of the chat itself. It is null if nobody can tell.
 * @param {string} address @param {string} [user] @returns {Promise<string | null>}
 */
export function nameOf(address, user) {
  const named = { chat: user ? address : address.split("#")[0], user };
  const key = JSON.stringify(named);
  const old = kept.get(key);
  if (old && Date.now() < old.until) return old.name;
  if (kept.size >= MAX_KEPT) kept.clear();
  const name = new Promise((resolve) => {
    if (wanted.push({ named, resolve }) === 1) queueMicrotask(ask);
  });
  kept.set(key, { name, until: Date.now() + KEPT_MS });
  return name;
}

async function ask() {
  const all = wanted.splice(0);
  for (let start = 0; start < all.length; start += BATCH) {
    const batch = all.slice(start, start + BATCH);
    // The ids stay on the page then, and the shell says so if the gateway is in trouble.
    const answer = await call("POST", "/names", { names: batch.map((it) => it.named) }).catch(() => null);
    batch.forEach((it, index) => it.resolve(answer?.names[index] ?? null));
  }
}
