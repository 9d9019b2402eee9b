"""Lets a tool, a handler or a program ask a person, and wait for the answer."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.contracts.people import Address
from ...core.contracts.sessions import Session
from ...core.questions.for_code import DRIVER, question_call
from .caller import Caller
from .following import settled
from .requests import REQUESTS, submit
from .results import AgentError, Result, calls_made


async def ask_person(
    caller: Caller, text: str, options: Sequence[str], expires: float | str | None, chat: Address | None
) -> str:
    """The answer from this chat, or with None from the program that the caller works for. Raises `AgentError`.

    The question waits in a session of its own, since the caller's is held by the code that asks.
    """
    caller.check_open()
    app, place, call = caller.app, caller.session, question_call(text, options, expires, chat)
    ticket = caller.key("ask", text, *options)
    session = Session(
        ticket[:20], place.agent, place.instance_id, None, place.root_id, place.workspace, "question", kind="question"
    )
    if not await REQUESTS.get(app.store, ticket):  # Else this code asked it before a restart.
        await submit(app, session, replace(caller.next_turn(ticket), driver=DRIVER), [call])
    with caller.waiting():
        outcome = (await settled(app, ticket, session.id, check=caller.check_open)).outcome
    assert outcome
    if outcome.ending == "done":
        return outcome.output
    statuses = [made.status for made in calls_made(outcome) if made.status in ("expired", "undeliverable")]
    raise AgentError(statuses[0] if statuses else outcome.ending, Result(outcome.output, 0, (), None))
