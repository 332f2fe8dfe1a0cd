import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

const open = (page) => page.locator(".question:not(.settled)");

/** Clicks the first Approve, and clicks the same place again once that card is settled. */
async function approveTwice(page) {
  await open(page).nth(1).waitFor();
  const box = await page
    .getByRole("button", { name: /Approve$/ })
    .first()
    .boundingBox();
  const click = () => page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  await click();
  await page.locator(".settled").waitFor();
  await click();
  await page.reload();
  await open(page).waitFor();
  assert.equal(await open(page).count(), 1);
}

test("a stranger is paired, asked a question that the operator answers, revoked and unblocked", async (t) => {
  const ask = { tool: "ask", arguments: { question: "Deploy now?", options: { "✅": "ship_it", "❌": "hold_it" } } };
  const script = (text) =>
    text.includes('chose "hold_it"') ? ["Holding."] : text.includes("Please deploy") ? [ask] : ["NO_REPLY"];
  const { page, qq } = await stage(t, { hash: "#/inbox", onebot: { dm_policy: "pairing" }, script });
  await qq.say("Hello");
  await press(page, "Approve");
  await sees(page, "Nothing waits for you");

  await qq.say("Please deploy");
  await sees(page, "Open until");
  const sent = once(qq, "sent");
  await press(page, "hold_it");
  assert.deepEqual(await sent, ["Holding."]);
  await sees(page, "Nothing waits for you");

  await press(page, "People");
  await press(page, "Revoke");
  await press(page.getByRole("dialog"), "Revoke");
  await sees(page, "Nobody is paired");
  await qq.say("Let me back in");
  await press(page, "Messages");
  await sees(page.locator(".message-list li").first(), /^blocked|Ignoredblocked/);
  await page.goBack();
  await press(page, "Unblock");
  await press(page.getByRole("dialog"), "Unblock");
  await sees(page, "may ask again");
  await qq.say("Please");
  await press(page, "Waiting");
  await press(page, "Reject");
  await press(page, "People");
  await page.getByRole("heading", { name: "Blocked" }).waitFor();
});

test("two clicks on Approve run one command", async (t) => {
  const script = (text) =>
    text.includes("[decision]")
      ? ["Done."]
      : [{ tool: "execute", arguments: { command: `touch ${text.split(/\s/).at(-1)}` } }];
  const { page, qq, gateway } = await stage(t, { hash: "#/inbox", onebot: { admins: [200001, 200002] }, script });
  await qq.say("make one");
  await qq.say("make two", { user: 200002 });
  await open(page).nth(1).waitFor();
  const done = once(qq, "sent");
  await approveTwice(page);
  await done;
  assert.equal(
    readdirSync(join(gateway.home, "workspaces/main/files")).filter((name) => /^(one|two)$/.test(name)).length,
    1,
  );
});

test("two clicks on Approve pair one stranger", async (t) => {
  const { page, qq, gateway } = await stage(t, { hash: "#/inbox", onebot: { dm_policy: "pairing" } });
  for (const user of [200001, 200002]) await qq.say("Hello", { user });
  await approveTwice(page);
  assert.match(gateway.claw("pair"), /paired: 1/);
});

test("a draft is edited and sent, and another is dropped", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/inbox", onebot: { review: true }, script: () => ["We refund 900."] });
  const posts = [];
  qq.on("sent", (text) => posts.push(text));
  await qq.say("What do I get back?");
  await sees(page, "What do I get back?");
  await press(page, "Drop");
  await sees(page, "Nothing waits for you");

  await qq.say("Hello?");
  await open(page).getByLabel("The reply").fill("We refund 90.");
  await press(page, "Overview");
  await press(page.getByRole("dialog"), "Cancel");
  const sent = once(qq, "sent");
  await press(open(page), "Send");
  await sent;
  assert.deepEqual(posts, ["We refund 90."]);
});

test("a chat is taken over, written to and handed back", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/messages", onebot: {} });
  await qq.say("I want a person");
  await page.locator(".message-list a").filter({ hasText: "Replied" }).click();
  await press(page, "take it over");
  await press(page, /^Take over$/);
  await sees(page, /^Taken over$/);
  await qq.say("My order is 7731");
  await sees(page.locator(".chat-lines"), "My order is 7731");

  const sent = once(qq, "sent");
  await page.getByLabel("Message", { exact: true }).fill("It ships today.");
  await page.keyboard.press("Enter");
  assert.deepEqual(await sent, ["It ships today."]);
  await sees(page.locator(".chat-lines"), "It ships today.");

  await press(page, "Chats taken over");
  await press(page, "Mei");
  await press(page, "Hand back");
  await sees(page, "The agent answers");
});
