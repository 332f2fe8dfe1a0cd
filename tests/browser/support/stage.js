// Sets up a gateway, its stand-ins and a browser for one test.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

import { startGateway } from "./gateway.js";
import { startModel } from "./model.js";
import { startQq } from "./qq.js";

export const API_KEY = "test-key-of-the-model";

let browser;
before(async () => {
  const folders = process.env.PATH.split(delimiter);
  const found = ["chromium", "chromium-browser"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  const executablePath = process.env.CHROMIUM ?? found;
  assert(executablePath, "install Chromium, or set CHROMIUM to it");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/**
 * Returns a page that is logged in and at `hash`, unless that is null. With `onebot`, which holds more keys of that
 * channel, there is a platform. `more` is added to the config. With `isEmptyHome` there is no config at all, so the gateway has its usual port.
 * The test fails if the page throws, breaks its content policy or asks another site for anything.
 */
export async function stage(
  test,
  { script = () => ["Hello."], hash = "", onebot, agents = {}, more = "", context: options, isEmptyHome = false } = {},
) {
  const [stops, faults] = [[], []];
  test.after(async () => {
    for (const stop of stops.reverse()) await stop();
    assert.deepEqual(faults, []);
  });
  const started = async (starting) => {
    const it = await starting;
    stops.push(it.stop);
    return it;
  };
  const model = await started(startModel(script, isEmptyHome && API_KEY));
  const qq = onebot && (await started(startQq()));
  const config = [
    'gateway: { listen: "127.0.0.1:0" }',
    `providers: { fake: { api: openai, base_url: "${model.url}", api_key: ${API_KEY} } }`,
    `agents: ${JSON.stringify({ ...agents, defaults: { model: "fake/scripted", ...agents.defaults } })}`,
    "tools: { exec: { sandbox: false } }",
    more,
    qq ? `channels: ${JSON.stringify({ onebot: { url: qq.url, self_id: 10001, backfill_chats: 0, ...onebot } })}` : "",
  ];
  const gateway = await started(startGateway(isEmptyHome ? undefined : config.join("\n")));

  const context = await browser.newContext({ locale: "en-GB", ...options });
  stops.push(() => context.close());
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(gateway.url) || faults.push(`asked for ${request.url()}`));
  if (hash !== null) {
    await page.goto(gateway.claw("console") + hash);
    await page.locator("main h1").waitFor({ state: "attached" });
  }
  return { page, gateway, qq, model };
}

/** Resolves to a port that is free, and to a function that frees it if it is to be `held`. */
export async function port({ held = false } = {}) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const number = server.address().port;
  const free = () => new Promise((resolve) => server.close(resolve));
  if (!held) await free();
  return { number, free };
}

/** Kills the gateway, and starts it on the same port. It then has a new token. */
export async function restart(gateway, meanwhile = async () => {}) {
  const config = readFileSync(gateway.configFile, "utf8");
  await gateway.kill();
  await meanwhile();
  writeFileSync(gateway.configFile, config.replace("127.0.0.1:0", new URL(gateway.url).host));
  await gateway.start();
}

/** Says `text` on the Chat page, and waits until the gateway has it. */
export async function say(page, text) {
  await page.locator(".composer textarea").fill(text);
  await page.locator(".composer .primary").click();
  await page.locator(".mine").getByText(text, { exact: true }).waitFor();
}

/** Waits until `text` is shown in `scope`. */
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** Presses the button, or follows the link, of this name. */
export function press(scope, name) {
  return scope.getByRole("button", { name }).or(scope.getByRole("link", { name })).click();
}

/** Returns the editor of the file `name`, which is filled and read as a text area is. */
export function editorOf(page, name) {
  const area = page.getByRole("textbox", { name, exact: true });
  return {
    press: (key) => area.press(key),

    async fill(text) {
      await area.press("ControlOrMeta+a");
      await area.evaluate((node, pasted) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", pasted);
        node.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
      }, text);
    },

    inputValue: () =>
      area.evaluate(async (node) => {
        const { EditorView } = await import("/console/vendor/codemirror.js");
        return EditorView.findFromDOM(node).state.doc.toString();
      }),
  };
}
