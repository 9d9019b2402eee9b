"""Whatever happens in a session, strict servers accept its requests, and each extends the last between snapshots."""

import asyncio
import contextlib
import itertools
import json

import pytest
from aiohttp import web
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.config.load import Config
from sayso.config.settings import Settings
from sayso.core.contracts.ids import new_id
from sayso.core.contracts.inbox import Ask
from sayso.core.contracts.journal import Ended, Said, Stamped
from sayso.core.contracts.people import Address, Person
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Ingest, Open
from sayso.core.contracts.turns import Turn
from sayso.core.loop.advance import advance, load
from sayso.core.loop.local_runtime import LocalRuntime
from sayso.core.loop.state import State
from sayso.core.secrets.masking import Secrets
from sayso.core.tasks.children import ROLE
from sayso.core.tools.declare import tool
from sayso.gateway.daemon.storage import open_store
from sayso.gateway.daemon.wiring import build
from sayso.gateway.inbound.commands import Invocation
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model, text_of
from tests.standins.model_dialects import Dialect
from tests.standins.responses import Responses

OWNER = Person("telegram:1001", "Owner", "owner")
DM = Address("telegram", "1001", private=True)
FORMATS = ("chat", "anthropic", "responses", "deepseek", "gemini")
CALLS = {
    "safe": ("sample", {"size": 10}),
    "empty": ("sample", {"size": 0}),
    "medium": ("sample", {"size": 2500}),
    "huge": ("sample", {"size": 60_000}),
    "card": ("launch", {}),
    "task": ("task", {"prompt": "look around"}),
    "invalid": ("sample", '{"size": '),
    "unknown": ("no such tool!", {}),
}
TEXTS = st.sampled_from(["hello", "", " \n", "ünï 文字 🙂", "long " * 700])
REPLIES = st.one_of(
    st.builds(Answer, TEXTS, st.lists(st.sampled_from(list(CALLS.values())), max_size=4), reasoning=TEXTS),
    st.builds(Answer, TEXTS, st.lists(st.sampled_from(list(CALLS.values())), min_size=1, max_size=4)),
    st.builds(Answer, TEXTS, st.just([CALLS["safe"], CALLS["card"], CALLS["medium"]]), reasoning=TEXTS),
    st.sampled_from(["overflow", "refusal"]),
)
COMMANDS = ["/stop", "/compress", "/reload", "/retry", "/code tidy", *(f"/model {name}" for name in FORMATS)]
EVENTS = st.tuples(
    st.one_of(TEXTS, TEXTS, st.sampled_from(["approve", "deny"]), st.sampled_from(COMMANDS)),
    st.lists(REPLIES, max_size=3),
    st.none() | st.integers(0, 8),
)
"""What the person does, what the model then answers, and the commit before which the process dies."""


class Crash(BaseException):
    pass


@tool("safe", read_only=True)
async def sample(size: int) -> str:
    """Gives text."""
    return "x" * size


@tool("risky")
async def launch() -> str:
    """Asks first."""
    return "launched"


class World:
    async def open(self, stack, home):
        kinds = (Model(), Anthropic(), Responses(), Dialect("deepseek"), Dialect("gemini"))
        self.servers = {name: await stack.enter_async_context(s) for name, s in zip(FORMATS, kinds, strict=True)}
        models = {name: s.config["model"] | {"context_window": 8000} for name, s in self.servers.items()}
        tables = {"model": models["chat"], "models": models, "access": {"owners": [OWNER.id]}}
        tables |= {"review": {"enabled": False}}
        env = {key: value for server in kinds for key, value in server.env.items()}
        config = Config(home, Settings.model_validate(tables), env, frozenset())
        store = await open_store(config)
        stack.push_async_callback(store.close)
        self.app = build(config, Secrets(), store, LocalRuntime(store, everyone=False))
        await self.app.close()
        self.app.links["telegram"] = None
        self.app.hooks.tools.add(sample, launch)
        self.app.hooks.on_step.add(self.maybe_crash)
        for server in kinds:
            server.script = lambda request, server=server: self.answer(server, request)
        self.compared = 0

    async def maybe_crash(self, run, step):
        if self.commits_left == 0:
            self.commits_left = None
            raise Crash
        self.commits_left = self.commits_left and self.commits_left - 1
        return []

    async def answer(self, server, request):
        if not request.get("tools") or ROLE in text_of(request["messages"][0]):
            return "In short, this and that."
        if text_of(request["messages"][-1]) != "Say OK.":
            run = await load(self.app.engine, self.session.id)
            self.sent.append((run.state.snapshot_seq, wire_bytes(server.bodies[-1])))
        reply = self.replies.pop(0) if self.replies else "Fine."
        if reply in ("overflow", "refusal"):
            message = "prompt is too long: maximum context length" if reply == "overflow" else "No."
            return web.json_response({"error": {"message": message}}, status=400)
        return reply

    async def do(self, text):
        app, call = self.app, Invocation(OWNER, DM, self.session, text)
        if text in ("approve", "deny"):
            cards = await app.cards.waiting(self.session.id)
            ops = (await app.cards.decide(cards[0].id, OWNER, text)).ops if cards else []
        elif answer := await app.commands.answer(call):
            ops = [*answer.ops, *([Ingest(self.session.id, answer.request)] if answer.request else [])]
        else:
            ops = [Ingest(self.session.id, Ask(Turn(OWNER, chat=True), (Said(OWNER, text),)))]
        await app.engine.commit(ops)

    async def work(self):
        with contextlib.suppress(Crash):
            while due := await self.app.store.due(None, Stamped().at):
                for session in due:
                    await advance(self.app.engine, session)

    async def live(self, first, events):
        self.session, self.sent, self.replies = Session(new_id(), "main", new_id(), DM), [], []
        await self.app.engine.commit([Open(self.session)])
        await self.do(f"/model {first}")
        for text, replies, self.commits_left in [*events, ("/stop", [], None), ("Still there?", [], None)]:
            self.replies = list(replies)
            await self.do(text)
            await self.work()
        return await self.app.store.journal(self.session.id, 0)


def wire_bytes(body):
    """The request in the order that providers cache it. Anthropic's cache mark moves, and is no part of the prefix."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items() if key != "cache_control"}
        return [plain(item) for item in value] if isinstance(value, list) else value

    parts = [body["tools"], body.get("system") or body.get("instructions")]
    for message in body.get("messages") or body["input"]:
        blocks = message["content"] if "system" in body else [message]  # Anthropic joins a role's neighbours.
        parts += [[message.get("role"), block] for block in blocks]
    return "".join(json.dumps(plain(part)) for part in parts).encode()


@pytest.fixture
def world(tmp_path):
    with asyncio.Runner() as runner:
        world, stack = World(), contextlib.AsyncExitStack()
        runner.run(world.open(stack, tmp_path))
        yield runner, world
        runner.run(stack.aclose())


def test_any_journal_gives_requests_that_are_accepted_and_only_grow(world, stride):
    runner, world = world
    kinds = set()

    @settings(
        max_examples=40 // stride,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(FORMATS), st.lists(EVENTS, min_size=8, max_size=16))
    def check(first, events):
        for server in world.servers.values():
            server.refused.clear()
        journal = runner.run(world.live(first, events))
        assert not [fault for server in world.servers.values() for fault in server.refused]
        entries = [entry for _, entry in journal]
        assert (entries[-2].text, entries[-1].ending) == ("Fine.", "done")
        assert not [e for e in entries if isinstance(e, Ended) and "couldn't finish" in e.output]
        for (snapshot, before), (next_snapshot, after) in itertools.pairwise(world.sent):
            if snapshot == next_snapshot:
                world.compared += 1
                assert after.startswith(before)
        whole, loaded = State.of(journal), runner.run(load(world.app.engine, world.session.id)).state
        assert (whole.history, whole.marks, whole.snapshot) == (loaded.history, loaded.marks, loaded.snapshot)
        kinds.update(getattr(entry, "status", entry.kind) for entry in entries)

    check()
    assert world.compared > 100 // stride**2
    if stride == 1:
        assert {"summary", "resumed", "cleared", "denied", "waiting", "skipped", "cancelled", "direct"} <= kinds
