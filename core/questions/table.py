"""How questions are stored: their table, their timers, and what retention and erasure do with them."""

from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from typing import get_args

from ..contracts.inbox import Alarm, Settled
from ..contracts.questions import QUESTION_EXPIRY, PosedQuestion, QuestionState
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Store, Take
from ..store.table import Table
from ..store.traces import Traces
from ..store.upkeep import ForAge, Work

ANSWER_ARRIVED = "answer_arrived"
"""The name of the alarm at which all of an answer has arrived."""


async def _long_over(store: Store, before: float) -> AsyncIterator[list[Op]]:
    for state in get_args(QuestionState):
        if state != "waiting":
            async for record in QUESTIONS.older(store, before, tag=state):
                yield [QUESTIONS.delete(record.key)]


async def _timers(store: Store, skipped: Collection[str]) -> list[Op]:
    waiting = (await QUESTIONS.find(store, tag="waiting")).values()
    return [timer(question) for question in waiting]


async def _erase_session(store: Store, session: Session) -> list[Op]:
    """A child's questions are scoped to its root."""
    questions = (await QUESTIONS.find(store, scope=session.root_id)).values()
    return [QUESTIONS.delete(q.id) for q in questions if session.id in (q.root, q.wait.session)]


async def _erase_person(store: Store, traces: Traces) -> None:
    """Questions that were for them go. Others' questions lose the answer that they gave."""
    for record, question in await QUESTIONS.rows(store):
        stays = not traces.sessions & {question.root, question.wait.session}
        is_theirs = question.person.id in traces.ids
        if is_theirs or (question.address and question.address.room in traces.chats):
            ops: list[Op] = [QUESTIONS.delete(question.id), Take(timer_key(question), required=False)]
            if question.state == "waiting" and stays and not is_theirs:
                ended = Settled(question.wait, "cancelled", "The person who was asked is no longer here.")
                ops.append(Ingest(question.wait.session, ended))
            traces.add("questions", *ops)
        elif stays and question.answered_by and question.answered_by.id in traces.ids:
            cleaned = replace(question, arriving=(), more_coming=False, answered_by=None, answer="")
            traces.add("answers to questions", QUESTIONS.rewrite(record, cleaned))


QUESTIONS = Table(
    "question",
    PosedQuestion,
    kept=ForAge("work", "questions", expired=_long_over),
    on_erase_person=_erase_person,
    on_restore="stopped with its session",
    on_erase_session=_erase_session,
    timers=_timers,
    work=Work("a waiting question", tag="waiting", child=lambda question: question.wait.session),
)
"""Scoped to the question's root session, and tagged with its state."""


def timer(question: PosedQuestion) -> Op:
    """The timer at which the question expires."""
    return Ingest(question.wait.session, Alarm(QUESTION_EXPIRY, question.id), question.expires, timer_key(question))


def timer_key(question: PosedQuestion) -> str:
    return f"expire:{question.id}"
