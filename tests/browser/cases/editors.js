import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { API_KEY, press, sees, stage } from "../support/stage.js";

test("a wrong config is marked on its line and never saved, and no secret reaches the browser", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/log" });
  const answers = [];
  page.on("requestfinished", (request) => answers.push(request.response().then((response) => response.text())));
  const onDisk = () => readFileSync(gateway.configFile, "utf8");
  const before = onDisk();
  await press(page, "Config");
  const [area, save] = [page.getByLabel("claw.yaml"), page.getByRole("button", { name: "Save" })];
  await sees(page, "No changes");
  const shown = await area.inputValue();
  assert.match(shown, /<hidden:\d+>/);

  await area.fill(shown.replace("sandbox", "sandbux"));
  await sees(page.locator(".problems"), "did you mean `sandbox`?");
  assert.match(await page.locator(".lines > :nth-child(4)").getAttribute("data-problem"), /sandbux/);
  assert(await save.isDisabled());

  // Someone who saves before the check has come back is refused by the gateway.
  const refusal = page.waitForResponse((response) => response.request().method() === "PUT");
  await area.evaluate((input) => {
    input.value = input.value.replace("sandbux", "sandbax");
    input.dispatchEvent(new Event("input"));
    input.closest(".editor").querySelector(".primary").click();
  });
  assert.equal((await refusal).status(), 422);
  await sees(page.locator(".problems"), "sandbax");
  assert.equal(onDisk(), before);

  await area.fill(`${shown}# Edited.\n`);
  await save.click();
  await sees(page, "No changes");
  assert.equal(onDisk(), `${before}# Edited.\n`);
  page.removeAllListeners("requestfinished");
  const received = (await Promise.all(answers)).join();
  assert(received.includes("<hidden:") && !received.includes(API_KEY) && !received.includes(gateway.token));
});

test("an edit is lost neither by leaving nor to another writer, and can then be searched", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/memory/HISTORY.md" });
  const [area, file] = [page.getByLabel("HISTORY.md"), join(gateway.home, "workspaces/main/memory/HISTORY.md")];
  await area.fill("Mei likes tea.");
  await press(page, "Overview");
  await press(page.getByRole("dialog"), "Cancel");
  assert.match(page.url(), /HISTORY\.md$/);
  await area.press("ControlOrMeta+s");
  await sees(page, "No changes");
  assert.equal(readFileSync(file, "utf8"), "Mei likes tea.");

  writeFileSync(file, "Someone else wrote this.");
  await area.fill("Mei likes oolong.");
  await press(page, /^Save$/);
  await sees(page, "The file has changed");
  assert.equal(readFileSync(file, "utf8"), "Someone else wrote this.");
  await press(page, "Save mine over it");
  await sees(page, "No changes");

  await press(page, "Search");
  await page.getByRole("searchbox").fill("oolong");
  await sees(page.locator(".hits"), "Mei likes oolong.");
});
