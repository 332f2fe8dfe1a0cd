import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

test("a stranger is paired, asked a question that the operator answers, and revoked", async (t) => {
  const ask = { tool: "ask", arguments: { question: "Deploy now?", options: { "✅": "ship_it", "❌": "hold_it" } } };
  const script = (text) =>
    text.includes('chose "hold_it"') ? ["Holding."] : text.includes("Please deploy") ? [ask] : ["NO_REPLY"];
  const { page, qq } = await stage(t, { hash: "#/inbox", onebot: { dm_policy: "pairing" }, script });
  await qq.say("Hello");
  await press(page, "Approve");
  await sees(page, "Nobody waits to be paired");

  await qq.say("Please deploy");
  await sees(page, "Open until");
  const sent = once(qq, "sent");
  await press(page, "hold_it");
  assert.deepEqual(await sent, ["Holding."]);
  await sees(page, "Nothing waits for an answer");

  await press(page, "Revoke");
  await press(page.getByRole("dialog"), "Revoke");
  await page.getByRole("heading", { name: "Paired" }).waitFor({ state: "detached" });
});

test("someone with a platform lands on Overview, which counts what happens", async (t) => {
  const { page, qq } = await stage(t, { onebot: {}, agents: { defaults: { budget: { tokens_per_day: 5000 } } } });
  await sees(page.getByRole("listitem").filter({ hasText: "onebot:default" }), /^Connected/);
  await qq.say("Hello");
  await page.getByRole("group", { name: "Outcomes by hour" }).getByRole("img", { name: "Replied 1" }).waitFor();
  await page.getByRole("progressbar", { name: /^1\.2k of 5k tokens today/i }).waitFor();
});

test("a world is paused and resumed, and a job is removed", async (t) => {
  const world = { enabled: true, windows: ["00:00-24:00"] };
  const { page, gateway } = await stage(t, { hash: "#/world", agents: { defaults: { world } } });
  await press(page, "Pause");
  await sees(page, "Paused");
  await press(page, "Run now");
  await sees(page, "Running");

  gateway.claw("cron", "add", "--to", "terminal:default:private:operator", "--in", "2d", "Water the plants");
  await press(page, "Remove");
  await press(page.getByRole("dialog"), "Remove");
  await sees(page, "No jobs");
  assert.deepEqual(JSON.parse(gateway.claw("cron", "list", "--json")), []);

  await press(page, /^Log$/);
  await sees(page.locator(".log"), "remove_job");
});
