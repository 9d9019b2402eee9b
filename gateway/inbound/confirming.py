"""The one way in which a chat command shows what it would erase, and erases exactly that once it is confirmed."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ...core.contracts.outgoing import Button
from ...core.contracts.store import Store
from ...core.contracts.verbatim import Verbatim
from ...core.store.keys import key_of
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy
from ...core.text.markup import code
from .commands import Answer, Handler, Invocation

_REPLY = re.compile(r"(confirm|cancel) ([0-9a-f]{10})")


@dataclass(frozen=True, slots=True)
class Erasure:
    """What a command would erase. Making one changes nothing."""

    shown: str
    """Markdown that says what will go."""
    items: tuple[str, ...]
    """Names each thing as it is now. If these differ by the time of the answer, the question is put again."""
    perform: Callable[[], Awaitable[Answer]]
    verb: str = "Erase"


@dataclass(frozen=True, slots=True)
class Question:
    """An erasure that has been shown to a person, and waits for them to confirm or cancel it."""

    text: str
    """What followed the command's name."""
    token: Verbatim


QUESTIONS = Table(
    "erasure_question", Question, kept="with its session", on_erase_person=TheirsBy("tag"), on_restore="kept"
)
"""The latest of each command, chat and person. Scoped to the session, and tagged with the person's id."""


def confirming(store: Store, name: str, plan: Callable[[Invocation], Awaitable[Erasure | Answer]]) -> Handler:
    """The handler of a command that may erase several things.

    `plan` runs again at the confirmation, so the person's rights are those that they have then.
    """

    async def handler(call: Invocation) -> Answer:
        key = key_of(name, call.address.room, call.person.id)
        if not (reply := _REPLY.fullmatch(call.text.strip())):
            planned = await plan(call)
            return _ask(name, key, call, planned) if isinstance(planned, Erasure) else planned
        question = await QUESTIONS.get(store, key)
        if question is None or question.token != reply[2]:
            return Answer("Nothing was changed: that question was someone else's, or is no longer open.")
        call = replace(call, text=question.text)
        answer = Answer("Nothing was changed.") if reply[1] == "cancel" else await plan(call)
        if isinstance(answer, Erasure):
            if _token(call, answer) != question.token:
                return _ask(name, key, call, replace(answer, shown=f"That has changed meanwhile.\n\n{answer.shown}"))
            answer = await answer.perform()
        return replace(answer, ops=[*answer.ops, QUESTIONS.delete(key)])

    return handler


def _ask(name: str, key: str, call: Invocation, erasure: Erasure) -> Answer:
    token = _token(call, erasure)
    yes, no = f"/{name} confirm {token}", f"/{name} cancel {token}"
    return Answer(
        f"{erasure.shown}\n\nThis can't be undone. To go ahead, press {erasure.verb} or write {code(yes)}.",
        [QUESTIONS.put(key, Question(call.text, token), scope=call.session.id, tag=call.person.id)],
        (Button(erasure.verb, yes, "danger"), Button("Cancel", no)),
    )


def _token(call: Invocation, erasure: Erasure) -> str:
    """A short digest that binds a confirmation to the person, the command's text and the things that were shown."""
    bound = (call.person.id, call.session.instance, call.text, erasure.items)
    return hashlib.sha256(repr(bound).encode()).hexdigest()[:10]
