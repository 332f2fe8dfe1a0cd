import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

test("a failed turn is run again, shows its requests, and is replayed beside its answer", async (t) => {
  let answer;
  const script = () => (answer ? [answer] : assert.fail("not today"));
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {}, script });
  await qq.say("Which <b>tea</b>?");
  await page.locator(".message-list a").filter({ hasText: "Failed" }).click();
  answer = "Oolong.";
  const sent = once(qq, "sent");
  await press(page, "Run it again");
  assert.deepEqual(await sent, ["Oolong."]);
  await sees(page.locator(".why"), "Every part of the reply was sent.");

  await page.getByText("What the model was given").click();
  await sees(page.locator(".inspected"), "System prompt");
  await sees(page.locator(".inspected"), "Which <b>tea</b>?");

  answer = "Pu-erh.";
  qq.on("sent", () => assert.fail("a replay sends nothing"));
  await page.getByText("Replay on a model").click();
  await page.getByLabel("Model", { exact: true }).fill("fake/other");
  await press(page, "Estimate");
  await sees(page, "About 1,200 tokens in");
  await press(page, "Replay now");
  await sees(page, "The answer differs");
  assert.deepEqual(await page.locator(".sides p.text").allTextContents(), ["Oolong.", "Pu-erh."]);
});
