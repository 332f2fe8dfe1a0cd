"""Tencent's SDK as a client of the stand-in. `examples/qqbot_stand_in.rs` starts it."""

import asyncio
import os
import tempfile
from typing import Any

import httpx
from qqbot_agent_sdk import QQApiClient, QQWebSocket, WSCallbacks
from qqbot_agent_sdk.approval import build_approval_keyboard
from qqbot_agent_sdk.dto import MediaInfo, MessageToCreate
from qqbot_agent_sdk.media_loader import ChunkedUploader

# Without these the SDK would call the live service.
for variable in ("QQ_API_BASE", "QQ_TOKEN_URL"):
    if not os.environ[variable].startswith("http://127.0.0.1:"):
        raise SystemExit(f"{variable} must be the stand-in's")


async def main() -> None:
    http = httpx.AsyncClient(trust_env=False)
    api = QQApiClient(os.environ["QQ_APP_ID"], os.environ["QQ_APP_SECRET"])
    api.setup(http)
    session: list[Any] = [None, None]

    async def on_message(name: str, event: dict[str, Any]) -> None:
        if name == "GROUP_AT_MESSAGE_CREATE":
            body = api.build_text_body("**Deploy?**", reply_to=event["id"])
            await api.post_group_message(event["group_openid"], body, keyboard=build_approval_keyboard("deploy"))
            return
        user = event["author"]["user_openid"]
        with tempfile.NamedTemporaryFile() as file:
            file.write(os.urandom(5 << 20))
            file.flush()
            uploaded = await ChunkedUploader(api, http).upload("c2c", user, file.name, 4, "report.bin")
        media = MediaInfo(file_info=uploaded.file_info)
        await api.post_c2c_message(user, MessageToCreate(msg_type=7, media=media, msg_id=event["id"], msg_seq=1))

    async def on_press(_name: str, event: dict[str, Any]) -> None:
        await api.acknowledge_interaction(event["id"])

    def set_session(session_id: str | None, sequence: int | None) -> None:
        session[:] = [session_id, sequence]

    callbacks = WSCallbacks(
        on_message_event=on_message,
        on_interaction_event=on_press,
        on_connected=lambda: None,
        on_disconnected=lambda: None,
        on_fatal_error=lambda *_: os._exit(1),
        get_token=api.ensure_token_sync,
        get_session=lambda: (session[0], session[1]),
        set_session=set_session,
        set_heartbeat_interval=lambda _: None,
        clear_token=api.clear_token,
        fail_pending=lambda _: None,
        get_gateway_url=api.get_gateway_url_sync,
    )
    QQWebSocket(callbacks).start(await api.get_gateway_url(), asyncio.get_running_loop())
    await asyncio.Event().wait()


asyncio.run(main())
