"""A plug-in that was written for a release keeps working."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pytest

import sayso
from tests.released.contracts import breaks, describe
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.web import Visitor, local_link

HERE = Path(__file__).parent
PINNED = sorted(HERE.glob("**/contracts.json"))
"""Each release's, and beside this file those that have been made public since the last one."""
ADVICE = "Others' plug-ins would break. docs/plugins.md says how to add something that is optional."


def test_todays_contracts_ask_nothing_more_than_any_release():
    assert PINNED
    for pinned in PINNED:
        assert breaks(json.loads(pinned.read_text()), describe()) == [], ADVICE


def test_the_check_names_each_kind_of_break(monkeypatch):
    before = describe()

    class Channel(sayso.Channel, Protocol):
        emoji: str

        async def react(self, address): ...
        async def typing(self, address, seconds=5): ...

    class Store(sayso.Store, Protocol):
        async def reindex(self, instance): ...

    class Host(sayso.Host, Protocol):
        def alive(self, since): ...
        def arrived(self, address, quietly=False): ...
        def new_service(self): ...

    @dataclass(frozen=True)
    class Rate(sayso.Rate):
        burst: int

    @dataclass
    class Rename:
        session: str

    @dataclass
    class Send:
        message: sayso.store_types.Outgoing | Rename

    for changed in (Channel, Store, Host, Rate):
        monkeypatch.setattr(sayso, changed.__name__, changed)
    monkeypatch.setattr(sayso.store_types, "Op", sayso.store_types.Op | Rename | Send)
    monkeypatch.setattr(sayso.store_types, "Send", Send)
    assert breaks(before, describe()) == [
        "Channel.emoji is a new required member",
        "Channel.react is a new required member",
        "Channel.typing changed its parameters",
        "Store.reindex changed its parameters",
        "Host.alive can't be called as before",
        "Rate can't be made as before",
        "Send lost or moved a field",
        "Rename is a new kind of store operation",
        "Rename is a new kind of outgoing message",
    ]


class PaperChat:
    """The person's side of the released channel."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("in", "out"):
            (folder / name).touch()

    def _lines(self):
        return [json.loads(line) for line in (self.folder / "out").read_text().split("\n")[:-1]]

    async def exchange(self, event, expected):
        """Say or click something, and return the next message that holds the expected text."""
        earlier = len(self._lines())
        with (self.folder / "in").open("a") as incoming:
            incoming.write(json.dumps(event) + "\n")

        def answer():
            return next((line for line in self._lines()[earlier:] if expected in line["text"]), None)

        return await until(answer, lambda: f"{expected!r} in {self._lines()[earlier:]}")

    async def say(self, text, expected):
        return await self.exchange({"text": text}, expected)

    async def click(self, message, label, expected):
        data = next(data for text, data in message["buttons"].items() if label in text)
        return await self.exchange({"click": data, "message": message["id"]}, expected)


@pytest.fixture
def chat(tmp_path):
    return PaperChat(tmp_path)


@pytest.fixture
def daemon(make_daemon, model, chat, tmp_path):
    """A daemon whose channel and store are those of the first release."""
    daemon = make_daemon(model)
    daemon.add_packages(HERE / "659f07e/plugins")
    daemon.configure(
        channels={"paper": {"folder": str(chat.folder)}},
        store={"url": f"paper://{tmp_path / 'store.json'}"},
        access={"owners": ["paper:1"]},
    )
    return daemon


async def test_a_released_channel_and_store_carry_a_card_through_a_kill(daemon, chat, connect, tmp_path):
    await daemon.start()
    await chat.say("I like quince", "Echo: I like quince")
    card = await chat.say(do("write_file", path="jam.txt", content="boil it"), "jam.txt")
    await daemon.restart()
    await chat.click(card, "Approve", "Wrote jam.txt")
    assert (daemon.workspace("paper:1") / "jam.txt").read_text() == "boil it"
    await chat.say(do("send_file", path="jam.txt"), "File jam.txt: boil it")
    await chat.say(do("send_file", path="jam.txt", caption="# The recipe"), "# The recipe")
    await chat.say(do("session_search", query="quince"), "I like quince")

    owner = await Visitor(await local_link(daemon)).sign_in()
    async with owner.http:
        (listed,) = (await owner("sessions"))["sessions"]
        assert listed["title"] == "I like quince" and (await owner(f"sessions/{listed['id']}"))["count"] == 5
        assert not (await owner("me"))["can_search"]
        assert "can't search" in (await owner.call("sessions?q=quince"))[1]["error"]

    http = await connect(daemon)
    assert (await http.get("/healthz?scan")).status_code == 200
    assert (await http.get("/metrics")).status_code == 200
    assert "The store at store.url answers." in (await daemon.cli("doctor")).out
    assert "Not in it: the store at store.url" in (await daemon.cli("backup")).out
    assert "Erased." in (await daemon.cli("people", "erase", "paper:1", "--yes")).out
    assert "quince" not in (tmp_path / "store.json").read_text()

    await daemon.kill()
    assert "Use the store's own tools." in (await daemon.cli("repair", "--yes")).err
    assert not (daemon.home / "sayso.db").exists()
    assert "ERROR" not in daemon.log
