import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { press, restart, say, sees, stage } from "../support/stage.js";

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
  await press(page, /Approve$/);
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

test("a lost gateway is reported, and the chat goes on when it is back, with what was typed and without a new login", async (t) => {
  const { page, gateway } = await stage(t);
  await say(page, "Before");
  await replied(page).waitFor();
  await page.locator(".composer textarea").fill("After");
  await restart(gateway, async () => {
    await sees(page, "Connecting again");
    await sees(page, "may be out of date");
  });
  await page.locator(".composer .primary").click();
  await replied(page).nth(1).waitFor();
});

test("the starter model is called what it is", async (t) => {
  const { page } = await stage(t, {
    agents: { defaults: { model: "local/starter" } },
  });
  for (const name of ["Chat", "Overview"]) {
    await press(page.getByRole("navigation"), name);
    await page.getByRole("heading", { name, exact: true }).waitFor();
    for (const text of ["a weak stand-in, without tools", "download", "Set up a model"])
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
  await sees(page.locator('[data-outcome="cancelled"] .answer'), "This answer begins");
  await page.reload();
  await sees(page, "Its turn was stopped");
  assert.deepEqual(await page.locator(".mine").allTextContents(), ["Go on", "/stop"]);
});

test("a typed answer and Stop reach only the agent that they are written to", async (t) => {
  const ask = { tool: "ask", arguments: { question: "Ship it?", options: { "✅": "yes", "❌": "no" } } };
  const script = (text) => {
    if (text.includes("[decision]")) return ["Shipping."];
    if (text.endsWith("Think long")) return ["A long thought begins here, and goes on.\n\n", new Promise(() => {})];
    return text.endsWith("Ask me") ? [ask] : text.includes("Posted as") ? ["NO_REPLY"] : ["Yes to what?"];
  };
  const { page } = await stage(t, { script, agents: { list: [{ id: "lead" }, { id: "backend" }] } });
  async function turnTo(agent) {
    await page.getByLabel("Agent").selectOption(agent);
    await page.waitForFunction((id) => document.querySelector("option[selected]").value === id, agent);
  }
  await say(page, "Ask me");
  await sees(page, "Open until");
  await say(page, "Think long");
  await sees(page.locator(".preview"), "A long thought");
  await turnTo("backend");
  await say(page, "yes");
  await sees(page, "Yes to what?");
  await say(page, "/stop");
  await replied(page).nth(1).waitFor();

  await turnTo("lead");
  await sees(page, "Open until");
  await press(page, "Stop");
  await sees(page, /^Stopped\.$/);
  await say(page, "yes");
  await sees(page, "Shipping.");
});

test("a typed 1 approves the only approval", async (t) => {
  const script = (text) =>
    text.includes("[decision]") ? ["It has run."] : [{ tool: "execute", arguments: { command: "true" } }];
  const { page } = await stage(t, { script });
  await say(page, "Run it");
  await sees(page, "Open until");
  await say(page, "1");
  await sees(page, "It has run.");
});

test("a message whose response was lost runs once when it is sent again", async (t) => {
  let calls = 0;
  const { page } = await stage(t, { script: () => [`Answer ${++calls}.`] });
  await page.route("**/api/console/*/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await page.evaluate(() => addEventListener("unhandledrejection", (event) => event.preventDefault()));
  await page.locator(".composer textarea").fill("Pay the bill");
  await page.locator(".composer .primary").click();
  await sees(page.locator(".toast.bad"), "does not answer");
  await page.locator(".composer .primary").click();
  await page.waitForFunction(() => document.querySelector(".composer textarea").value === "");
  await say(page, "Thanks");
  await replied(page).nth(1).waitFor();
  assert.deepEqual(await page.locator(".mine").allTextContents(), ["Pay the bill", "Thanks"]);
  assert.equal(calls, 2);
});

test("after an interim message the turn still shows as working", async (t) => {
  const script = (text) =>
    text.endsWith("Go") ? [{ tool: "message", arguments: { text: "On it." } }] : [new Promise(() => {})];
  const { page } = await stage(t, { script });
  await say(page, "Go");
  await sees(page, "On it.");
  await sees(page, "Working on it");
  await press(page, "Stop");
  await sees(page, "Its turn was stopped");
});

test("files go to the agent, and come back to be seen and saved", async (t) => {
  const png = readFileSync(new URL("../../../crates/claw-gateway/src/doctor/square.png", import.meta.url));
  const script = (text) => {
    const picture = /received\/[^\s\]"',]+\.png/.exec(text);
    if (!picture || !text.includes("the secret word is oolong")) return ["NO_REPLY"];
    return [{ tool: "message", arguments: { text: "Here it is.", files: [picture[0]] } }];
  };
  const { page } = await stage(t, { script });
  await page.locator("input[type=file]").setInputFiles([
    { name: "笔记.txt", mimeType: "text/plain", buffer: Buffer.from("the secret word is oolong") },
    { name: "square.png", mimeType: "image/png", buffer: png },
    { name: "wrong.txt", mimeType: "text/plain", buffer: Buffer.from("x") },
  ]);
  await press(page, "Remove wrong.txt");
  await page.locator(".composer .primary").click();
  for (const isReloaded of [false, true]) {
    if (isReloaded) await page.reload();
    await page.waitForFunction(() => document.querySelector(".attachment img")?.naturalWidth > 0);
  }
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, /^Download .*square\.png/)]);
  assert.deepEqual(readFileSync(await download.path()), png);
  assert.doesNotMatch(await page.locator(".mine").textContent(), /wrong/);
});

test("its history is there after more than 5,000 other events", async (t) => {
  const { page, qq, gateway } = await stage(t, { hash: "#/chat", onebot: { context_messages: 0 } });
  for (const text of ["First", "Second"]) await say(page, text);
  await replied(page).nth(1).waitFor();
  const headers = { authorization: `Bearer ${gateway.token}` };
  for (let n = 1; n <= 5200; n++) {
    await qq.say(`Line ${n}`, { group: 300001 });
    if (n % 1300) continue;
    const newest = async () =>
      (await (await fetch(`${gateway.url}/api/messages?limit=1`, { headers })).json()).messages[0].text;
    while ((await newest()) !== `Line ${n}`);
  }
  await page.reload();
  await sees(page, "Second");
  assert.deepEqual(await page.locator(".mine").allTextContents(), ["First", "Second"]);
});
