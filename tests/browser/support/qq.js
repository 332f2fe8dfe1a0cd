// Just enough of a OneBot implementation to give the gateway a platform.

import { EventEmitter, once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";

const self_id = 10001;

/** Emits `sent` with the text of each message that it posts. It refuses the next one while `refusesOne`. */
export async function startQq() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const connected = once(server, "connection");
  let ids = 1000;
  const qq = Object.assign(new EventEmitter(), {
    url: `ws://127.0.0.1:${server.address().port}`,
    refusesOne: false,
    groupName: "Tea <b>club</b>",

    /** Dials the gateway, in place of being dialled. */
    async dial(url, token) {
      const headers = { authorization: `Bearer ${token}`, "x-self-id": String(self_id), "x-client-role": "Universal" };
      const socket = new WebSocket(url, { headers });
      socket.once("open", () => server.emit("connection", socket)).on("error", (error) => qq.emit("error", error));
      await connected;
    },

    /** Says `text` in private, or in `group`, where it may mention the bot. */
    async say(text, { user = 200001, name = "Mei", group, mention = false, ageSeconds = 0 } = {}) {
      const [socket] = await connected;
      const message = [
        ...(mention ? [{ type: "at", data: { qq: String(self_id) } }] : []),
        { type: "text", data: { text: mention ? ` ${text}` : text } },
      ];
      const place = group
        ? { message_type: "group", sub_type: "normal", group_id: group }
        : { message_type: "private", sub_type: "friend" };
      const time = Math.floor(Date.now() / 1000) - ageSeconds;
      socket.send(
        JSON.stringify({
          post_type: "message",
          ...place,
          self_id,
          time,
          message_id: ++ids,
          user_id: user,
          sender: { user_id: user, nickname: name },
          message,
        }),
      );
    },

    stop() {
      server.clients.forEach((socket) => socket.terminate());
      server.close();
    },
  });

  function answer({ action, params }) {
    const ok = (data) => ({ status: "ok", retcode: 0, data });
    if (action === "get_login_info") return ok({ user_id: self_id, nickname: "claw" });
    if (action === "get_group_info") return ok({ group_id: params.group_id, group_name: qq.groupName });
    if (!action.startsWith("send_")) return ok({ online: true, good: true, messages: [] });
    if (qq.refusesOne) {
      qq.refusesOne = false;
      return { status: "failed", retcode: 1200, data: null, message: "the message was blocked" };
    }
    qq.emit("sent", params.message.map((segment) => segment.data.text ?? "").join(""));
    return ok({ message_id: ++ids });
  }
  server.on("connection", (socket) => {
    socket.on("message", (frame) => {
      const request = JSON.parse(frame);
      socket.send(JSON.stringify({ ...answer(request), echo: request.echo }));
    });
  });
  return qq;
}
