import assert from "node:assert/strict";
import { test } from "node:test";

import { press, restart, sees, stage } from "../support/stage.js";

test("the link logs in, and a newcomer lands on Chat", async (t) => {
  const { page, gateway } = await stage(t);
  await sees(page, "Say hello");
  assert.equal(page.url(), `${gateway.url}/#/chat`);
  assert.equal(await page.evaluate(() => document.cookie), "");
});

test("without a cookie there is only the login page, which takes the right token alone", async (t) => {
  const { page, gateway } = await stage(t, { hash: null });
  assert.equal((await page.goto(gateway.url)).status(), 401);
  await sees(page, "claw console");
  assert.equal(await page.getByRole("alert").count(), 0);
  for (const route of ["/api/overview", "/console/main.js"])
    assert.equal((await page.request.get(gateway.url + route)).status(), 401);

  await page.getByLabel("paste the token").fill("wrong");
  await press(page, "Log in");
  await sees(page, "was refused");

  await page.getByLabel("paste the token").fill(gateway.token);
  await press(page, "Log in");
  await sees(page, "Say hello");

  await press(page, "Log out");
  await sees(page, "Log in to claw");
});

test("a bad link is refused in the browser's language", async (t) => {
  const { page, gateway } = await stage(t, { hash: null, context: { locale: "zh-CN" } });
  await page.goto(`${gateway.url}/login?code=wrong`);
  await sees(page, "令牌或链接无效");
});

test("a console whose cookie is gone goes back to the login page", async (t) => {
  const { page } = await stage(t, { hash: "#/log" });
  await page.context().clearCookies();
  await sees(page, "Log in to claw");
});

test("a cookie is void after logging out, also after a restart", async (t) => {
  const { page, gateway } = await stage(t);
  const [{ name, value }] = await page.context().cookies();
  const status = async () =>
    (await fetch(`${gateway.url}/api/overview`, { headers: { cookie: `${name}=${value}` } })).status;
  assert.equal(await status(), 200);
  await press(page, "Log out");
  await sees(page, "Log in to claw");
  assert.equal(await status(), 401);
  await restart(gateway);
  assert.equal(await status(), 401);
});

test("a link to a page leads there through the login, also after a wrong token", async (t) => {
  const { page, gateway } = await stage(t, { hash: null });
  await page.goto(`${gateway.url}/#/messages/r123`);
  await page.getByLabel("paste the token").fill("wrong");
  await press(page, "Log in");
  await sees(page, "was refused");
  await page.getByLabel("paste the token").fill(gateway.token);
  await press(page, "Log in");
  await sees(page, "No message has this id");
});
