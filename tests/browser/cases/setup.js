import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";

import { startQq } from "../support/qq.js";
import { API_KEY, editorOf, port, press, sees, stage } from "../support/stage.js";
import { DIGITS, OWNER, startWechat, TOKEN } from "../support/wechat.js";

const WORDS = {
  "en-GB": {
    provider: "Provider",
    url: "API address",
    key: "API key",
    model: "Model name",
    list: "Or pick from the provider's list",
    try: "Try it and save",
    remedy: "put a valid key",
    platform: "Platform",
    step: "Install NapCat",
    network: "Address and proxy",
    connect: "Save and connect",
    wrongListen: "listen must be an IP address",
    waiting: "waiting for the OneBot implementation",
    address: "Address",
    up: /^Connected$/,
    next: "Next",
    code: "Code",
    received: /confirm it in the console/,
    makeAdmin: "Make this person admin",
    name: "Name",
    template: "a relaxed member",
    finish: "Save and finish",
    persona: "friendly regular",
    overview: "Overview",
  },
  "zh-CN": {
    provider: "服务商",
    url: "API 地址",
    key: "API 密钥",
    model: "模型名称",
    list: "或从服务商的列表中选择",
    try: "试用并保存",
    remedy: "把有效的密钥写入",
    platform: "平台",
    step: "安装 NapCat",
    network: "地址与代理",
    connect: "保存并连接",
    wrongListen: "listen 必须是 IP 地址加端口",
    waiting: "正在等待 OneBot 协议端连接",
    address: "地址",
    up: /^已连接$/,
    next: "下一步",
    code: "验证码",
    received: /回到控制台确认/,
    makeAdmin: "设为管理员",
    name: "名字",
    template: "群里随和的老朋友",
    finish: "保存并完成",
    persona: "老朋友",
    overview: "概览",
  },
};

for (const [locale, words] of Object.entries(WORDS)) {
  test(`a first visit leads from an empty home to an answered QQ message, in ${locale}`, async (t) => {
    const { page, gateway, model } = await stage(t, { isEmptyHome: true, context: { locale } });
    const field = (name) => page.getByLabel(name, { exact: true });
    const answers = [];
    page.on("requestfinished", (request) => answers.push(request.response().then((response) => response.text())));
    assert.match(page.url(), /#\/setup$/);

    await field(words.provider).selectOption("custom");
    await field(words.url).fill(model.url);
    await field(words.key).fill("test-wrong");
    await field(words.model).fill("scripted");
    await sees(page, "Incorrect API key");
    await press(page, words.try);
    await sees(page, words.remedy);
    assert(!existsSync(gateway.configFile));
    await field(words.key).fill(API_KEY);
    await field(words.model).fill("");
    await field(words.list).selectOption("scripted");
    await press(page, words.try);

    await field(words.platform).selectOption("onebot");
    await sees(page, words.step);
    await page.getByText(words.network).click();
    await field("listen").fill("6700");
    await press(page, words.connect);
    await sees(page, words.wrongListen);
    await field("listen").fill(`127.0.0.1:${(await port()).number}`);
    await press(page, words.connect);
    await sees(page, words.waiting);
    const qq = await startQq();
    t.after(qq.stop);
    const token = await field("access_token").inputValue();
    await qq.dial(await field(words.address).inputValue(), token);
    await sees(page, words.up);
    await press(page, words.next);

    const receipt = once(qq, "sent");
    await qq.say(await field(words.code).inputValue());
    assert.match((await receipt)[0], words.received);
    await sees(page, "Mei · 200001");
    await press(page, words.makeAdmin);

    await field(words.name).fill("小爪");
    await press(page, words.template);
    await press(page, words.finish);
    await page.getByRole("heading", { name: words.overview }).waitFor();
    await sees(page, "小爪");

    const answer = once(qq, "sent");
    await qq.say("Hi");
    assert.deepEqual(await answer, ["Hello."]);
    const { messages } = model.requests.at(-1);
    assert(messages[0].content.includes("小爪") && messages[0].content.includes(words.persona));
    assert.match(messages.at(-1).content, /an admin/);

    const written = readFileSync(gateway.configFile, "utf8");
    assert(written.includes(`language: ${locale.slice(0, 2)}`) && written.includes("debounce_ms: 1200"));
    page.removeAllListeners("requestfinished");
    const seen = written + (await Promise.all(answers)).join();
    assert(!seen.includes(API_KEY) && !seen.includes(token));
  });
}

test("a code that a stranger has sent is replaced, and an admin goes to one account alone", async (t) => {
  const onebot = { admins: [200009], accounts: { lead: {} } };
  const { page, gateway, qq } = await stage(t, { hash: "#/setup/admin", onebot });
  const code = page.getByLabel("Code", { exact: true });
  const first = await code.inputValue();
  await qq.say(first, { user: 200002, name: "<b>Bo</b>" });
  await sees(page, "<b>Bo</b> · 200002");
  await press(page, "That is not me");
  assert.notEqual(await code.inputValue(), first);
  await qq.say(await code.inputValue());
  await press(page, "Make this person admin");
  await sees(page, "Who is it?");
  const { onebot: written } = parse(readFileSync(gateway.configFile, "utf8")).channels;
  assert.deepEqual([written.admins, written.accounts.lead.admins], [[200009], ["200009", "200001"]]);
});

test("WeChat is connected by a QR code, and its token never reaches the browser", async (t) => {
  const { page, gateway } = await stage(t, { hash: "#/setup/platform" });
  const wechat = await startWechat();
  t.after(wechat.stop);
  const answers = [];
  page.on("requestfinished", (request) => answers.push(request.response().then((response) => response.text())));
  await page.getByLabel("Platform", { exact: true }).selectOption("weixin");
  await sees(page, "could not confirm");
  await page.getByText("Address and proxy").click();
  await page.getByLabel("api_base", { exact: true }).fill(wechat.url);
  await press(page, "Show the QR code");
  await page.getByRole("img", { name: "QR code" }).waitFor();
  wechat.isScanned = true;
  await page.getByLabel(/digits/).fill(DIGITS);
  await page.keyboard.press("Enter");
  await sees(page, /^Connected$/);

  page.removeAllListeners("requestfinished");
  const written = readFileSync(gateway.configFile, "utf8");
  assert.deepEqual(parse(written).channels.weixin.admins, [OWNER]);
  assert(!(written + (await Promise.all(answers)).join()).includes(TOKEN));
});

test("chats go by name, as text", async (t) => {
  const { page, qq } = await stage(t, { hash: "#/log", onebot: {} });
  for (const place of [
    { group: 300001, mention: true },
    { name: "Bo", user: 200002 },
  ]) {
    const sent = once(qq, "sent");
    await qq.say("Hi", place);
    await sent;
  }
  await press(page, "Messages");
  await sees(page.locator(".message-list"), qq.groupName);
  await press(page, "Sessions");
  await sees(page.locator(".message-list"), qq.groupName);
  await sees(page.locator(".message-list"), /^Bo$/);
});

test("in Chinese, a config's mistakes, the hints and a timeline are in Chinese, and people's words stay", async (t) => {
  const script = () => {
    throw new Error("is empty");
  };
  const { page, qq } = await stage(t, { hash: "#/config", onebot: {}, script, context: { locale: "zh-CN" } });
  await sees(page, "没有改动");
  const area = editorOf(page, "claw.yaml");
  const original = await area.inputValue();
  await area.fill("gateway:\n  languag: zh\n  retention_days: soon\n  log_level: loud\n");
  const problems = page.locator(".problems");
  await sees(problems, "gateway：未知的配置项 `languag`；是不是想写 `language`？");
  await sees(problems, "gateway.retention_days: 必须是整数");
  await sees(problems, "`error` 或 `warn` 或");
  await area.fill(original);

  await press(page, /^设置$/);
  await press(page, "fake ›");
  await sees(page, "建立连接最多用多少秒");

  const sent = once(qq, "sent");
  await qq.say("not connected");
  await sent;
  await press(page, "消息");
  await page.locator(".message-list a").click();
  await sees(page.locator(".said"), "not connected");
  await sees(page.locator(".steps"), "默认智能体");
  await sees(page.locator(".steps"), "服务商仍然拒绝这条消息");
});
