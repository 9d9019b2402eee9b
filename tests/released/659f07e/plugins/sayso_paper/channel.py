"""A chat in two files of JSON lines: `in` has what the person does, and `out` what the bot does."""

import asyncio
import json
from pathlib import Path

from sayso import Address, Click, Inbound, Limits, Person

CHAT, PERSON = Address("paper", "1", private=True), Person("paper:1", "Reader")
OPENING = {"paragraph": "", "heading": "# ", "code": "> "}


class Paper:
    name = "paper"
    limits = Limits(4000, lambda block: len(block.text) + 2)

    def __init__(self, options, env):
        self._folder = Path(options["folder"])

    async def run(self, host):
        done = int((await host.recall()).get("done", 0))
        while True:
            host.alive()
            for line in (self._folder / "in").read_text().split("\n")[done:-1]:
                event = json.loads(line)
                if "click" in event:
                    await host.click(Click(str(done), CHAT, event["message"], PERSON, event["click"]))
                else:
                    await host.receive(Inbound(str(done), CHAT, PERSON, event["text"]))
                done += 1
                await host.remember("done", str(done))
            await asyncio.sleep(0.02)

    def _write(self, message_id, text, buttons=()):
        line = {"id": message_id, "text": text, "buttons": {button.label: button.data for button in buttons}}
        with (self._folder / "out").open("a") as out:
            out.write(json.dumps(line) + "\n")

    async def send(self, address, part, key):
        await self.edit(address, key, part)
        return key

    async def find(self, address, part, key, since):
        return None

    async def edit(self, address, message_id, part):
        self._write(message_id, "\n".join(OPENING[block.kind] + block.text for block in part.blocks), part.buttons)

    async def delete(self, address, message_id):
        self._write(message_id, "(deleted)")

    async def preview(self, address, part, key, message_id, person):
        return None

    async def typing(self, address):
        pass

    async def send_file(self, address, name, data, key):
        self._write(key, f"File {name}: {data.decode()}")

    async def close(self):
        pass
