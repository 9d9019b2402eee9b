"""What the send path and the intake ask of questions: how to show one, and what a click or a message does to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....channels.protocol import Click, Inbound, Limits, Part
from ....core.clock.leaps import SLACK
from ....core.contracts.inbox import Ask
from ....core.contracts.journal import Notice, Said
from ....core.contracts.outgoing import ShowCard
from ....core.contracts.people import Address, Person
from ....core.contracts.questions import PosedQuestion
from ....core.contracts.store import Op, Store
from ....core.questions.questions import Attempt, Questions, drawing_of
from ....core.questions.table import QUESTIONS
from ....core.questions.wording import option_meant
from . import view
from .tables import MESSAGES


@dataclass(frozen=True, slots=True)
class QuestionDrawing:
    """A question as its chat is to see it now."""

    question_id: str
    parts: Sequence[Part]
    message_id: str | None
    """The message that already shows the last part, which is to be edited."""

    def sent_as(self, message_id: str) -> Op:
        """The operation that remembers the new message, so that later drawings edit it."""
        return MESSAGES.put(self.question_id, message_id, scope=self.question_id)


async def draw_question(store: Store, show: ShowCard, limits: Limits) -> QuestionDrawing | None:
    """None if the question is gone."""
    question = await QUESTIONS.get(store, show.card_id)
    if question is None:
        return None
    message_id = show.message_id or await MESSAGES.get(store, question.id)
    return QuestionDrawing(question.id, view.draw(question, limits), message_id)


async def shown_again(questions: Questions, address: Address) -> list[Op]:
    """The operations that draw the questions which wait at this address, for a screen that has just opened."""
    waiting = await questions.waiting_in(address)
    return [op for question in waiting if question.address == address for op in drawing_of(question)]


async def clicked_option(questions: Questions, click: Click, person: Person, address: Address) -> Attempt | None:
    """What the click does. None if its button is not a question's. `address` is the chat as Sayso knows it."""
    chosen = view.read_click(click.data)
    if chosen is None:
        return None
    question_id, place = chosen
    question = await questions.get(question_id)
    if question is None:
        return Attempt("That question no longer exists.")
    if not questions.is_for(question, person, address):
        return Attempt("This question is for someone else.")
    attempt = await questions.choose(question_id, person, place)
    if await MESSAGES.get(questions.engine.store, question_id) == click.message_id:
        return attempt
    # A question that was sent twice has a copy that Sayso doesn't know of until it is clicked.
    return replace(attempt, ops=[*attempt.ops, *drawing_of(question, message_id=click.message_id)])


@dataclass(frozen=True, slots=True)
class PossibleAnswer:
    """A message from someone with access, and the questions in its chat that it may answer."""

    questions: Questions
    message: Inbound
    person: Person

    async def is_meant_for_the_bot(self) -> bool:
        """Whether a message in a group answers a question, though it doesn't address the bot.

        In a thread, the next one does. In the open group, people talk of other things, so only an option does.
        """
        message = self.message
        if message.text.lstrip().startswith("/"):
            return False
        return any(
            message.follow_up or question.more_coming or option_meant(message.text, question.options)
            for question in await self._candidates()
        )

    async def gathering_sessions(self) -> list[str]:
        """The sessions that wait for the rest of an album or a paste, of which this message may be a part."""
        return [question.wait.session for question in await self._candidates() if question.more_coming]

    async def taken(self, ask: Ask, rest_by: float) -> Sequence[Op]:
        """The operations that make an answer of the message, in place of its own turn. Empty if it is none."""
        if not ask.turn.chat:
            return ()
        for question in await self._candidates():
            entries = [self._without_question(e, question) for e in ask.entries if isinstance(e, Said | Notice)]
            attempt = await self.questions.write(question.id, self.person, entries, rest_by=rest_by)
            if attempt.counts:
                return attempt.ops
        return ()

    async def _candidates(self) -> list[PosedQuestion]:
        """The question that the message replies to, or else those that it may answer, the latest first."""
        message = self.message
        if message.edit_of or message.from_app:
            return []
        theirs = [
            question
            for question in reversed(await self.questions.waiting_in(message.address))
            # A message that was held up by downtime can't answer what was asked after it was written.
            if self.questions.is_for(question, self.person, message.address) and message.sent > question.created - SLACK
        ]
        replied_to = [question for question in theirs if await self._replies_to(question)]
        here = [question for question in theirs if question.address and question.address.key == message.address.key]
        return replied_to or sorted(here, key=lambda question: not question.more_coming)

    async def _replies_to(self, question: PosedQuestion) -> bool:
        """Whether the message quotes the question, or is in a thread that was opened under it."""
        thread = self.message.address.thread
        if view.is_quoted(question, self.message.quote):
            return True
        return bool(thread) and await MESSAGES.get(self.questions.engine.store, question.id) == thread

    @staticmethod
    def _without_question(entry: Said | Notice, question: PosedQuestion) -> Said | Notice:
        """Whoever asked knows the question, and as a quote it would count as text from outside."""
        return replace(entry, quote="") if isinstance(entry, Said) and view.is_quoted(question, entry.quote) else entry
