import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { press, say, sees, stage } from "../support/stage.js";

const replied = (page) => page.locator('.turn[data-outcome="replied"]');

test("an answer is shown while it is written, ends as Markdown, and is there after a reload", async (t) => {
  let finish;
  const held = new Promise((resolve) => (finish = resolve));
  const script = () => [
    "This is the **first** half of a fairly long answer.\n\n",
    held,
    "| a | b |\n|---|---|\n| 1 | 2 |\n\n```\nlet x;\n```",
  ];
  const { page } = await stage(t, { script });
  await say(page, "Go on");
  await sees(page.locator(".preview strong"), "first");
  finish();
  for (const isReloaded of [false, true]) {
    if (isReloaded) await page.reload();
    await replied(page).waitFor();
    assert.deepEqual(await page.locator(".answer td").allTextContents(), ["1", "2"]);
    assert.equal(await page.locator(".answer pre").textContent(), "let x;");
    assert.deepEqual([await page.locator(".answer").count(), await page.locator(".preview").count()], [1, 0]);
  }
});

test("each agent has its own chat, and an answer arrives while another page is open", async (t) => {
  let finish;
  const held = new Promise((resolve) => (finish = resolve));
  const { page } = await stage(t, {
    script: () => [held, "Done."],
    agents: { list: [{ id: "lead" }, { id: "backend" }] },
  });
  await page.getByLabel("Agent").selectOption("backend");
  await page.waitForFunction(() => document.querySelector("option[selected]").value === "backend");
  await say(page, "Take your time");
  await press(page, "Messages");
  finish();
  await sees(page.locator(".message-list"), "Replied");
  await sees(page, "backend: Done.");
  await press(page, "Chat 1");
  await sees(page, "Say hello");
});

test("a command runs only once it is approved", async (t) => {
  const script = (text) =>
    text.includes("[decision]") ? ["It has run."] : [{ tool: "execute", arguments: { command: "touch **made**" } }];
  const { page, gateway } = await stage(t, { script });
  const made = join(gateway.home, "workspaces/main/files/**made**");
  await say(page, "Make a file");
  await sees(page.locator(".answer.card"), "touch **made**");
  await page.reload();
  assert(!existsSync(made));
  await press(page, "Approve");
  await sees(page, "It has run.");
  await sees(page, "No longer open");
  assert(existsSync(made));
});

test("a failure is explained, with its cause and a link to its timeline", async (t) => {
  const { page } = await stage(t, {
    script: () => assert.fail("no such model here"),
  });
  await say(page, "Hello");
  await sees(page.locator(".notice.bad"), "No model gave a usable answer");
  await sees(page.locator(".notice.bad"), "no such model here");
  await press(page, "Timeline");
  await sees(page.locator(".why"), "fake/scripted failed");
});

test("a lost gateway is reported, and the chat goes on when it is back", async (t) => {
  const { page, gateway } = await stage(t);
  const same = `listen: "${new URL(gateway.url).host}", token: ${gateway.token}`;
  await say(page, "Before");
  await replied(page).waitFor();
  await gateway.kill();
  await sees(page, "Connecting again");
  await sees(page, "may be out of date");
  writeFileSync(gateway.configFile, readFileSync(gateway.configFile, "utf8").replace(/listen: "[^"]+"/, same));
  await gateway.start();
  await say(page, "After");
  await replied(page).nth(1).waitFor();
});

test("the starter model is called what it is", async (t) => {
  const { page } = await stage(t, {
    agents: { defaults: { model: "local/starter" } },
  });
  for (const name of ["Chat", "Overview"]) {
    await press(page.getByRole("navigation"), name);
    await page.getByRole("heading", { name, exact: true }).waitFor();
    for (const text of ["a weak stand-in, without tools", "download", "DEEPSEEK_API_KEY", "claw init"])
      await sees(page.locator(".notice"), text);
  }
});

test("HTML in a message, a name or an answer stays text on every page", async (t) => {
  const html = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b id="planted">bold</b>';
  const links =
    "[bad](javascript:window.ran=1) [data](data:text/html,x) ![picture](http://127.0.0.1:1/a.png) [good](https://example.com/)";
  const { page, qq } = await stage(t, {
    hash: "#/chat",
    onebot: {},
    script: () => [`${html}\n\nInline ${html} ${links}`],
  });
  async function isText(scope) {
    await sees(page.locator(scope), html);
    assert.equal(await page.locator("main :is(img, script, #planted)").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);
  }
  await say(page, html);
  await replied(page).waitFor();
  await isText(".answer");
  const anchors = await page.locator(".answer a").evaluateAll((all) => all.map((a) => `${a.href} ${a.rel}`));
  assert.deepEqual(anchors, [
    "http://127.0.0.1:1/a.png noopener noreferrer",
    "https://example.com/ noopener noreferrer",
  ]);

  await press(page, "Timeline");
  await isText(".steps");
  await qq.say(html, { name: html });
  await isText(".who");
  await press(page.locator(".why"), /^main:console/);
  await isText(".entry");
});

test("a turn can be stopped, and commands are kept in the history", async (t) => {
  const { page } = await stage(t, {
    script: () => ["This answer begins, and will never come to its end.\n\n", new Promise(() => {})],
  });
  await say(page, "Go on");
  await sees(page.locator(".preview"), "This answer begins");
  await press(page, "Stop");
  await sees(page, "Its turn was stopped");
  await replied(page).waitFor();
  await page.reload();
  await sees(page, "Its turn was stopped");
  assert.deepEqual(await page.locator(".mine").allTextContents(), ["Go on", "/stop"]);
});
