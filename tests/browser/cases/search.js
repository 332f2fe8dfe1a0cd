import assert from "node:assert/strict";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

test("messages are found by name and word, reply, chat, any case and time, with the lines around them", async (t) => {
  const context = { timezoneId: "Asia/Shanghai" };
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {}, context, script: () => ["Try the oolong."] });
  const group = 300001;
  await qq.say("Before it", { group });
  await qq.say("Lunch at noon", { group, name: "Émile", user: 200007, ageSeconds: 1800 });
  await qq.say("After it", { group });
  await qq.say("Lunch elsewhere", { group: 300002 });
  await qq.say("Which tea?");
  await sees(page, "Try the oolong.");

  const sentAt = await page
    .locator(".message-list li")
    .filter({ hasText: "Émile" })
    .locator("time")
    .getAttribute("datetime");
  assert(Date.now() - Date.parse(sentAt) > 1_700_000, "a late message shows when it was sent");
  const clock = new Date(sentAt).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone: context.timezoneId });
  for (const [query, expected] of [
    ["émile LUNCH", ["Lunch at noon"]],
    ["oolong", ["Which tea?"]],
    ["group:300001", ["After it", "Lunch at noon", "Before it"]],
    [clock, ["Lunch at noon"]],
  ]) {
    await page.getByRole("searchbox").fill(query);
    const shows = (texts) =>
      [...document.querySelectorAll(".words")].map((it) => it.textContent).join() === texts.join();
    await page.waitForFunction(shows, expected);
  }

  await page.locator(".message-list a").click();
  await sees(page.locator(".why"), "Reached the gateway");
  await page.getByText("The lines around it").click();
  await sees(page.locator(".chat-lines"), "After it");
  assert.deepEqual(await page.locator(".chat-lines p").allTextContents(), ["Before it", "Lunch at noon", "After it"]);
});

test("a resend that is refused again has failed", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {} });
  qq.refusesOne = true;
  await qq.say("Anyone there?");
  await page.locator(".message-list a").filter({ hasText: "send refused" }).click();
  qq.refusesOne = true;
  await press(page, "Resend");
  await sees(page.locator(".steps"), "asked to send part");
  await sees(page.locator(".why"), "the platform refused every part.");
  assert.equal(qq.refusesOne, false);
  await press(page, "Resend");
  await sees(page.locator(".why"), "Every part of the reply was sent.");
});
