"""An echo bot on the official SDK. `cargo xtask sdks feishu` runs it against the stand-in."""

import os

import lark_oapi as lark
from lark_oapi.api.im.v1 import P2ImMessageReceiveV1, ReplyMessageRequest, ReplyMessageRequestBody

URL = os.environ["FEISHU_URL"]
APP_ID = os.environ["FEISHU_APP_ID"]
SECRET = os.environ["FEISHU_APP_SECRET"]


def echo(data: P2ImMessageReceiveV1) -> None:
    """Replies to a message with its own content."""
    message = data.event.message
    body = ReplyMessageRequestBody.builder().msg_type("text").content(message.content).uuid("test").build()
    request = ReplyMessageRequest.builder().message_id(message.message_id).request_body(body).build()
    client = lark.Client.builder().app_id(APP_ID).app_secret(SECRET).domain(URL).build()
    response = client.im.v1.message.reply(request)
    if not response.success():
        raise RuntimeError(f"the reply was refused: {response.code} {response.msg}")


if __name__ == "__main__":
    handler = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(echo).build()
    lark.ws.Client(APP_ID, SECRET, event_handler=handler, domain=URL).start()
