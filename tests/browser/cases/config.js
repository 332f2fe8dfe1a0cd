import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import WebSocket from "ws";

import { API_KEY, editorOf, port, press, restart, sees, stage } from "../support/stage.js";

/** Opens the editor. `save` fills it in and presses Save. */
async function editing(t, options) {
  const it = await stage(t, { hash: "#/config", ...options });
  const area = editorOf(it.page, "claw.yaml");
  await sees(it.page, "No changes");
  async function save(text) {
    await area.fill(text);
    await press(it.page, /^Save$/);
  }
  return {
    ...it,
    area,
    save,
    shown: await area.inputValue(),
    onDisk: () => readFileSync(it.gateway.configFile, "utf8"),
  };
}

test("keys stay with their providers through typing during a save and older text, and a stale mark is refused", async (t) => {
  const { page, area, save, shown, onDisk } = await editing(t);
  const original = onDisk();
  const above = (text) =>
    text.replace("providers: { ", 'providers: { a: { base_url: "http://127.0.0.1:1/v1", api_key: test-a }, ');
  const typeMeanwhile = async (route) => {
    if (route.request().method() === "PUT") await area.fill(`${above(shown)}# Typed meanwhile.\n`);
    await route.continue();
  };
  await page.route("**/api/config", typeMeanwhile, { times: 1 });
  await save(above(shown));
  await sees(page, "Saved.");
  await press(page, /^Save$/);
  await sees(page, "No changes");
  assert.equal(onDisk(), `${above(original)}# Typed meanwhile.\n`);

  await save(shown);
  await sees(page, "No changes");
  assert.equal(onDisk(), original);

  await save(shown.replace(/<hidden:\d+>/, "test-another"));
  await sees(page, "No changes");
  await area.fill(shown);
  await sees(page.locator(".problems"), "this mark stands for nothing");
  assert(!onDisk().includes(API_KEY));
});

test("a port that is taken is refused on its line, and a new address says that it needs a restart", async (t) => {
  const { page, save, shown, onDisk } = await editing(t);
  const taken = await port({ held: true });
  t.after(taken.free);
  const original = onDisk();
  await save(shown.replace("127.0.0.1:0", `127.0.0.1:${taken.number}`));
  await sees(page.locator(".problems li").filter({ hasText: "Line 1" }), "cannot listen");
  await save(`${shown.trimEnd()}\nchannels:\n  onebot:\n    listen: 127.0.0.1:${taken.number}\n`);
  await sees(page.locator(".problems li").filter({ hasText: "Line 7" }), "onebot:default");
  assert.equal(onDisk(), original);

  await save(shown.replace("127.0.0.1:0", `127.0.0.1:${(await port()).number}`));
  await sees(page.locator(".notice").filter({ hasText: "Restart the gateway" }), "gateway.listen");
});

test("the operator is asked before a first entry in agents.list takes the place of main", async (t) => {
  const { page, save, shown, onDisk } = await editing(t);
  await save(shown.replace("agents: {", 'agents: {"list": [{"id": "coder"}], '));
  await sees(page.getByRole("dialog"), "stop answering: main");
  await press(page.getByRole("dialog"), "Cancel");
  assert.doesNotMatch(onDisk(), /coder/);
  await save(shown.replace("agents: {", 'agents: {"list": [{"id": "main"}, {"id": "coder"}], '));
  await sees(page, "No changes");
  assert.match(onDisk(), /coder/);
});

test("an edit is saved after a restart, without a login or a conflict", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/log" });
  await restart(gateway);
  await page.goto(`${gateway.url}/#/config`);
  await sees(page, "No changes");
  const area = editorOf(page, "claw.yaml");
  const original = readFileSync(gateway.configFile, "utf8");
  await area.fill(`${await area.inputValue()}# Edited.\n`);
  await restart(gateway, () => sees(page, "may be out of date"));
  await press(page, /^Save$/);
  await sees(page, "No changes");
  assert.equal(readFileSync(gateway.configFile, "utf8"), `${original}# Edited.\n`);
});

test("a key in a URL is hidden, and a full-width colon is named on its own line", async (t) => {
  const { page, gateway, area } = await editing(t);
  const text = readFileSync(gateway.configFile, "utf8").replace("/v1", "/v1?key=test-in-url");
  writeFileSync(gateway.configFile, text);
  await page.reload();
  await sees(page, "No changes");
  assert.match(await area.inputValue(), /\/v1\?key=<hidden:\d+>"/);

  await area.fill("gateway:\n  language：zh\n\n  log_level: info\n");
  await sees(page.locator(".problems li").filter({ hasText: "Line 2" }), "full-width colon");
});

test("a QQ client that dials with a wrong token shows as refused", async (t) => {
  const { number } = await port();
  const more = `channels: { onebot: { listen: "127.0.0.1:${number}", path: /ws, access_token: test-right } }`;
  const { page } = await stage(t, { more });
  await sees(page, "waiting for the OneBot implementation");
  const headers = { authorization: "Bearer test-wrong", "x-self-id": "10001" };
  new WebSocket(`ws://127.0.0.1:${number}/ws`, { headers }).on("error", () => {});
  await sees(page, /^Refused$/);
  await sees(page, "change the token");
});
