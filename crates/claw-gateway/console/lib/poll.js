// Keeps something up to date by asking again.

/**
 * Loads now, and again `ms` after each load while the tab is seen, until `signal` aborts. An answer that a later load
 * has overtaken is dropped.
 * @template Value
 * @param {{signal: AbortSignal, ms?: number, load: () => Promise<Value>, draw: (value: Value) => void,
 *   report: (error: unknown) => void}} options Without `ms` it loads only when asked. `report` gets null after a success.
 * @returns {() => Promise<void>} Loads again at once.
 */
export function poll({ signal, ms, load, draw, report }) {
  let latest = 0;
  let timer = 0;
  async function refresh() {
    const mine = ++latest;
    const isCurrent = () => mine === latest && !signal.aborted;
    clearTimeout(timer);
    try {
      const value = await load();
      if (!isCurrent()) return;
      draw(value);
      report(null);
    } catch (error) {
      if (!isCurrent()) return;
      report(error);
    }
    if (ms) timer = setTimeout(refreshIfSeen, ms);
  }
  const refreshIfSeen = () => document.hidden || signal.aborted || refresh();
  if (ms) document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  refresh();
  return refresh;
}

/**
 * Returns a function that runs `action` once it has not been called for `ms`.
 * @param {number} ms @param {AbortSignal} signal @param {() => unknown} action
 */
export function debounce(ms, signal, action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || action(), ms);
  };
}
