// WeCom's official SDK as a client of the stand-in. `examples/wecom_stand_in.rs` starts it.
import { WSClient } from "@wecom/aibot-node-sdk";

const { WECOM_URL: wsUrl, WECOM_BOT_ID: botId, WECOM_SECRET: secret } = process.env;
// Without a URL the SDK would dial the live service.
if (!wsUrl?.startsWith("ws://127.0.0.1:")) throw new Error("WECOM_URL must be the stand-in's");
process.env.no_proxy = process.env.NO_PROXY = "127.0.0.1";

const client = new WSClient({ botId, secret, wsUrl, heartbeatInterval: 500 });
client.on("message.file", async (frame) => {
  const { file, from } = frame.body;
  const { buffer, filename } = await client.downloadFile(file.url, file.aeskey);
  if (filename !== "周报 1.txt") throw new Error(`the file is named ${filename}`);
  const content = buffer.toString();
  await client.replyStream(frame, "s1", "Reading", false);
  await client.replyStream(frame, "s1", content, true);
  await client.sendMessage(from.userid, { chat_type: 1, msgtype: "markdown", markdown: { content } });
  const { media_id } = await client.uploadMedia(buffer, { type: "file", filename: "echo.txt" });
  await client.replyMedia(frame, "file", media_id);
});
client.connect();
