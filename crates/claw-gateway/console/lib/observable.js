/** State that outlives a page, and that pages watch. */
export class Observable {
  #events = new EventTarget();

  /**
   * Calls `listener` now and after each change, until `signal` aborts.
   * @param {AbortSignal} signal @param {() => void} listener
   */
  watch(signal, listener) {
    this.#events.addEventListener("change", listener, { signal });
    listener();
  }

  /** @protected */
  changed() {
    this.#events.dispatchEvent(new Event("change"));
  }
}
