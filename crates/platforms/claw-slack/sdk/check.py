"""A bot on Slack's own SDK, for the example `slack_stand_in` to run."""

import asyncio
import os

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient


async def answer(client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
    await client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
    channel, ts = request.payload["event"]["channel"], request.payload["event"]["ts"]
    thread = await client.web_client.conversations_replies(channel=channel, ts=ts)
    assert thread["messages"][0]["text"] == "ping"
    await client.web_client.chat_postMessage(channel=channel, thread_ts=ts, text="pong")
    await client.web_client.reactions_add(channel=channel, timestamp=ts, name="eyes")


async def main() -> None:
    web = AsyncWebClient(token=os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_BASE"])
    client = SocketModeClient(app_token=os.environ["SLACK_APP_TOKEN"], web_client=web)
    # The SDK would take the environment's proxy even to loopback.
    web.proxy = client.proxy = None
    await web.auth_test()
    client.socket_mode_request_listeners.append(answer)
    await client.connect()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
