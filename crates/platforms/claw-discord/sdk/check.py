"""A discord.py client for the stand-in: it answers `ping` with a reaction and `pong`."""

import os

import discord
import yarl

# discord.py never asks for the Gateway's address, so both must be set.
discord.http.Route.BASE = os.environ["DISCORD_API_BASE"]
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(os.environ["DISCORD_GATEWAY"])


class Client(discord.Client):
    async def on_message(self, message: discord.Message) -> None:
        if message.content == "ping":
            await message.add_reaction("✅")
            await message.reply("pong")


Client(intents=discord.Intents.default()).run(os.environ["DISCORD_BOT_TOKEN"])
