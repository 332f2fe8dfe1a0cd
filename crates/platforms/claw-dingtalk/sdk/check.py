"""A robot on DingTalk's official SDK, which `cargo xtask sdks dingtalk` runs against the stand-in."""

import os
import sys

import dingtalk_stream as sdk


class Pong(sdk.ChatbotHandler):
    """Answers `ping` with `pong`."""

    async def process(self, callback: sdk.CallbackMessage) -> tuple[int, str]:
        message = sdk.ChatbotMessage.from_dict(callback.data)
        if message.is_in_at_list and message.text.content.strip() == "ping":
            self.reply_markdown("Answer", "pong", message)
        return sdk.AckMessage.STATUS_OK, "OK"


def main() -> None:
    if not os.environ.get("DINGTALK_OPENAPI_ENDPOINT", "").startswith("http://127.0.0.1:"):
        sys.exit("run this through `cargo xtask sdks dingtalk`")
    os.environ["no_proxy"] = "127.0.0.1"
    # The SDK's own version points a socket at a public address.
    sdk.DingTalkStreamClient.get_host_ip = lambda _self: "127.0.0.1"
    credential = sdk.Credential(os.environ["DINGTALK_CLIENT_ID"], os.environ["DINGTALK_CLIENT_SECRET"])
    client = sdk.DingTalkStreamClient(credential)
    client.register_callback_handler(sdk.ChatbotMessage.TOPIC, Pong())
    client.start_forever()


if __name__ == "__main__":
    main()
