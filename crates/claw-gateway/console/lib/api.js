// Calls the gateway.

import { language, t } from "./i18n.js";

/** @import { Problem } from "./types.js" */

const TIMEOUT_MS = 60_000;

/** Someone who stays to copy an unsaved edit is not asked again. */
let hasReloaded = false;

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
 * @param {{headers?: Record<string, string>, timeoutMs?: number}} options
 * @returns {Promise<any>}
 */
export async function call(method, route, body, { headers = {}, timeoutMs = TIMEOUT_MS } = {}) {
  const json =
    body === undefined
      ? {}
      : { body: JSON.stringify(body), headers: { ...headers, "content-type": "application/json" } };
  const response = await request(route, { method, signal: AbortSignal.timeout(timeoutMs), ...json });
  const text = await response.text();
  return text ? JSON.parse(text) : null;
}

/** @param {string} route */
export const get = (route) => call("GET", route);

/**
 * Sends a file as the body, and returns the JSON of the answer. The gateway limits how long that may take.
 * @param {string} route @param {Blob} file @returns {Promise<any>}
 */
export const upload = async (route, file) => (await request(route, { method: "POST", body: file })).json();

/** Returns a key by which the gateway knows a request that is repeated. */
export function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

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
  const headers = { ...options.headers, "claw-language": language() };
  const response = await fetch(`/api${route}`, { cache: "no-store", ...options, headers }).catch(() => {
    throw new ApiError(0, t("error.unreachable"));
  });
  if (response.ok) return response;
  // The same address now serves the login page.
  if (response.status === 401 && !hasReloaded) {
    hasReloaded = true;
    location.reload();
  }
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.error ?? `HTTP ${response.status}`, refusal.problems);
}
