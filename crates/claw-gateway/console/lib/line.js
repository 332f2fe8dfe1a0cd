// The console's line to the account `console:default`.

import { call, follow, path, upload } from "./api.js";
import { t } from "./i18n.js";

/** @import { Update } from "./types.js" */
/** @typedef {{text: string, files: File[], key: string}} Outgoing A message counts once, however often it is sent with its key. */

const MAX_PAUSE_MS = 10_000;

/** One terminal, which is opened again whenever it is lost. */
export class Line {
  /** @type {number | undefined} */
  #terminal;
  /** @type {AbortController | undefined} */
  #life;
  #receive;
  #report;

  /**
   * @param {(update: Update) => void} receive
   * @param {(error: unknown) => void} report Told why the line was lost.
   */
  constructor(receive, report) {
    this.#receive = receive;
    this.#report = report;
  }

  get isOpen() {
    return this.#terminal !== undefined;
  }

  open() {
    if (this.#life) return;
    this.#life = new AbortController();
    this.#hold(this.#life.signal);
  }

  close() {
    this.#life?.abort();
    this.#life = this.#terminal = undefined;
  }

  /**
   * Returns the request id of a message, once it is stored.
   * @param {string} agent @param {Outgoing} message @returns {Promise<string>}
   */
  async say(agent, { text, files: attached, key }) {
    const terminal = this.#terminal;
    if (terminal === undefined) throw new Error(t("chat.offline"));
    const files = [];
    for (const file of attached)
      files.push((await upload(path`/console/${terminal}/files?name=${file.name}`, file)).file_id);
    return (await call("POST", path`/console/${terminal}/messages`, { text, agent, files, key })).request_id;
  }

  /** @param {AbortSignal} signal */
  async #hold(signal) {
    for (let failures = 0; !signal.aborted; failures++) {
      const attempt = new AbortController();
      /** @type {unknown} */
      let reason = new Error(t("chat.closed"));
      try {
        for await (const update of follow("/console", AbortSignal.any([signal, attempt.signal]))) {
          if (update.type === "opened") [this.#terminal, failures] = [update.terminal, 0];
          this.#receive(update);
          if (update.type === "message")
            await call("POST", path`/console/${this.#terminal ?? 0}/receipts/${update.message_id}`);
        }
      } catch (error) {
        reason = error;
      }
      attempt.abort();
      if (signal.aborted) return;
      this.#terminal = undefined;
      this.#report(reason);
      await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** failures, MAX_PAUSE_MS)));
    }
  }
}
