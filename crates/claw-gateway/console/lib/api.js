// Calls the gateway.

import { t } from "./i18n.js";

/** @import { Problem } from "./types.js" */

const TIMEOUT_MS = 60_000;

/** A call that failed. Its status is 0 if no answer came. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {Problem[]} problems */
  constructor(status, message, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

/**
 * A tag that escapes each value in a path.
 * @param {TemplateStringsArray} texts @param {(string | number)[]} values
 */
export function path(texts, ...values) {
  return String.raw(texts, ...values.map(encodeURIComponent));
}

/**
 * Returns `?a=b` for the values that are set, or nothing.
 * @param {Record<string, string | number | null | undefined>} values
 */
export function query(values) {
  const set = Object.entries(values).filter(([, value]) => (value ?? "") !== "");
  return set.length ? `?${new URLSearchParams(set.map(([key, value]) => [key, String(value)]))}` : "";
}

/**
 * Returns the JSON that a route under `/api` answers, if any.
 * @param {string} method @param {string} route @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function call(method, route, body) {
  const json =
    body === undefined ? {} : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await request(route, { method, signal: AbortSignal.timeout(TIMEOUT_MS), ...json });
  const text = await response.text();
  return text ? JSON.parse(text) : null;
}

/** @param {string} route */
export const get = (route) => call("GET", route);

/**
 * Yields each line of a streamed answer, parsed.
 * @param {string} route @param {AbortSignal} signal
 */
export async function* follow(route, signal) {
  const { body } = await request(route, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter((line) => line.trim()).map((line) => JSON.parse(line));
  }
}

/** @param {string} route @param {RequestInit} options */
async function request(route, options) {
  const response = await fetch(`/api${route}`, { cache: "no-store", ...options }).catch(() => {
    throw new ApiError(0, t("error.unreachable"));
  });
  if (response.ok) return response;
  // The same address now serves the login page.
  if (response.status === 401) location.reload();
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.error ?? `HTTP ${response.status}`, refusal.problems);
}
