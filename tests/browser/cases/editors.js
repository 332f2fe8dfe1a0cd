import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { API_KEY, editorOf, press, sees, stage } from "../support/stage.js";

test("a wrong config is marked on its line and never saved, and no secret reaches the browser", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/log" });
  const answers = [];
  page.on("requestfinished", (request) => answers.push(request.response().then((response) => response.text())));
  const onDisk = () => readFileSync(gateway.configFile, "utf8");
  const before = onDisk();
  await press(page, "Config");
  const [area, save] = [editorOf(page, "claw.yaml"), page.getByRole("button", { name: "Save" })];
  await sees(page, "No changes");
  const shown = await area.inputValue();
  assert.match(shown, /<hidden:\d+>/);

  await area.fill(shown.replace("sandbox", "sandbux"));
  await sees(page.locator(".problems"), "did you mean `sandbox`?");
  assert.match(await page.locator(".cm-line:has(.cm-lintRange-error)").textContent(), /^tools.*sandbux/);
  assert(await save.isDisabled());

  // Someone who saves before the check has come back is refused by the gateway.
  const refusal = page.waitForResponse((response) => response.request().method() === "PUT");
  await page.getByRole("textbox").evaluate(async (node) => {
    const view = (await import("/console/vendor/codemirror.js")).EditorView.findFromDOM(node);
    const from = view.state.doc.toString().indexOf("sandbux");
    view.dispatch({ changes: { from, to: from + 7, insert: "sandbax" } });
    document.querySelector(".editor .primary").click();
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
  const [area, file] = [editorOf(page, "HISTORY.md"), join(gateway.home, "workspaces/main/memory/HISTORY.md")];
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

test("the config is highlighted, and its keys and values are completed from the schema", async (t) => {
  const { page } = await stage(t, { hash: "#/config" });
  const area = editorOf(page, "claw.yaml");
  await sees(page, "No changes");
  const colour = (locator) => locator.evaluate((node) => getComputedStyle(node).color);
  const line = page.locator(".cm-line").first();
  assert.notEqual(await colour(line.getByText("gateway", { exact: true })), await colour(line));

  await area.fill("channels:\n  onebot:\n    ");
  await page.keyboard.type("group_p");
  await sees(page.locator(".cm-completionInfo"), "What wakes the agent in a group.");
  await page.getByRole("option", { name: "group_policy" }).click();
  await page.keyboard.type("op");
  await page.getByRole("option", { name: "open" }).click();
  assert.equal(await area.inputValue(), "channels:\n  onebot:\n    group_policy: open");

  const offered = await page.evaluate(async () => {
    const [{ Shape }, { completions }] = await Promise.all([
      import("/console/lib/schema.js"),
      import("/console/lib/completion.js"),
    ]);
    const root = new Shape(await (await fetch("/api/config/schema")).json());
    const at = (text) =>
      completions(root, text.replace("|", ""), text.indexOf("|"), text.indexOf("|")).map((it) => it.label);
    return [
      at("hooks:\n  - name: a\n    events: [message, |]").includes("before_send"),
      at("agents:\n  list:\n    - id: a\n    - |").includes("id"),
      at("gateway: { language: zh, | }").includes("language"),
      at("tools:\n  exec:\n    sandbox: |\n").join(),
      at("# |").length + at("no_such_key:\n  |").length,
    ];
  });
  assert.deepEqual(offered, [true, true, false, "true,false", 0]);
});
