import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

const group = 300001;
const rows = (page) => page.locator(".message-list a");

test("messages arrive live, and a click opens the timeline, which has a link of its own", async (t) => {
  const script = (text) =>
    text.includes("What do you know") ? [{ tool: "recall", arguments: { query: "lunch" } }] : ["Nothing yet."];
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {}, script });
  await sees(page, "No messages yet");
  await qq.say("What do you know?", { group, mention: true });
  await rows(page).filter({ hasText: "Replied" }).click();
  for (const isReloaded of [false, true]) {
    if (isReloaded) await page.reload();
    await sees(page.locator(".why"), "Every part of the reply was sent.");
    const steps = await page.locator(".steps li").evaluateAll((all) => all.map((li) => li.dataset.step));
    assert.deepEqual(
      steps.filter((step) => step !== "anchored"),
      ["received", "routed", "started", "model", "tool", "model", "part"],
    );
    await sees(page.locator(".steps"), "1,200 tokens in");
  }

  await qq.say("Just chatting", { group });
  await rows(page).filter({ hasText: "Just chatting" }).click();
  await sees(page.locator(".why"), "did not address the bot");
  await page.keyboard.press("ArrowDown");
  await sees(page.locator(".why"), "Called recall");
  await page.keyboard.press("Escape");
  await page.locator(".why").waitFor({ state: "detached" });

  await page.getByLabel("Outcome").selectOption("ignored");
  await rows(page).filter({ hasText: "Replied" }).waitFor({ state: "detached" });
  assert.equal(await rows(page).count(), 1);
  await page.getByRole("searchbox").fill("absent");
  await sees(page, "Nothing matches");
  await page.evaluate(() => (location.hash = "#/messages/unknown"));
  await sees(page, "No message has this id");
});

test("older pages stay while new messages come", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {} });
  for (let n = 1; n <= 60; n++) await qq.say(`Line ${n}.`, { group });
  await sees(page, "Line 60.");
  await press(page, "Load older");
  await sees(page, "Line 1.");
  await qq.say("Line 61.", { group });
  await sees(page, "Line 61.");
  assert.deepEqual(
    await page.locator(".words").allTextContents(),
    Array.from({ length: 61 }, (_, n) => `Line ${61 - n}.`),
  );
});

test("a refused reply can be sent again, and that is recorded", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {} });
  qq.refusesOne = true;
  await qq.say("Anyone there?", { group, mention: true });
  await rows(page).filter({ hasText: "send refused" }).click();
  await sees(page.locator(".steps"), "the message was blocked");
  const sent = once(qq, "sent");
  await press(page, "Resend");
  assert.deepEqual(await sent, ["Hello."]);
  await sees(page.locator(".why"), "Every part of the reply was sent.");
  await press(page, /^Log$/);
  await press(page, "Changes");
  await sees(page, "Resent a reply");
});
