// Tencent's own client as a client of the stand-in. `examples/weixin_stand_in.rs` starts it.
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const { WEIXIN_API_BASE: baseUrl, WEIXIN_MEDIA_BASE: cdnBaseUrl, WEIXIN_TOKEN: token } = process.env;
// Without these the client would call the live service.
for (const url of [baseUrl, cdnBaseUrl]) {
  if (!url?.startsWith("http://127.0.0.1:")) throw new Error("both URLs must be the stand-in's");
}

// The client is a plugin. These three functions are all that its API code needs of its host.
const folder = (process.env.OPENCLAW_STATE_DIR = mkdtempSync(join(tmpdir(), "claw-weixin-")));
const host = new URL("node_modules/openclaw/", import.meta.url);
mkdirSync(host, { recursive: true });
writeFileSync(new URL("package.json", host), '{ "type": "module", "exports": { "./plugin-sdk/*": "./stub.js" } }');
writeFileSync(
  new URL("stub.js", host),
  `export const normalizeAccountId = (id) => id;
   export const resolvePreferredOpenClawTmpDir = () => process.env.OPENCLAW_STATE_DIR;
   export const withFileLock = (path, options, work) => work();`,
);
const load = (name) => import(`./node_modules/@tencent-weixin/openclaw-weixin/dist/src/${name}.js`);
const [api, send, upload, download] = await Promise.all(["api/api", "messaging/send", "cdn/upload", "cdn/pic-decrypt"].map(load));

await api.notifyStart({ baseUrl, token });
for (let cursor = ""; ; ) {
  const { msgs, get_updates_buf } = await api.getUpdates({ baseUrl, token, get_updates_buf: cursor });
  cursor = get_updates_buf;
  for (const { message_id, from_user_id: to, context_token: contextToken, item_list } of msgs) {
    const opts = { baseUrl, token, contextToken };
    const { typing_ticket } = await api.getConfig({ ...opts, ilinkUserId: to });
    await api.sendTyping({ ...opts, body: { ilink_user_id: to, typing_ticket, status: 1 } });
    await send.sendMessageWeixin({ to, text: String(message_id), opts });

    const { encrypt_query_param, aes_key } = item_list[0].image_item.media;
    const filePath = join(folder, "echo.png");
    writeFileSync(filePath, await download.downloadAndDecryptBuffer(encrypt_query_param, aes_key, cdnBaseUrl, "echo"));
    const uploaded = await upload.uploadFileToWeixin({ filePath, toUserId: to, opts, cdnBaseUrl });
    await send.sendImageMessageWeixin({ to, text: "", uploaded, opts });
  }
}
