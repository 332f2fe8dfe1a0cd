import assert from "node:assert/strict";
import { test } from "node:test";

import { press, sees, stage } from "../support/stage.js";

test("the language and the theme follow the browser until they are switched, and are then remembered", async (t) => {
  const { page } = await stage(t, { context: { locale: "zh-CN", colorScheme: "dark" } });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await sees(page, "打个招呼吧");
  const dark = await background();
  await press(page, "English");
  await press(page, "Light or dark");
  await page.reload();
  await sees(page, "Say hello");
  assert.notEqual(await background(), dark);
});

test("on a phone, the menu reaches every page, and each loads and fits", async (t) => {
  const { page } = await stage(t, {
    context: { viewport: { width: 360, height: 720 }, isMobile: true, hasTouch: true },
  });
  for (const name of [
    "Overview",
    "Messages",
    "Chat",
    "Inbox",
    "Sessions",
    "Memory",
    "World and jobs",
    "Usage",
    "Log",
    "Settings",
    "Config",
  ]) {
    await press(page, "Menu");
    await page.getByRole("link", { name, exact: true }).click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await page.locator(".loading").first().waitFor({ state: "detached" });
    assert.equal(await page.locator(".notice.bad").count(), 0, name);
    assert(await page.locator("main").evaluate((main) => main.scrollWidth <= 360), name);
  }
});
