"""Talks to claw through a real Synapse, as people with the client library matrix-nio. `cargo xtask matrix` runs it."""

import asyncio
import base64
import io
import json
import random
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nio import AsyncClient, Event, MatrixRoom
from PIL import Image
from servers import SERVER_NAME, Gateway, Json, Model, start_synapse, until

BOT = f"@claw:{SERVER_NAME}"
PEOPLE = ["mei", "bo", "lin", "yu", "an"]
MESSAGES = 1000
KILLS = 20


class Person:
    """Someone with a client, who keeps all that they see."""

    def __init__(self, url: str) -> None:
        self.client = AsyncClient(url)
        self.seen: dict[str, list[Json]] = {}

    async def register(self, name: str) -> None:
        await self.client.register(name, "test-password")
        assert self.client.access_token, f"{name} could not register"

    async def follow(self) -> None:
        def keep(room: MatrixRoom, event: Event) -> None:
            self.seen.setdefault(room.room_id, []).append(event.source)

        self.client.add_event_callback(keep, Event)
        await self.client.sync_forever(timeout=10_000, sync_filter={"room": {"timeline": {"limit": 1000}}})

    def from_bot(self, room: str, kind: str = "m.room.message") -> list[Json]:
        return [event for event in self.seen.get(room, []) if event["sender"] == BOT and event["type"] == kind]

    async def open_room(self, name: str | None = None, guests: tuple["Person", ...] = ()) -> str:
        invited = [BOT, *(guest.client.user_id for guest in guests)]
        room = str((await self.client.room_create(name=name, invite=invited)).room_id)
        for guest in guests:
            await guest.client.join(room)
        await until("the bot to join", lambda: self.from_bot(room, "m.room.member"))
        return room

    async def send(self, room: str, content: Json, kind: str = "m.room.message") -> str:
        return str((await self.client.room_send(room, kind, content)).event_id)

    async def say(self, room: str, text: str, more: Json | None = None) -> str:
        return await self.send(room, {"msgtype": "m.text", "body": text, **(more or {})})

    async def react(self, room: str, event: Json, emoji: str) -> str:
        relation = {"rel_type": "m.annotation", "event_id": event["event_id"], "key": emoji}
        return await self.send(room, {"m.relates_to": relation}, "m.reaction")

    async def hears(self, room: str, words: str) -> Json:
        def matches() -> list[Json]:
            return [event for event in self.from_bot(room) if words in event["content"].get("body", "")]

        await until(f"the bot to say {words!r}", matches)
        return matches()[0]


@dataclass
class Stage:
    gateway: Gateway
    model: Model
    people: list[Person]


MENTION: Json = {"m.mentions": {"user_ids": [BOT]}}


async def a_conversation_in_a_thread(stage: Stage) -> None:
    mei, bo, *_ = stage.people
    room = await mei.open_room("Tea club", (bo,))
    root = await bo.say(room, "Which tea?")
    in_thread = {**MENTION, "m.relates_to": {"rel_type": "m.thread", "event_id": root}}
    for word in ("oolong", "jasmine"):
        await mei.say(room, f"say {word}", in_thread)
        relation = (await bo.hears(room, f"re {word}"))["content"]["m.relates_to"]
        assert (relation["rel_type"], relation["event_id"]) == ("m.thread", root), relation
    request = json.dumps(stage.model.requests[-1])
    assert "re oolong" in request and "Tea club" in request, request


async def a_picture(stage: Stage) -> None:
    mei = stage.people[0]
    room = await mei.open_room()
    file = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(file, "PNG")
    picture = file.getvalue()
    upload, _ = await mei.client.upload(io.BytesIO(picture), "image/png", "teal.png", filesize=len(picture))
    content = {"msgtype": "m.image", "body": "say teal", "filename": "teal.png", "url": upload.content_uri}
    await mei.send(room, {**content, "info": {"mimetype": "image/png", "size": len(picture)}})
    await until("the picture to reach the model", lambda: "image_url" in json.dumps(stage.model.requests[-1]))
    parts = stage.model.requests[-1]["messages"][-1]["content"]
    url = next(part["image_url"]["url"] for part in parts if "image_url" in part)
    assert Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size == (64, 48)

    files = stage.gateway.home / "workspaces/main/files"
    files.mkdir(parents=True, exist_ok=True)
    (files / "back.png").write_bytes(picture)
    stage.model.calls.append(("message", {"text": "Here it is", "files": ["back.png"]}))
    await mei.say(room, "Send it back")
    sent = (await mei.hears(room, "back.png"))["content"]
    assert sent["msgtype"] == "m.image", sent
    assert (await mei.client.download(sent["url"])).body == picture


async def a_poll(stage: Stage) -> None:
    mei, bo, lin, *_ = stage.people
    room = await mei.open_room("Lunch", (bo, lin))
    options = {"🍜": "noodles", "🍕": "pizza"}
    stage.model.calls.append(("ask", {"question": "What do we eat?", "options": options, "mode": "poll", "ttl_s": 6}))
    await mei.say(room, "Ask everyone", MENTION)
    question = await mei.hears(room, "What do we eat?")
    await mei.react(room, question, "🍜")
    await bo.react(room, question, "🍜")
    await lin.client.room_redact(room, await lin.react(room, question, "🍕"))
    await until("the poll's result", lambda: "[decision]" in stage.model.newest())
    assert "noodles=2 pizza=0" in stage.model.newest(), stage.model.newest()
    await until("the poll to be closed", lambda: "m.new_content" in mei.from_bot(room)[-1]["content"])


async def an_approval_across_a_kill(stage: Stage) -> None:
    mei = stage.people[0]
    room = await mei.open_room()
    stage.model.calls.append(("execute", {"command": "echo ran >> proof.txt"}))
    await mei.say(room, "Run it")
    prompt = await mei.hears(room, "echo ran")
    await stage.gateway.kill()
    await mei.react(room, prompt, "✅")
    proof = stage.gateway.home / "workspaces/main/files/proof.txt"
    assert not proof.exists()
    await stage.gateway.start()
    await until("the command to run", proof.exists)
    await mei.say(room, "say after")
    await mei.hears(room, "re after")
    assert proof.read_text() == "ran\n"


async def a_redaction(stage: Stage) -> None:
    bo = stage.people[1]
    room = await bo.open_room()
    message = await bo.say(room, "The door's code is plum blossom, say noted")
    await bo.hears(room, "re noted")
    redaction = (await bo.client.room_redact(room, message)).event_id
    await bo.say(room, "say again")
    await bo.hears(room, "re again")
    assert "plum blossom" not in json.dumps(stage.model.requests[-1]), await stage.gateway.why(redaction)


async def an_encrypted_room(stage: Stage) -> None:
    bo = stage.people[1]
    room = await bo.open_room()
    content = {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AAAA", "session_id": "a"}
    content |= {"sender_key": "b", "device_id": "c"}
    messages = [await bo.send(room, content, "m.room.encrypted") for _ in range(2)]
    await bo.say(room, "say plain")
    await bo.hears(room, "re plain")
    assert sum("cannot read" in event["content"]["body"] for event in bo.from_bot(room)) == 1
    assert "encrypted" in await stage.gateway.why(messages[1])


async def many_messages_through_kills(stage: Stage) -> None:
    chance = random.Random(1)
    rooms = [await person.open_room() for person in stage.people]
    said: list[list[str]] = [[] for _ in rooms]

    async def talk(index: int, count: int) -> None:
        for _ in range(count):
            word = f"w{index}x{len(said[index])}"
            said[index].append(word)
            await stage.people[index].say(rooms[index], f"say {word}")
            await asyncio.sleep(chance.uniform(0, 0.2))

    async def crash() -> None:
        await asyncio.sleep(chance.uniform(0.3, 1.5))
        await stage.gateway.kill()
        await stage.gateway.start()

    def answered(index: int) -> list[str]:
        events = stage.people[index].from_bot(rooms[index])
        return [word for event in events for word in event["content"]["body"].split() if word != "re"]

    everyone = range(len(rooms))
    for _ in range(KILLS):
        await asyncio.gather(crash(), *(talk(index, MESSAGES // KILLS // len(rooms)) for index in everyone))
    # A last message in each room comes after any repeat that is still on its way.
    await asyncio.gather(*(talk(index, 1) for index in everyone))
    await until("the last answers", lambda: all(said[index][-1] in answered(index) for index in everyone), 300)
    for index in everyone:
        assert answered(index) == said[index], answered(index)
    print(f"   {sum(map(len, said))} messages through {KILLS} kills: none lost, doubled or out of order")


SCENES = [
    a_conversation_in_a_thread,
    a_picture,
    a_poll,
    an_approval_across_a_kill,
    a_redaction,
    an_encrypted_room,
    many_messages_through_kills,
]


def config(url: str, token: str, model: Model) -> Json:
    account = {
        "homeserver": url,
        "access_token": token,
        "admins": [f"@{PEOPLE[0]}:{SERVER_NAME}"],
        "dm_policy": "open",
        "reply": {"gap_ms": 0},
        "limits": {"messages_per_minute": 0, "sends_per_second": 0},
    }
    return {
        "gateway": {"listen": "127.0.0.1:0"},
        "providers": {"test": {"api": "openai", "base_url": f"http://127.0.0.1:{model.port}/v1", "api_key": "test"}},
        "models": {"test/model": {"vision": True}},
        "agents": {"defaults": {"model": "test/model"}},
        # Not every machine can confine a command.
        "tools": {"exec": {"sandbox": False}},
        "channels": {"matrix": account},
    }


async def main(binary: str) -> None:
    folder = Path(tempfile.mkdtemp(prefix="claw-matrix-"))
    print(f"The logs are in {folder}, which stays if the trial fails.")
    synapse, url = await start_synapse(folder)
    bot = Person(url)
    people = [Person(url) for _ in PEOPLE]
    model = Model()
    try:
        await model.start()
        for person, name in zip([bot, *people], ["claw", *PEOPLE], strict=True):
            await person.register(name)
        followers = [asyncio.create_task(person.follow()) for person in people]
        gateway = Gateway(binary, folder / "claw", config(url, bot.client.access_token, model))
        try:
            await gateway.start()
            for scene in SCENES:
                await scene(Stage(gateway, model, people))
                print(f"ok: {scene.__name__.replace('_', ' ')}", flush=True)
        finally:
            for follower in followers:
                follower.cancel()
            (folder / "requests.json").write_text(json.dumps(model.requests[-20:], indent=2, ensure_ascii=False))
            await gateway.kill()
    finally:
        for person in [bot, *people]:
            await person.client.close()
        synapse.kill()
        await synapse.wait()
    shutil.rmtree(folder)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
