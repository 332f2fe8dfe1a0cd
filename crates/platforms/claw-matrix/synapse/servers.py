"""The three programs of the trial: Synapse, a scripted model, and claw. All listen on loopback only."""

import asyncio
import json
import re
import socket
import sys
from asyncio.subprocess import Process
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiohttp import ClientError, ClientSession, web

Json = dict[str, Any]

SERVER_NAME = "example.com"
MODEL_DELAY_S = 0.03


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


async def until(what: str, condition: Callable[[], object], timeout_s: float = 90) -> None:
    """Waits for something that no process announces."""
    for _ in range(int(timeout_s * 20)):
        if condition():
            return
        await asyncio.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


async def start_synapse(folder: Path) -> tuple[Process, str]:
    """Starts a homeserver that federates with nobody, and returns it with its URL."""
    port = free_port()
    # The usual limit is a message in five seconds, and the trial sends thousands.
    generous = {"per_second": 1000, "burst_count": 1000}
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
    config = {
        "server_name": SERVER_NAME,
        "listeners": [listener],
        "database": {"name": "sqlite3", "args": {"database": str(folder / "synapse.db")}},
        "media_store_path": str(folder / "media"),
        "signing_key_path": str(folder / "signing.key"),
        "macaroon_secret_key": "test-key",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "rc_message": generous,
        "rc_registration": generous,
        "rc_room_creation": generous,
        "rc_joins": {"local": generous},
        "rc_invites": {"per_user": generous, "per_issuer": generous},
    }
    path = folder / "synapse.yaml"
    path.write_text(json.dumps(config))
    command = [sys.executable, "-m", "synapse.app.homeserver", "--config-path", str(path)]
    with (folder / "synapse.log").open("w") as log:
        keys = await asyncio.create_subprocess_exec(*command, "--generate-keys", stdout=log, stderr=log, cwd=folder)
        await keys.wait()
        process = await asyncio.create_subprocess_exec(*command, stdout=log, stderr=log, cwd=folder)
    url = f"http://127.0.0.1:{port}"
    async with ClientSession() as session:
        while process.returncode is None:
            try:
                async with session.get(f"{url}/_matrix/client/versions"):
                    return process, url
            except ClientError:
                await asyncio.sleep(0.2)
    raise RuntimeError("Synapse did not start; see synapse.log")


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Model:
    """Answers each `say WORD` that it has not answered yet with `re WORD`, unless `calls` holds a tool call."""

    def __init__(self) -> None:
        self.port = free_port()
        self.requests: list[Json] = []
        self.calls: list[tuple[str, Json]] = []

    async def start(self) -> None:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self.complete)
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port).start()

    def newest(self) -> str:
        """Returns what the last request holds after the model's own last words."""
        texts: list[str] = []
        for message in reversed(self.requests[-1]["messages"] if self.requests else []):
            if message["role"] in ("assistant", "system"):
                break
            texts.insert(0, text_of(message))
        return "\n".join(texts)

    async def complete(self, request: web.Request) -> web.Response:
        self.requests.append(await request.json())
        words = re.findall(r"say (\w+)$", self.newest(), re.MULTILINE)
        delta: Json = {"role": "assistant", "content": " ".join(["re", *words]) if words else "NO_REPLY"}
        if self.calls:
            name, arguments = self.calls.pop(0)
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"call_{len(self.requests)}", "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [call]}
        await asyncio.sleep(MODEL_DELAY_S)
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
        body = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
        return web.Response(text=body, content_type="text/event-stream")


class Gateway:
    """The `claw` binary, in a home of its own."""

    process: Process

    def __init__(self, binary: str, home: Path, config: Json) -> None:
        self.binary = binary
        self.home = home
        self.environment = {"CLAW_HOME": str(home), "PATH": "/usr/bin:/bin"}
        home.mkdir()
        (home / "claw.yaml").write_text(json.dumps(config, indent=2))

    async def start(self) -> None:
        path = self.home / "claw.log"
        with path.open("a") as log:
            start = log.tell()
            self.process = await asyncio.create_subprocess_exec(
                self.binary, "gateway", env=self.environment, stdout=log, stderr=log
            )
        await until("claw to connect", lambda: b"connected account=matrix" in path.read_bytes()[start:])

    async def kill(self) -> None:
        self.process.kill()
        await self.process.wait()

    async def why(self, event_id: str) -> str:
        command = await asyncio.create_subprocess_exec(
            self.binary, "why", event_id, env=self.environment, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await command.communicate()
        return output.decode()
