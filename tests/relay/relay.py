"""The least that a gateway can do, for `cargo xtask bench` to compare claw with.

It passes each Telegram message to the model, and posts the answer. It has no history, storage, policy or retries.
"""

import asyncio
import sys
from typing import Any

from aiohttp import ClientSession, TCPConnector

BOT_URL, MODEL_URL, MODEL_KEY = sys.argv[1:]


async def post(session: ClientSession, url: str, body: dict[str, Any]) -> Any:
    async with session.post(url, json=body) as response:
        return await response.json()


async def reply(bot: ClientSession, model: ClientSession, message: dict[str, Any]) -> None:
    question = {"role": "user", "content": message["text"]}
    completion = await post(model, f"{MODEL_URL}/chat/completions", {"model": "model", "messages": [question]})
    text = completion["choices"][0]["message"]["content"]
    await post(bot, f"{BOT_URL}/sendMessage", {"chat_id": message["chat"]["id"], "text": text})


async def serve() -> None:
    key = {"Authorization": f"Bearer {MODEL_KEY}"}
    async with (
        ClientSession(connector=TCPConnector(limit=0), raise_for_status=True) as bot,
        ClientSession(connector=TCPConnector(limit=0), raise_for_status=True, headers=key) as model,
        asyncio.TaskGroup() as replies,
    ):
        next_update = 0
        while True:
            updates = await post(bot, f"{BOT_URL}/getUpdates", {"offset": next_update, "timeout": 30})
            for update in updates["result"]:
                next_update = update["update_id"] + 1
                replies.create_task(reply(bot, model, update["message"]))


asyncio.run(serve())
