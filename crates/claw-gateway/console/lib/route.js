// Addresses inside the console: `#/PAGE/ITEM?QUERY`.

import { query } from "./api.js";

/** @typedef {{page: string, item: string, params: Record<string, string | undefined>}} Route */

/** @param {string} hash @returns {Route} */
export function parseRoute(hash) {
  const [, page = "", item = "", search = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  // Unlike `decodeURIComponent`, this does not throw on a link that was cut short.
  const decoded = new URLSearchParams(`item=${item}`).get("item") ?? "";
  return { page, item: decoded, params: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} page @param {Record<string, string | null | undefined>} params */
export function href(page, item = "", params = {}) {
  return `#/${page}${item && `/${encodeURIComponent(item)}`}${query(params)}`;
}
