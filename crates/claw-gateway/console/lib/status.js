// The gateway's overview, which the shell and several pages share.

import { get } from "./api.js";
import { Observable } from "./observable.js";
import { poll } from "./poll.js";

/** @import { Overview } from "./types.js" */

class Status extends Observable {
  /** @type {Overview | undefined} The last one that came. */
  overview;
  /** @type {unknown} Why the last try failed, if it did. */
  error = null;
  /** Asks again at once. */
  refresh = async () => {};

  /** Starts to poll, and resolves after the first try. */
  start() {
    return new Promise((resolve) => {
      this.refresh = poll({
        signal: new AbortController().signal,
        ms: 4000,
        load: () => get("/overview"),
        draw: (overview) => (this.overview = overview),
        report: (error) => {
          this.error = error;
          this.changed();
          resolve(undefined);
        },
      });
    });
  }

  /**
   * Like `watch`, and asks every second meanwhile, for someone who waits for a change.
   * @param {AbortSignal} signal @param {() => void} draw
   */
  follow(signal, draw) {
    this.watch(signal, draw);
    // A request that is under way is not overtaken, since its answer would then be dropped.
    poll({ signal, ms: 1000, load: this.refresh, draw() {}, report() {} });
  }

  /** How many things wait for the operator. */
  get waiting() {
    const waiting = this.overview?.waiting;
    return waiting ? waiting.questions + waiting.pairings + waiting.drafts : 0;
  }

  get agents() {
    return this.overview?.agents ?? [];
  }

  /**
   * Returns the agent `id`, or else the default one.
   * @param {string | undefined} id
   */
  agent(id) {
    return this.agents.find((agent) => agent.id === id) ?? this.agents.find((agent) => agent.is_default);
  }
}

/**
 * Returns whether an account is on a platform, and not one of the gateway's own.
 * @param {string} id
 */
export const isPlatform = (id) => !/^(console|terminal|world):/.test(id);

export const status = new Status();
