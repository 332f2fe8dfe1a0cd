import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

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

test("a world that is unpaused outside its windows waits for them", async (t) => {
  const hour = String((new Date().getUTCHours() + 12) % 24).padStart(2, "0");
  const world = { enabled: true, windows: [`${hour}:00-${hour}:30`] };
  const { page, gateway } = await stage(t, { hash: "#/world", agents: { defaults: { world, timezone: "UTC" } } });
  await press(page, "Pause");
  await press(page, "Follow the windows again");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  await sees(page, `${hour}:00:00 (UTC)`);
  assert.notEqual(JSON.parse(gateway.claw("world", "status", "--json")).activity.state, "running");
});

test("a job's time names its zone, and so does the page", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/world", context: { timezoneId: "Europe/Berlin" } });
  const to = "terminal:default:private:operator";
  gateway.claw("cron", "add", "--to", to, "--at", "2999-01-04T08:30", "--timezone", "Asia/Shanghai", "Say morning");
  await sees(page, "08:30:00 (Asia/Shanghai)");
  await sees(page, "Times: Europe/Berlin");
});

test("cost is charted by day for each agent and model, and a model's state is shown", async (t) => {
  const more = "models: { fake/scripted: { price: { input: 100, output: 0 } } }";
  const { page, qq } = await stage(t, { hash: "#/usage", onebot: {}, more });
  await sees(page, "No model has been called yet");
  await qq.say("Hello");
  await press(page, "Overview");
  await sees(page.getByRole("listitem").filter({ hasText: "fake/scripted" }), "Answering");
  await press(page, "Usage");
  const chart = page.getByRole("group", { name: "Cost by day" });
  await chart.getByRole("img", { name: "main 0.12" }).waitFor();
  await press(page, "By model");
  await chart.getByRole("img", { name: "fake/scripted 0.12" }).waitFor();
  await sees(page.getByRole("row").filter({ hasText: "Total" }), "1,200");
});

test("the chats of a memory come in pages, and can be found", async (t) => {
  const { page, qq, gateway } = await stage(t, { hash: "#/log", onebot: { limits: { sends_per_second: 0 } } });
  for (let n = 0; n < 205; n++) await qq.say("Some talk about tea", { user: 300000 + n });
  const scopes = async (query) => (await page.request.get(`${gateway.url}/api/agents/main/scopes?${query}`)).json();
  while ((await scopes("after=onebot:default:private:300199")).scopes.length < 5);
  assert.equal((await scopes("")).next, "onebot:default:private:300199");
  await press(page, "Memory");
  await page.getByLabel("Find a chat").fill("300204");
  await page.getByRole("option", { name: "private:300204" }).waitFor({ state: "attached" });
});

test("a job is made, refused while its schedule is wrong, and edited", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/world", onebot: {} });
  const dialog = page.getByRole("dialog");
  const stored = () => JSON.parse(gateway.claw("cron", "list", "--json"));
  await press(page, "New job");
  await dialog.getByLabel("Chat", { exact: true }).fill("onebot:default:group:300001");
  await dialog.getByLabel("What the agent is told").fill("Say morning");
  await dialog.getByLabel("Schedule").selectOption("expr");
  await dialog.getByLabel("Cron fields").fill("61 8 * * *");
  await press(dialog, "Save");
  await sees(dialog, "It was not saved");
  await dialog.getByLabel("Schedule").selectOption("every_s");
  await press(dialog, "Save");
  await sees(page, "Every 3600 s");
  const [made] = stored();

  await press(page, "Edit");
  await dialog.getByLabel("What the agent is told").fill("Say evening");
  await press(dialog, "Save");
  await sees(page.getByRole("table"), "Say evening");
  assert.deepEqual(stored(), [{ ...made, prompt: "Say evening" }]);

  await press(page, "Edit");
  await dialog.getByLabel("Schedule").selectOption("at");
  await dialog.getByLabel("Time", { exact: true }).fill("2999-01-04T08:30");
  await dialog.getByLabel("Time zone").fill("Asia/Shanghai");
  await press(dialog, "Save");
  await sees(page, "08:30:00 (Asia/Shanghai)");
  assert.deepEqual(
    stored().map(({ id, next }) => [id, next]),
    [[made.id, "2999-01-04T00:30:00Z"]],
  );
});

test("a diary is read by day", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/world", agents: { defaults: { world: { enabled: true } } } });
  await sees(page, "Nothing is written yet");
  const folder = join(gateway.home, "workspaces/main/memory/diary");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "2027-01-03.md"), "## 21:00\nFog all day.\n");
  writeFileSync(join(folder, "2027-01-04.md"), "## 08:00\n<b>Sun</b> at last.\n");
  await page.reload();
  await sees(page, "<b>Sun</b> at last.");
  await page.getByLabel("Day").selectOption("2027-01-03");
  await sees(page, "Fog all day.");
});

test("a memory shows its source, and is corrected and deleted", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {} });
  await qq.say("My cat is called Mochi", { group: 300001, mention: true });
  await sees(page.locator(".message-list"), "Replied");
  await press(page, "Memory");
  await page.getByRole("searchbox").first().fill("cat");
  const hit = page.locator(".hits li").filter({ hasText: "My cat" });
  await sees(hit, "onebot:default:group:300001");
  await hit.getByRole("link", { name: "Timeline" }).waitFor();

  await press(hit, "Correct");
  await page.getByRole("dialog").getByLabel("Text").fill("My cat is called Tofu");
  await press(page.getByRole("dialog"), "Save");
  await sees(hit, "Tofu");
  await page.getByRole("searchbox").first().fill("Mochi");
  await sees(page, "Nothing matches");
  await page.getByRole("searchbox").first().fill("Tofu");
  await press(hit, "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await sees(page, "Nothing matches");
});
