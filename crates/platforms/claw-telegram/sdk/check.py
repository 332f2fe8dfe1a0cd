"""A python-telegram-bot client for the stand-in. It answers `pong` only if all else went as the library expects."""

import asyncio
import os
from collections.abc import Awaitable

from telegram import Bot
from telegram.error import BadRequest, ChatMigrated, RetryAfter


async def refused(call: Awaitable[object], error: type[Exception]) -> None:
    try:
        await call
    except error:
        return
    raise AssertionError(f"expected {error.__name__}")


async def main() -> None:
    base = os.environ["TELEGRAM_API_BASE"]
    async with Bot(os.environ["TELEGRAM_BOT_TOKEN"], f"{base}/bot", f"{base}/file/bot") as bot:
        (update,) = await bot.get_updates(timeout=20)
        message = update.message
        assert message and message.document
        assert list(message.parse_entities().values()) == [f"@{bot.username}"]
        assert await bot.get_updates(offset=update.update_id + 1) == ()
        assert await (await message.document.get_file()).download_as_bytearray() == b"ping"
        await message.reply_document(b"a report", filename="report.txt")
        await message.set_reaction("👍")
        await refused(message.reply_chat_action("typing"), RetryAfter)
        await refused(message.reply_html("<b>open"), BadRequest)
        await refused(bot.send_message(-300002, "moved"), ChatMigrated)
        await message.reply_html("<b>pong</b>")


asyncio.run(main())
