// An OpenAI-compatible model on loopback that answers from a script.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * `script` is given the text of a request's last message. It returns the pieces of the answer: text, a promise to wait
 * for, or `{tool, arguments}`. If it throws, the request is refused with that message. With a `key`, no other is taken.
 */
export async function startModel(script, key) {
  const keys = [];
  const requests = [];
  const server = createServer(async (request, response) => {
    if (key && request.headers.authorization !== `Bearer ${key}`) {
      response.writeHead(401).end(JSON.stringify({ error: { message: "Incorrect API key" } }));
      return;
    }
    if (request.method === "GET") {
      response.end(JSON.stringify({ object: "list", data: [{ id: "scripted" }, { id: "another" }] }));
      return;
    }
    keys.push(request.headers.authorization);
    const body = await json(request);
    requests.push(body);
    const { content } = body.messages.at(-1);
    let pieces;
    try {
      pieces = script(typeof content === "string" ? content : JSON.stringify(content));
    } catch (error) {
      response
        .writeHead(400, { "content-type": "application/json" })
        .end(JSON.stringify({ error: { message: error.message } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    let finish_reason = "stop";
    for (const awaited of pieces) {
      const piece = await awaited;
      if (typeof piece === "string") {
        send({ choices: [{ index: 0, delta: { content: piece } }] });
      } else if (piece) {
        const call = {
          index: 0,
          id: "call_1",
          type: "function",
          function: { name: piece.tool, arguments: JSON.stringify(piece.arguments) },
        };
        send({ choices: [{ index: 0, delta: { tool_calls: [call] } }] });
        finish_reason = "tool_calls";
      }
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason }], usage: { prompt_tokens: 1200, completion_tokens: 34 } });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    keys,
    requests,
    url: `http://127.0.0.1:${server.address().port}/v1`,
    stop: () => server.close().closeAllConnections(),
  };
}
