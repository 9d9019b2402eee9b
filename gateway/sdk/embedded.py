"""Runs one agent inside another program: the real loop, gate and journal, with no daemon, chat or config file."""

import asyncio
import contextlib
import contextvars
import inspect
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ...config.approvals import Mode
from ...config.load import Config
from ...config.network import VARIABLES
from ...config.settings import Settings
from ...core.agents.spec import AgentSpec
from ...core.contracts.cards import Card
from ...core.contracts.events import Event, Rested
from ...core.contracts.ids import new_id
from ...core.contracts.journal import Reply
from ...core.contracts.models import ModelRequest, Provider
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.questions import PosedQuestion
from ...core.contracts.sessions import Session
from ...core.contracts.store import Conflict, Store
from ...core.contracts.turns import Lineage, Turn
from ...core.contracts.workflow import Question
from ...core.loop.advance import advance
from ...core.sandbox.protection.guard import close_left_open
from ...core.store.sqlite import open_sqlite
from ...core.tools.declare import call_anyhow
from ..daemon.app import App
from ..daemon.lock import lock_home
from ..daemon.throwaway import app_in_temporary_home, throwaway_app
from ..features.approvals.local_only import refuse_cards_for_others
from .agent import Agent
from .binding import bind
from .caller import Caller
from .instance import Instance
from .loader import AgentFileError
from .results import CallMade, arguments_of, problems

log = logging.getLogger(__name__)

AgentOrFolder = Agent | str | os.PathLike[str]
Approver = bool | Callable[[CallMade], bool | Awaitable[bool]]
"""The answer to every card, or a function that is given the card's call and answers for it."""
Answerer = Callable[[Question], str | Awaitable[str | None] | None]
"""A function that is given a question and answers it: with an option, any other text, or None for no answer."""
Asked = TypeVar("Asked", CallMade, Question)

MIN_CONTEXT_WINDOW = 1_000


@contextlib.asynccontextmanager
async def open_agent(
    agent: AgentOrFolder,
    model: Provider,
    *,
    approve: Approver = False,
    answer: Answerer | None = None,
    mode: Mode = "ask",
    rules: Sequence[Mapping[str, Any]] = (),
    env: Mapping[str, str] | None = None,
    home: str | os.PathLike[str] | None = None,
    store: Store | None = None,
    context_window: int = 128_000,
) -> AsyncIterator[Instance]:
    """Runs an agent, or an agent's folder, on the program's own model, and gives its instance `default`.

    The agent has only those built-in tools that it names. Every call passes the gate, under `mode` and `rules`, which
    are as in `config.toml`. `approve` decides the cards, and with `answer` the agent may ask questions. The journal is
    in `store`, or else in the folder `home`, or else in memory. The model and a given store are left open.
    """
    if context_window < MIN_CONTEXT_WINDOW:
        raise ValueError(f"context_window must be at least {MIN_CONTEXT_WINDOW:,} tokens.")
    if not (isinstance(approve, bool) or callable(approve)):
        raise TypeError("approve must be True, False or a function of the call.")
    check_answerer(answer)
    policy = {"approvals": {"mode": mode}, "rules": rules}
    async with _reserve(store), app_for(agent, policy=policy, env=env, home=home, store=store) as (app, spec):
        app.models.add("default", _BorrowedModel(model), context_window)
        if spec.only is None:
            spec.only = (*spec.tools, "ask_user")  # That is offered only with an `answer`.
        async with running(app, partial(_clearly_approves, approve), partial(_answer_or_none, answer)):
            with program_as_caller(app, spec, "default", answers=answer is not None) as caller:
                yield Instance(caller, spec.name, "default", "")


@contextlib.asynccontextmanager
async def _reserve(store: Store | None) -> AsyncIterator[None]:
    """Keeps the program's store for one open agent, since a second would take up its work and decide its cards.

    A store has no lock, so an idle task that is named after it stands for one.
    """
    if store is None:
        yield
        return
    name = f"sayso: an agent is open on the store {id(store)}"
    if any(task.get_name() == name for task in asyncio.all_tasks()):
        raise ValueError("Another open agent has this store. Give each its own, or use instances of one agent.")
    holder = asyncio.create_task(asyncio.Event().wait(), name=name)
    try:
        yield
    finally:
        holder.cancel()
        await asyncio.wait([holder])


@contextlib.asynccontextmanager
async def app_for(
    agent: AgentOrFolder,
    *,
    policy: Mapping[str, Any] | None = None,
    env: Mapping[str, str] | None = None,
    home: str | os.PathLike[str] | None = None,
    store: Store | None = None,
) -> AsyncIterator[tuple[App, AgentSpec]]:
    """An app that holds this agent and is not running yet. The caller adds the model called "default".

    `policy` holds tables of the config. Raises `AgentFileError`, or `ValueError` for a wrong setting.
    """
    if isinstance(agent, Agent):
        name, folder = agent.name or "main", None
    else:
        folder = Path(agent).resolve()
        name = folder.name
    # The review would call the model unasked, and recall would download one.
    off = {"enabled": False}
    tables = {"agents": {name: {"dir": folder}}, "review": off, "recall": off, **(policy or {})}
    try:
        settings = Settings.model_validate(tables)
    except ValidationError as error:
        raise ValueError(problems(error, "the settings")) from None
    way_out = {variable: os.environ[variable] for variable in VARIABLES if variable in os.environ}
    env = {"PATH": os.environ.get("PATH", os.defpath), **way_out, **(env or {})}
    if home is None:
        opening = app_in_temporary_home(settings, env, store)
    else:
        opening = _app_in_lasting_home(Config(Path(home).resolve(), settings, env, frozenset()), store)
    async with opening as app:
        spec = app.engine.agents[name]
        if spec.broken:
            raise AgentFileError(spec.broken)
        if isinstance(agent, Agent):
            bind(app, spec, agent, settings.agents[name])
        spec.model = ""
        yield app, spec


@contextlib.asynccontextmanager
async def _app_in_lasting_home(config: Config, store: Store | None) -> AsyncIterator[App]:
    """An app that has the home to itself, and keeps its database there unless it is given a store."""
    if (config.home / "config.toml").exists():  # The program would take up the daemon's work, and decide its cards.
        raise ValueError(f"{config.home} has a config.toml, so it is a daemon's home. Give the program its own.")
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(lock_home(config.home))
        close_left_open(config.home)
        if store is None:
            store = await open_sqlite(config.home / "sayso.db")
            stack.push_async_callback(store.close)
        yield await stack.enter_async_context(throwaway_app(config, store))


@contextlib.contextmanager
def program_as_caller(app: App, spec: AgentSpec, instance_id: str, *, answers: bool) -> Iterator[Caller]:
    """The program, as a caller that may prompt until the block ends. It is the local owner, and runs in no session."""
    turn = Turn(LOCAL_OWNER, lineage=Lineage(answering_request=new_id() if answers else ""))
    caller = Caller(app, Session("", spec.name, instance_id), turn, seed=None)
    try:
        yield caller
    finally:
        caller.closed = True


@contextlib.asynccontextmanager
async def running(
    app: App, approves: Callable[[CallMade], Awaitable[bool]], answers: Callable[[Question], Awaitable[str | None]]
) -> AsyncIterator[None]:
    """Runs the app's sessions until the block ends. `approves` decides each card, and `answers` each question.

    If either raises, the block is cancelled and ends in that exception.
    """
    refuse_cards_for_others(app)
    runtime = app.engine.runtime
    group = asyncio.TaskGroup()
    tasks: set[asyncio.Task[None]] = set()

    def in_background(work: Coroutine[Any, Any, None]) -> None:
        task = group.create_task(work)
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    async def attend() -> None:
        async for new in _newly_waiting(app):  # One that takes long holds up no other.
            if isinstance(new, Card):
                in_background(_decide_card(app, new, approves))
            else:
                in_background(_answer_question(app, new, answers))

    try:
        await runtime.start(partial(advance, app.engine))
        async with group:
            in_background(attend())
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]  # The block's own failure, or the approver's, as it was raised.
        raise first from first.__cause__
    finally:
        await runtime.close(0)


async def answer_of(approve: Approver, call: CallMade) -> object:
    """What the program says to this call."""
    return await _put_to(approve, call) if callable(approve) else approve


def check_answerer(answer: object) -> None:
    if not (answer is None or callable(answer)):
        raise TypeError("answer must be a function of the question.")


async def answer_to(answer: Answerer | None, question: Question) -> str | None:
    """What the program says to this question. Raises `TypeError` unless that is text or None."""
    given = await _put_to(answer, question) if answer else None
    if not (given is None or isinstance(given, str)):
        raise TypeError(f"`answer` must return text or None, not {type(given).__name__}.")
    return given


async def _put_to(function: Callable[[Asked], object], asked: Asked) -> object:
    if inspect.iscoroutinefunction(function):
        return await call_anyhow(function, asked)
    return await call_anyhow(_ask_in_own_thread, function, asked)


async def _ask_in_own_thread(function: Callable[[Asked], object], asked: Asked) -> object:
    """Runs a plain function, which may wait for a person. In asyncio's few shared threads it would stall all tools."""
    thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sayso-approve")
    try:
        answer = await asyncio.wrap_future(thread.submit(contextvars.copy_context().run, function, asked))
    finally:
        thread.shutdown(wait=False)
    return await answer if inspect.isawaitable(answer) else answer


async def _clearly_approves(approve: Approver, call: CallMade) -> bool:
    """Only True approves: the text "no" is as truthy as "yes". A fault denies this call and disturbs no other."""
    try:
        return await answer_of(approve, call) is True
    except Exception:  # The program's code may raise anything.
        log.exception("`approve` failed, so the call to %s is denied", call.name)
        return False


async def _answer_or_none(answer: Answerer | None, question: Question) -> str | None:
    """A fault leaves this question with no answer, and disturbs no other."""
    try:
        return await answer_to(answer, question)
    except Exception:  # The program's code may raise anything.
        log.exception("`answer` failed, so a question gets no answer")
        return None


async def _newly_waiting(app: App) -> AsyncIterator[Card | PosedQuestion]:
    """Gives each waiting card and question once, beginning with those that an earlier run of the program left."""
    rested = asyncio.Event()

    def hear(event: Event) -> None:
        if isinstance(event, Rested):
            rested.set()

    app.engine.runtime.listen(None, hear)
    given: set[str] = set()
    while True:
        rested.clear()
        waiting: list[Card | PosedQuestion] = [*await app.cards.waiting(), *await app.questions.waiting()]
        for one in waiting:
            if one.id not in given:
                yield one
        given = {one.id for one in waiting}
        await rested.wait()


async def _decide_card(app: App, card: Card, approves: Callable[[CallMade], Awaitable[bool]]) -> None:
    """Asks the program about the card's call, and casts its vote."""
    call = CallMade(card.wait.call.name, arguments_of(card.wait.call), "waiting", preview=card.preview.body)
    await app.cards.vote(card.id, LOCAL_OWNER, "approve" if await approves(call) else "deny")


async def _answer_question(
    app: App, question: PosedQuestion, answers: Callable[[Question], Awaitable[str | None]]
) -> None:
    """Asks the program, which stands in for whoever the question is for."""
    text = await answers(Question(question.text, question.options))
    if text and text.strip():
        await app.questions.answer(question.id, text)
        return
    with contextlib.suppress(Conflict):  # It has ended meanwhile.
        await app.engine.commit(await app.questions.give_up(question.id, "Nobody answered the question."))


@dataclass(frozen=True, slots=True)
class _BorrowedModel:
    """The program's model, which stays open when the app closes its own."""

    model: Provider

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        """The model's reply, checked for the commonest slip in a first provider."""
        reply = await self.model.complete(request, on_text)
        if not isinstance(reply, Reply):
            raise TypeError(f"the model's complete() must return a Reply, not {type(reply).__name__}")
        return reply

    async def close(self) -> None:
        """Does nothing, as the model is the program's to close."""
