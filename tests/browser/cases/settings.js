import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { startQq } from "../support/qq.js";
import { press, sees, stage } from "../support/stage.js";

const WORDS = {
  "en-GB": {
    name: "Name",
    add: "Add",
    save: "Save",
    clean: "No changes",
    accounts: "Accounts",
    agents: "Agents and routing",
    up: /^Connected/,
    overview: "Overview",
  },
  "zh-CN": {
    name: "名称",
    add: "添加",
    save: "保存",
    clean: "没有改动",
    accounts: "平台账号",
    agents: "智能体与路由",
    up: /^已连接/,
    overview: "概览",
  },
};

const field = (page, name) => page.getByLabel(name, { exact: true });
const open = (page, name) =>
  page
    .locator(".settings")
    .getByRole("link", { name: `${name} ›`, exact: true })
    .click();

for (const [locale, words] of Object.entries(WORDS)) {
  test(`forms lead from an empty config to an answered QQ message, in ${locale}`, async (t) => {
    const { page, gateway, model } = await stage(t, { hash: "#/log", context: { locale } });
    const qq = await startQq();
    t.after(qq.stop);
    const start = '# Mine.\ngateway: { listen: "127.0.0.1:0" } # Any port.\n';
    writeFileSync(gateway.configFile, start);
    const answers = [];
    page.on("requestfinished", (request) => answers.push(request.response().then((response) => response.text())));
    await page.goto(`${gateway.url}/#/settings`);

    await field(page, words.name).fill("mine");
    await press(page, words.add);
    await field(page, "base_url").fill(model.url);
    await field(page, "api_key").fill("test-typed-$key");
    await press(page, words.agents);
    await open(page, "defaults");
    await field(page, "model").fill("mine/scripted");
    await press(page, words.accounts);
    await open(page, "onebot");
    await field(page, "url").fill(qq.url);
    await field(page, "admins").fill("200001\n200002");
    await field(page, "review").selectOption("false");
    await page.getByRole("button", { name: words.save, exact: true }).click();
    await sees(page, words.clean);

    await press(page, words.overview);
    await sees(page.getByRole("listitem").filter({ hasText: "onebot:default" }), words.up);
    const sent = once(qq, "sent");
    await qq.say("Hi");
    assert.deepEqual(await sent, ["Hello."]);
    assert.deepEqual(model.keys, ["Bearer test-typed-$key"]);

    const written = `providers:\n  mine:\n    base_url: "${model.url}"\n    api_key: "\${PROVIDERS_MINE_API_KEY}"\nagents:\n  defaults:\n    model: mine/scripted\nchannels:\n  onebot:\n    url: "${qq.url}"\n    admins: ["200001", "200002"]\n    review: false\n`;
    assert.equal(readFileSync(gateway.configFile, "utf8"), start + written);
    assert.equal(statSync(join(gateway.home, "secrets.env")).mode & 0o077, 0);
    page.removeAllListeners("requestfinished");
    assert(!(await Promise.all(answers)).join().includes("test-typed"));
  });
}

test("a mistake is named and not saved, a key is replaced in place, and a first agent keeps main", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/log" });
  const secrets = join(gateway.home, "secrets.env");
  writeFileSync(secrets, "# Keys.\r\nexport MY_KEY=test-old\r\nOTHER=test-other");
  const original = readFileSync(gateway.configFile, "utf8").replace(/api_key: [\w-]+/, "api_key: ${MY_KEY}");
  writeFileSync(gateway.configFile, original);
  await press(page, "Settings");
  await open(page, "fake");
  await field(page, "api_key").fill("test-new");
  await field(page, "timeout_s").fill("soon");
  await sees(page.locator(".problems"), "providers.fake.timeout_s");
  await press(page, /^Save$/);
  await sees(page, "It was not saved");
  assert.match(readFileSync(secrets, "utf8"), /test-old/);

  await field(page, "timeout_s").fill("");
  await press(page, "Agents and routing");
  await open(page, "list");
  await press(page, "Add");
  await field(page, "id").fill("coder");
  await press(page, /^Save$/);
  await sees(page, "No changes");
  assert.equal(readFileSync(secrets, "utf8"), "# Keys.\nMY_KEY='test-new'\nOTHER=test-other\n");
  assert.match(gateway.claw("check"), /agents: main, coder/);
});

test("every place that the schema has gets a form", async (t) => {
  const { page } = await stage(t, { hash: "#/settings" });
  const faults = await page.evaluate(async () => {
    const modules = ["lib/schema", "lib/config-draft", "parts/settings-form"].map(
      (name) => import(`/console/${name}.js`),
    );
    const [{ Shape }, { ConfigDraft }, { settingsForm }] = await Promise.all(modules);
    const root = new Shape(await (await fetch("/api/config/schema")).json());
    const draft = new ConfigDraft({ text: "", version: "" });
    const found = [];
    (function visit(path) {
      const shape = root.at(path);
      if (shape.kind === "any" && !path.includes("extra_body")) found.push(`${path} has no type`);
      if (!shape.isGroup) return;
      const rows = settingsForm(path, shape, { draft, change() {} }).querySelectorAll(".setting").length;
      if (rows !== shape.keys.length) found.push(`${path} has ${rows} rows`);
      for (const key of { section: shape.keys, map: ["name"], entries: [0] }[shape.kind]) visit([...path, key]);
    })([]);
    return found;
  });
  assert.deepEqual(faults, []);
});
