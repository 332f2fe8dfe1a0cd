// The shapes of docs/reference/api.md. Only the type checker reads this file.

/**
 * @typedef {{id: string, state: string, detail?: string | null, is_refused: boolean,
 *   address: string | null, admins: string[] | null}} Account
 * @typedef {{id: string, name: string | null, is_default: boolean, model: string | null, is_starter: boolean,
 *   timezone: string, tokens_today: number, tokens_per_day: number | null}} Agent
 * @typedef {{at: string, outcomes: Record<string, number>, tokens: number, median_ms: number | null,
 *   p95_ms: number | null}} Hour
 * @typedef {{version: string, status: string, pending: number, store_error: string | null,
 *   reload_error: string | null, memory_errors: Record<string, string>, problems: string[],
 *   nodes?: {name: string, is_this: boolean, is_stopping: boolean, version: string, accounts: string[]}[],
 *   mcp_servers: Record<string, {state: string, reason?: string}>, accounts: Account[], agents: Agent[],
 *   models: Record<string, {state: string, error: string | null}>, waiting_for_model: number,
 *   waiting: {questions: number, pairings: number, drafts: number, paused_chats: number}, hours: Hour[]}} Overview
 */

/**
 * @typedef {{outcome: string, reason?: string | null}} Verdict
 * @typedef {Verdict & {request_id: string, kind: string, message_id: string, account: string, chat: string,
 *   sender: {id: string, name?: string}, text: string, sent_at: string, received_at: string, agent: string | null,
 *   session: string | null, unknown?: string}} Heard
 * @typedef {{emoji: string, value: string}} Choice
 * @typedef {{message_id: string | null, text: string, fate: string, choices?: Choice[] | null,
 *   is_literal: boolean, question?: string | null, files?: SentFile[]}} Part
 * @typedef {{file_id: string, name: string, kind: string}} SentFile
 * @typedef {Heard & {ms: number, can_resend: boolean, parts: Part[]}} Message
 * @typedef {{messages: Message[], next: string | null}} MessagePage
 * @typedef {Heard & {steps: Step[], related?: Explanation[]}} Explanation
 */

/**
 * @typedef {{at: string, node?: string} & (
 *   | {step: "received" | "redelivered" | "started"}
 *   | {step: "routed", agent: string, rule: string}
 *   | {step: "anchored", level: string, message_id: string, reason: string}
 *   | {step: "previewed", message_id: string}
 *   | {step: "running", name: string}
 *   | {step: "resumed", crashes: number}
 *   | {step: "suspended", reason: string}
 *   | {step: "retried"}
 *   | {step: "model", model: string, ms: number, input_tokens: number | null, cached_tokens: number | null,
 *       output_tokens: number | null}
 *   | {step: "model_failed", model: string, ms: number, error: string}
 *   | {step: "tool", name: string, arguments: string, ms: number, failed: boolean, result: string}
 *   | {step: "hook", name: string, event: string, action: string, detail: string}
 *   | {step: "note", text: string}
 *   | {step: "unknown", name: string, detail: string}
 *   | {step: "part", number: number, of: number, text: string, fate: string, message_id?: string | null,
 *       reason?: string, name?: string}
 * )} Step
 */

/**
 * @typedef {{id: string, request_id: string, code: string, agent: string, address: string, text: string,
 *   is_approval: boolean, is_poll: boolean, choices: Choice[], asked_at: string, deadline: string | null}} Question
 * @typedef {{account: string, user: string, name: string | null, code: string, asked_at: string}} Pairing
 * @typedef {{position: number, request_id: string | null, role: string, text: string,
 *   calls?: {name: string, arguments: unknown}[]}} Entry
 * @typedef {{id: string, text: string, score: number, number: number | null, conversation?: string,
 *   speaker?: string, time?: string}} Hit
 * @typedef {{at: string, outcome: string, count: number, calls: number, tokens: number, request: string | null,
 *   detail: string}} Beat
 * @typedef {{agent: string, windows: string[], timezone: string, beats: Beat[], status: {
 *   activity: {state: string, until?: string | null, reason?: string}, lived_s: number, calls_today: number,
 *   calls_left: number, waiting_until: string | null, entities: number, summary: string}}} World
 * @typedef {{id: string, agent: string, prompt: string, next: string, expr: string | null, every_s: number | null, timezone: string,
 *   address: string, is_text: boolean}} Job
 * @typedef {{id: string, address: string, agent: string | null, sender: {id: string, name?: string}, asked: string,
 *   text: string, files: string[], expires_at: string}} Draft
 * @typedef {{address: string, by: string, since: string}} Pause
 * @typedef {{day: string, agent: string, model: string, input: number, cached: number, output: number, cost: number}} Usage
 * @typedef {{at: string, model: string, is_changed: boolean, system: string, tools: {name: string}[], messages: {
 *   role: string, text: string, calls: {name: string, arguments: unknown}[], pictures: string[]}[]}} Request
 * @typedef {{input: number, output: number, cost: number | null}} Tokens
 * @typedef {Tokens & {model: string, ending: string, text: string, calls: string[], error: string | null}} Side
 * @typedef {{before: Side, after: Side, is_changed: boolean, notes: string[]}} Comparison
 * @typedef {{number: number, level: string, text: string}} LogLine
 * @typedef {{at: string, action: string, target: string, by: string}} Change
 * @typedef {{line: number | null, message: string}} Problem
 */

/**
 * @typedef {{name: string, base_url: string | null, needs_key: boolean, has_key: boolean, model: string | null}} Provider
 * @typedef {{key: string, description: string, is_secret: boolean, is_made_up: boolean}} SetupQuestion
 * @typedef {{name: string, title: string, has_login: boolean, first_steps: string[], questions: SetupQuestion[],
 *   later_steps: string[]}} Platform
 * @typedef {{variables: Record<string, string>, owner: string | null}} Credentials
 * @typedef {{providers: Provider[], platforms: Platform[], personas: {name: string, hint: string, text: string}[],
 *   recommended: Record<"channel" | "gateway", Record<string, unknown>>}} SetupChoices
 * @typedef {{code: string, expires_at: string, sent_by: {id: string, name?: string} | null}} AdminCode
 */

/**
 * @typedef {{type: "opened", terminal: number}
 *   | {type: "message", message_id: string, request_id: string | null, text: string, agent: string | null,
 *       is_literal: boolean, choices?: Choice[], question?: string | null, files?: SentFile[]}
 *   | {type: "preview", request_id: string, agent: string | null, text: string}
 *   | {type: "settled", request_id: string, outcome: string, reason: string | null}} Update
 */

export {};
