// Just enough of WeChat's bot servers for a login and an idle bot.

import { once } from "node:events";
import { createServer } from "node:http";

export const TOKEN = "test-key-of-wechat";
export const OWNER = "mei0001@im.wechat";
export const DIGITS = "4821";

/** The code stays unscanned until `isScanned` is set. Then the phone shows `DIGITS`. */
export async function startWechat() {
  const server = createServer((request, response) => {
    const answer = answerTo(new URL(request.url, wechat.url));
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const wechat = {
    url: `http://127.0.0.1:${server.address().port}`,
    isScanned: false,
    stop: () => server.close().closeAllConnections(),
  };

  function answerTo({ pathname, searchParams }) {
    if (pathname.endsWith("get_bot_qrcode")) return { qrcode: "1", qrcode_img_content: "https://example.com/q/1" };
    if (!pathname.endsWith("get_qrcode_status")) return { ret: 0, msgs: [] };
    if (!wechat.isScanned) return { status: "wait" };
    if (searchParams.get("verify_code") !== DIGITS) return { status: "need_verifycode" };
    const ids = { ilink_bot_id: "bot0001@im.bot", ilink_user_id: OWNER };
    return { status: "confirmed", bot_token: TOKEN, baseurl: wechat.url, ...ids };
  }
  return wechat;
}
