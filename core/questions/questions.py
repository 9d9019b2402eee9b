"""A question's life: asked, and then answered, expired, cancelled or found undeliverable, exactly once."""

import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from ..clock.leaps import SLACK
from ..clock.second_timers import second_timer
from ..contracts.attachments import Attachment
from ..contracts.inbox import Alarm, Note, Settled, Stop
from ..contracts.journal import Notice, Said
from ..contracts.outgoing import ShowCard, Text
from ..contracts.people import LOCAL_OWNER, Address, Person, is_errand
from ..contracts.questions import PosedQuestion, QuestionState
from ..contracts.store import Conflict, Ingest, Op, Send, Take
from ..contracts.tools import Context, Output, ToolError
from ..loop.engine import Engine, LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import ends, stops
from ..text.markup import clip, escape
from . import answers
from .table import ANSWER_ARRIVED, QUESTIONS, timer, timer_key
from .wording import checked

_SHOWN = 200
"""The characters of an answer that the question's record keeps."""
_EXPIRED = "Nobody answered the question before it expired."
_OVER: dict[QuestionState, str] = {
    "waiting": "This question was already answered.",
    "answered": "This question was already answered.",
    "expired": "This question has expired.",
    "cancelled": "This question was cancelled.",
    "undeliverable": "This question could not be delivered, so it was closed.",
}


@dataclass(frozen=True, slots=True)
class Attempt:
    """What comes of one attempt to answer a question."""

    remark: str
    """For the person who tried."""
    counts: bool = False
    ops: Sequence[Op] = ()
    """Conditional on the question being unchanged. After a `Conflict`, try again."""


@dataclass(slots=True)
class Questions:
    """Asks, finds and settles questions. Other subjects reach them through it, as `App.questions`.

    Most methods give operations for the caller to commit, which conflict if the question has changed meanwhile.
    """

    engine: Engine
    lifetime: float
    """The seconds for which a question waits, unless its code says otherwise."""
    transcribe: Callable[[Run, Attachment], Awaitable[str]] = field(init=False)
    """Gives the words of a voice note in the session's workspace. Raises `ToolError`."""

    # Finding

    async def get(self, question_id: str) -> PosedQuestion | None:
        return await QUESTIONS.get(self.engine.store, question_id)

    async def waiting(self, root: str | None = None) -> list[PosedQuestion]:
        """The questions that wait, oldest first: all of them, or those of one session and the work under it."""
        return list((await QUESTIONS.find(self.engine.store, scope=root, tag="waiting")).values())

    async def waiting_in(self, address: Address) -> list[PosedQuestion]:
        """The questions that wait in this chat, in any of its threads."""
        return [q for q in await self._naming(address.chat) if q.address and q.address.room == address.room]

    async def holding_up(self, ticket: str) -> tuple[PosedQuestion, ...]:
        """The waiting questions that keep a program's request from its outcome, however deep in its work they are."""
        found = ((question, question.wait.turn) for question in await self._naming(ticket))
        return tuple(q for q, turn in found if turn.lineage.answering_request == ticket or turn.works_for(ticket))

    async def _naming(self, name: str) -> list[PosedQuestion]:
        """The waiting questions that hold this name. Decoding all the others would slow every message and poll."""
        store, quoted = self.engine.store, json.dumps(name, ensure_ascii=False)
        records = (record for record in await store.records(QUESTIONS.kind, tag="waiting") if quoted in record.data)
        return [question for record in records if (question := QUESTIONS.load(store, record))]

    def is_for(self, question: PosedQuestion, person: Person, address: Address | None) -> bool:
        """Whether the person may answer it from this chat, or with None from a program."""
        asked_in, identity = question.address, self.engine.directory.identity
        if person.role == "stranger" or (address and not (asked_in and asked_in.room == address.room)):
            return False
        if identity(person.id) == identity(question.person.id) or (address and asked_in and asked_in.private):
            return True
        return is_for_owners(question) and person.role == "owner"

    # Asking

    async def ask(
        self,
        context: Context,
        text: str,
        options: Sequence[str],
        address: Address | None,
        *,
        for_code: bool = False,
        lifetime: float | None = None,
    ) -> Output:
        """Parks the call on a question. Nothing is asked until the output is committed. Raises `ToolError`."""
        text, options = checked(text, options)
        session, now = context.session, time.time()
        this = (session.id, context.person.id, context.mask(text), tuple(map(context.mask, options)), address)
        for earlier in await self.waiting(session.root_id):
            if (earlier.wait.session, earlier.person.id, earlier.text, earlier.options, earlier.address) == this:
                return Output(park=earlier.wait)
        expires = now + (lifetime or self.lifetime)
        wait = context.wait("question")
        question = PosedQuestion(wait, session.root_id, text, options, address, for_code, now, expires)
        shown = drawing_of(question, replacing=session.id)
        return Output(ops=[_put(question, 0), timer(question), *shown], park=wait)

    # Answering. The caller has checked that the question `is_for` the person.

    async def choose(self, question_id: str, person: Person, place: int) -> Attempt:
        """What a press of the button for the option in this place would do."""
        question, version = await QUESTIONS.versioned(self.engine.store, question_id)
        if question is None or not 0 <= place < len(question.options):
            return Attempt("That question no longer exists.")
        if refusal := await self._refusal(question, version):
            return refusal
        option = question.options[place]
        answered = replace(question, answered_by=person, answer=option)
        ops = _end(answered, version, "answered", answers.result_of_choice(question, option))
        return Attempt(f"You chose: {option}", True, ops)

    async def write(
        self, question_id: str, person: Person, message: Sequence[Said | Notice], *, rest_by: float = 0.0
    ) -> Attempt:
        """What a message in answer would do. With `rest_by`, more of it may arrive until then."""
        question, version = await QUESTIONS.versioned(self.engine.store, question_id)
        if question is None:
            return Attempt("That question no longer exists.")
        is_further_part = question.state == "waiting" and question.more_coming and question.answered_by == person
        if not is_further_part and (refusal := await self._refusal(question, version)):
            return refusal
        whole = (*question.arriving, *message)
        question = replace(question, arriving=whole, more_coming=bool(rest_by), answered_by=person)
        if rest_by or (question.for_code and answers.has_voice(whole)):
            alarm = Ingest(question.wait.session, Alarm(ANSWER_ARRIVED, question.id), rest_by, batch=person.id)
            return Attempt("Answered.", True, [_put(question, version), alarm])
        return Attempt("Answered.", True, _end_with_message(question, version))

    async def answer(self, question_id: str, text: str) -> Attempt:
        """Answers for a program, as the local owner, and commits the answer."""
        while True:
            attempt = await self.write(question_id, LOCAL_OWNER, [Said(LOCAL_OWNER, text)])
            with contextlib.suppress(Conflict):  # Someone else got there first: look again.
                await self.engine.commit(attempt.ops)
                return attempt

    async def _refusal(self, question: PosedQuestion, version: int) -> Attempt | None:
        """Why the question takes no answer now. None if it does."""
        if question.state != "waiting" or question.arriving:
            return Attempt(_OVER[question.state])
        if time.time() >= question.expires:
            return Attempt(_OVER["expired"], ops=_end(question, version, "expired", _EXPIRED))
        # An answer that is queued behind a stop would set the stopped work going again.
        for session_id in dict.fromkeys((question.root, question.wait.session)):
            queued = (row.input for row in await self.engine.store.inbox(session_id))
            if any(isinstance(value, Stop) and ends(value, question.wait.turn) for value in queued):
                return Attempt(_OVER["cancelled"])
        return None

    async def finish_answer(self, run: Run, alarm: Alarm) -> LoopStep:
        """Handles the alarm at which all of an answer has arrived."""
        question, version = await QUESTIONS.versioned(self.engine.store, alarm.ref)
        if question is None or question.state != "waiting" or not question.arriving:
            return LoopStep()
        return LoopStep(ops=await self._finished(run, question, version))

    async def _finished(self, run: Run, question: PosedQuestion, version: int) -> list[Op]:
        """Code can't hear a voice note, so if that can't be transcribed, the question goes on waiting."""
        try:
            whole = [await self._with_speech(run, part) if question.for_code else part for part in question.arriving]
        except ToolError as error:
            assert question.address is not None
            told = Text(escape(f"I couldn't transcribe the voice note: {error}. Please type your answer."))
            reopened = replace(question, arriving=(), more_coming=False, answered_by=None)
            return [_put(reopened, version), Send(question.address, told)]
        return _end_with_message(replace(question, arriving=tuple(whole)), version)

    async def _with_speech(self, run: Run, part: Said | Notice) -> Said | Notice:
        if not isinstance(part, Said):
            return part
        spoken = [await self.transcribe(run, file) for file in part.attachments if file.voice]
        return replace(part, text="\n".join(filter(None, (part.text, *spoken))))

    # Ending with no answer

    async def expire(self, run: Run, alarm: Alarm) -> LoopStep:
        """Handles a question's timer. An answer that is still arriving came in time."""
        question, version = await QUESTIONS.versioned(self.engine.store, alarm.ref)
        if question is None or question.state != "waiting":
            return LoopStep()
        ops = await self._finished(run, question, version) if question.arriving else []
        if not any(isinstance(op, Ingest) for op in ops):
            ops = _end(replace(question, answered_by=None), version, "expired", _EXPIRED)
        return LoopStep(ops=[op for op in ops if not isinstance(op, Take)])  # The loop itself takes this timer's row.

    async def set_timers_right(self) -> None:
        """Gives a second timer to each question that was asked at a time which, by the clock now, has not come yet."""
        ahead = await QUESTIONS.find(self.engine.store, tag="waiting", since=time.time() + SLACK)
        await self.engine.commit(
            [second_timer(q.wait.session, timer_key(q), q.created, q.expires) for q in ahead.values()]
        )

    async def give_up(self, question_id: str, why: str) -> list[Op]:
        """Ends a question that can't be put to anyone. Its call gets the sentence `why`."""
        question, version = await QUESTIONS.versioned(self.engine.store, question_id)
        if question is None or question.state != "waiting":
            return []
        return [op for op in _end(question, version, "undeliverable", why) if not isinstance(op, Send)]

    async def cancel(self, run: Run, stop: Stop) -> list[Op]:
        """Cancels the questions of every turn here that this person may stop, and stops those that code has asked."""
        ops: list[Op] = []
        here = run.session.id
        for record, question in await QUESTIONS.rows(self.engine.store, scope=run.session.root_id, tag="waiting"):
            if not stops(stop.person, question.wait.turn):
                continue
            if question.wait.session == here:
                notice = Notice(f"The question “{clip(question.text, 80)}” was cancelled.")
                ops += [*_close(question, record.version, "cancelled"), Ingest(here, Note((notice,)))]
            elif question.root == here:
                ops.append(Ingest(question.wait.session, stop))
        return ops

    async def cancel_abandoned(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """Stops the questions that this turn's code was waiting for when it was cut off, or when it gave up."""
        if not (run.agent.tools or run.agent.handler):
            return []
        asker = run.turn.ticket or run.turn.id
        left = [q for q in await self.waiting(run.session.root_id) if q.wait.turn.lineage.prompted_by == asker]
        return [Ingest(q.wait.session, Stop(q.person)) for q in left if q.for_code]


def is_for_owners(question: PosedQuestion) -> bool:
    """Whether it is asked for a program or an errand. Neither is in any chat, so the owners stand in for them."""
    return question.person.id == LOCAL_OWNER.id or is_errand(question.person.id)


def drawing_of(question: PosedQuestion, *, message_id: str = "", replacing: str = "") -> list[Op]:
    """The operation that draws the question in its chat, if it has one. `replacing` is as in `Send.session`."""
    show = ShowCard(question.id, message_id, is_question=True)
    return [Send(question.address, show, replacing)] if question.address else []


def _put(question: PosedQuestion, version: int) -> Op:
    """Retention counts from the question's end, and a clock that was ahead is found by its start."""
    at = question.created if question.state == "waiting" else None
    return QUESTIONS.put(question.id, question, scope=question.root, tag=question.state, at=at, expect=version)


def _close(question: PosedQuestion, version: int, state: QuestionState) -> list[Op]:
    """Stores the question in its last state, takes its timer away, and draws its message again."""
    closed = replace(question, state=state, arriving=(), more_coming=False)
    return [_put(closed, version), Take(timer_key(question), required=False), *drawing_of(question)]


def _end(question: PosedQuestion, version: int, state: QuestionState, result: str) -> list[Op]:
    """Closes the question, and gives its call this result, along with any message that answered it."""
    if state == "answered":
        settled = Settled(question.wait, "ok", result, entries=question.arriving)
    else:
        settled = Settled(question.wait, state, result)
    return [*_close(question, version, state), Ingest(question.wait.session, settled)]


def _end_with_message(question: PosedQuestion, version: int) -> list[Op]:
    answered = replace(question, answer=clip(answers.in_short(question, question.arriving), _SHOWN))
    return _end(answered, version, "answered", answers.result_of_message(question, question.arriving))
