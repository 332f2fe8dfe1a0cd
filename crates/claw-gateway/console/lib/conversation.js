// What has been said in the console's chat: the journal's records, with what the line brings laid over them.

import { ApiError, get, path, query } from "./api.js";
import { Line } from "./line.js";
import { Observable } from "./observable.js";
import { LOST } from "./outcomes.js";
import { status } from "./status.js";

/** @import { Explanation, Message, MessagePage, Part, Question, Update } from "./types.js" */
/**
 * One request, with all that it brought. `text` is null unless the operator began it, and `notes` is null until read.
 * `unfinished` is the last preview that no message has replaced.
 * @typedef {{id: string, agent: string | null, text: string | null, parts: Part[], preview: string, unfinished: string,
 *   outcome: string,
 *   reason?: string | null, notes: string[] | null}} Turn
 */

/** Past this many turns, the oldest are forgotten. Messages still has them. */
const MAX_TURNS = 1000;
/** The most pages without a turn that one press of "Load older" reads. */
const MAX_EMPTY_PAGES = 40;
const ACCOUNT = "console:default";

class Conversation extends Observable {
  /** @type {Map<string, Turn>} */
  #turns = new Map();
  /** @type {Map<string, string | null>} For each agent whose history was read, the cursor of what is older. */
  #cursors = new Map();
  #line = new Line(
    (update) => this.#receive(update),
    (error) => this.#lose(error),
  );
  /** @type {Question[]} */
  questions = [];
  /** @type {Set<string>} The agents whose latest messages have not been looked at. */
  unread = new Set();
  /** @type {unknown} Why the line is down, if it is. */
  error = null;
  /** Counts the updates after which the journal has more to say. */
  revision = 0;

  /** Opens the line, which then stays open on every page. */
  start() {
    document.addEventListener("visibilitychange", this.#restIfIdle);
    this.#line.open();
  }

  get isOpen() {
    return this.#line.isOpen;
  }

  /** @param {string} agent */
  turns(agent) {
    return [...this.#turns.values()].filter((turn) => turn.agent === agent).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  /** @param {string} agent */
  isLoaded(agent) {
    return this.#cursors.has(agent);
  }

  /** @param {string} agent */
  hasOlder(agent) {
    return Boolean(this.#cursors.get(agent)) && this.#turns.size < MAX_TURNS;
  }

  /** @param {string} agent */
  markRead(agent) {
    if (this.unread.delete(agent)) this.changed();
  }

  /** @param {string} agent @param {import("./line.js").Outgoing} message */
  async say(agent, message) {
    const turn = this.#turn(await this.#line.say(agent, message), agent);
    // The reply to a command names no agent, and may have come first.
    turn.agent = agent;
    turn.text ??= [message.text, ...message.files.map((file) => `[${file.name}]`)].join(" ").trim();
    this.changed();
  }

  /**
   * Reads the latest page of the journal, or the next older one, and which questions are open.
   * @param {string} agent
   */
  async load(agent, older = false) {
    if (older || !this.isLoaded(agent)) this.#cursors.set(agent, await this.#readOlder(agent));
    // Commands and typed answers are routed to no agent, so the latest page is read whole.
    const [{ questions }] = await Promise.all([get("/questions"), this.#read({})]);
    this.questions = questions;
    this.changed();
    const unexplained = this.turns(agent).filter((turn) => turn.outcome === "failed" && !turn.notes);
    await Promise.all(unexplained.map((turn) => this.#explain(turn)));
  }

  /** @param {Record<string, string | null | undefined>} filter */
  async #read(filter) {
    /** @type {MessagePage} */
    const page = await get(`/messages${query({ account: ACCOUNT, ...filter })}`);
    page.messages.forEach((message) => this.#merge(message));
    return page;
  }

  /**
   * Reads on until a page has something, since other chats may have filled many. Returns the cursor of what is older.
   * @param {string} agent
   */
  async #readOlder(agent) {
    let page = await this.#read({ agent, before: this.#cursors.get(agent) });
    if (page.messages.length === 0 && page.next && !this.isLoaded(agent)) {
      const last = await lastRequest(agent);
      if (!last) return null;
      await this.#read({ q: last });
      return (await this.#read({ agent, before: last })).next;
    }
    for (let pages = 1; page.messages.length === 0 && page.next && pages < MAX_EMPTY_PAGES; pages++) {
      page = await this.#read({ agent, before: page.next });
    }
    return page.next;
  }

  /** @param {Turn} turn */
  async #explain(turn) {
    /** @type {Explanation[]} */
    const [{ steps }] = await get(path`/why/${turn.id}`);
    const notes = steps.flatMap((step) => (step.step === "note" ? [step.text] : []));
    const errors = steps.flatMap((step) => (step.step === "model_failed" ? [step.error] : []));
    turn.notes = notes.length ? notes : errors.slice(-1);
    this.changed();
  }

  /** @param {Message} message */
  #merge(message) {
    if (message.kind === "reaction") return;
    // The sender is `operator@AGENT`.
    const turn = this.#turn(message.request_id, message.agent ?? message.sender.id.split("@")[1] ?? null);
    if (message.kind === "message") turn.text = message.text;
    // The line may be ahead of this page, so what it brought stays.
    const ended = message.parts.filter((part) => part.fate === "sent" || LOST.includes(part.fate));
    const isEnded = (/** @type {Part} */ part) =>
      ended.some((it) =>
        it.message_id && part.message_id ? it.message_id === part.message_id : it.text === part.text,
      );
    turn.parts = [...ended, ...turn.parts.filter((part) => part.message_id && !isEnded(part))];
    if (message.outcome !== "pending") settle(turn, message);
  }

  /** @param {Update} update */
  #receive(update) {
    if (update.type === "opened") {
      this.error = null;
    } else if (update.type === "settled") {
      settle(this.#turn(update.request_id, null), update);
    } else if (update.type === "preview") {
      const turn = this.#turn(update.request_id, update.agent);
      turn.preview = turn.outcome === "pending" ? update.text : "";
      turn.unfinished = update.text || turn.unfinished;
    } else {
      const { message_id, text, question, is_literal, files } = update;
      const turn = this.#turn(update.request_id ?? message_id, update.agent ?? status.agent(undefined)?.id ?? null);
      turn.parts = [
        ...turn.parts.filter((part) => part.message_id !== message_id),
        { message_id, text, fate: "sent", question, is_literal, files },
      ];
      turn.preview = "";
      turn.unfinished = "";
      if (update.agent) this.unread.add(update.agent);
    }
    if (update.type !== "preview") this.revision++;
    this.changed();
    if (update.type === "settled") this.#restIfIdle();
  }

  /** @param {unknown} error */
  #lose(error) {
    this.error = error;
    this.changed();
  }

  /** A browser has six connections to a host, and a hidden tab shows nothing, so one that awaits no answer lets go. */
  #restIfIdle = () => {
    const isAwaiting = [...this.#turns.values()].some((turn) => turn.outcome === "pending" && turn.text !== null);
    if (!document.hidden) this.#line.open();
    else if (!isAwaiting) this.#line.close();
    this.changed();
  };

  /** @param {string} id @param {string | null} agent */
  #turn(id, agent) {
    const turn = this.#turns.get(id) ?? {
      id,
      agent,
      text: null,
      parts: [],
      preview: "",
      unfinished: "",
      outcome: "pending",
      notes: null,
    };
    turn.agent ??= agent;
    this.#turns.set(id, turn);
    if (this.#turns.size > MAX_TURNS) this.#turns.delete([...this.#turns.keys()].sort()[0]);
    return turn;
  }
}

/** @param {Turn} turn @param {import("./types.js").Verdict} verdict */
function settle(turn, { outcome, reason }) {
  Object.assign(turn, { outcome, reason, preview: "" });
}

/**
 * Returns the id of the last turn that `agent` has had here, if it has had one.
 * @param {string} agent @returns {Promise<string | undefined>}
 */
async function lastRequest(agent) {
  try {
    return (await get(path`/sessions/${`${agent}:${ACCOUNT}:private:operator`}`)).entries.at(-1)?.request_id;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

export const conversation = new Conversation();
