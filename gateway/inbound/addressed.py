"""What becomes of a message that someone with access addresses to the bot: a command's answer, or a turn."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...channels.protocol import Inbound
from ...core.contracts.attachments import Attachment
from ...core.contracts.inbox import Ask, Note
from ...core.contracts.journal import Notice, Said
from ...core.contracts.people import Person
from ...core.contracts.sessions import Session
from ...core.contracts.store import Conflict, Ingest, Op, Open, StoreError, Take
from ...core.contracts.turns import Turn
from ...core.loop.titles import TITLE_LENGTH
from ...core.text.cuts import cut
from ...core.text.markup import clip, code, escape
from ..daemon.app import App
from ..features.questions.in_chats import PossibleAnswer
from . import attachments, downtime
from .commands import Answer, Invocation
from .overheard import IN_THE_CHAT
from .rate_limit import counted

log = logging.getLogger(__name__)

MAX_TEXT = 200_000
"""The most characters in a message, and in the message that it quotes."""
_GATHER = 1.0  # Seconds that a turn waits for the rest of an album or a split paste.
_GATHER_FILE = 30.0  # The same while the album's next file is being downloaded.


@dataclass(frozen=True, slots=True)
class Addressed:
    """A message that someone with access has addressed to the bot. Its text and its quote are already masked."""

    app: App
    message: Inbound
    person: Person
    session: Session
    overheard: tuple[str, ...]
    file_limit: int

    async def answer(self) -> Answer:
        """What to say at once, and all that is to be stored. It has a `request` if a model will read the message."""
        app, message = self.app, self.message
        call = Invocation(
            self.person, message.address, self.session, message.text, message.sent, has_files=bool(message.files)
        )
        if message.expired:
            return await downtime.expired(app, call)
        if len(message.text) > MAX_TEXT:
            return Answer(f"That is over the limit of {MAX_TEXT:,} characters, so I didn't read it. Send it as a file.")
        if message.files:
            return await self._with_files(call)
        answer = await self._command(call) or self._conversation()
        if answer.request is None:
            return self._unread(answer, [])
        count = await counted(app, call)
        if isinstance(count, Answer):
            return count
        return await self._queued(replace(answer, ops=[*count, *answer.ops]), [], [])

    async def _with_files(self, call: Invocation) -> Answer:
        """The answer to a message that has files.

        Files are saved whatever the message says, so that even a command that takes none loses none.
        """
        app, message = self.app, self.message
        count = await counted(app, call)
        if isinstance(count, Answer):
            return count
        # A count can conflict, which must not repeat a download, so it has a commit of its own.
        early = list(count)
        if message.more_coming:
            early += [self._opening(), *await self._postpone(_GATHER_FILE)]
        if early:
            await app.engine.commit(early)
        saved, problems = await self._save()
        if problems and not (saved or message.text or message.quote):
            answer = Answer()
        else:
            answer = await self._command(call) or self._conversation()
            if answer.request:
                answer = await self._queued(answer, saved, problems)
            else:
                answer = self._unread(answer, saved)
        if message.more_coming and not answer.request:
            answer = replace(answer, ops=[*await self._postpone(_GATHER), *map(self._after_the_album, answer.ops)])
        return _with_remarks(answer, [escape(problem) for problem in problems])

    async def _save(self) -> tuple[list[Attachment], list[str]]:
        if not (agent := self.app.engine.agents.get(self.session.agent)):
            return [], [f"No file was saved, because the agent {self.session.agent} is no longer configured."]
        workspace = agent.workspace_of(self.session)
        saved, problems = await attachments.save(self.message.files, workspace, self.file_limit)
        return await self.app.pictures.keep_received(self.session.id, workspace, saved), problems

    async def _command(self, call: Invocation) -> Answer | None:
        """The answer of the command that the message holds. None if it holds none."""
        try:
            return await self.app.commands.answer(call)
        except (StoreError, Conflict):
            raise
        except Exception as error:  # Left unacknowledged, the message would come again and hold up its platform.
            log.exception("A command failed")
            return Answer.of_failure(error)

    def _conversation(self) -> Answer:
        """The answer to a message that is no command: a turn for the model."""
        return Answer(request=Ask(Turn(self.person, chat=True), (Said(self.person, self.message.text),)))

    async def _queued(self, answer: Answer, saved: Sequence[Attachment], problems: Sequence[str]) -> Answer:
        """Adds the operations that queue the answer's request, with all that came with the message."""
        assert answer.request is not None
        quote, attached = cut(self.message.quote, MAX_TEXT, IN_THE_CHAT), self.message.quote_is_attached
        entries = [
            replace(entry, quote=quote, quote_is_attached=attached, overheard=self.overheard, attachments=tuple(saved))
            if isinstance(entry, Said)
            else entry
            for entry in answer.request.entries
        ]
        ask, taken = await self._gathered(Ask(answer.request.turn, (*entries, *map(Notice, problems))))
        due = time.time() + _GATHER if self.message.more_coming else 0.0
        if answered := await PossibleAnswer(self.app.questions, self.message, self.person).taken(ask, due):
            return replace(answer, ops=[self._opening(), *answer.ops, *taken, *answered])
        queued = Ingest(self.session.id, ask, due, batch=self.person.id)
        self.app.heard.watch(self.session.id, queued.key, self.person, self.message.address)
        return replace(answer, ops=[self._opening(), *answer.ops, *taken, queued])

    async def _gathered(self, ask: Ask) -> tuple[Ask, list[Op]]:
        """Makes one request of a command and the other parts of its album or paste, whichever of them came first.

        The parts of a plain message need none of this, since they join one another's turn.
        """
        now = time.time()
        held = {
            row.key: row.input
            for row in await self.app.store.inbox(self.session.id)
            if row.due > now and isinstance(row.input, Ask) and row.input.turn.person.id == self.person.id
        }
        if not ask.turn.chat:
            parts = {key: part for key, part in held.items() if part.turn.chat}
            entries = [entry for part in parts.values() for entry in part.entries]
            return Ask(ask.turn, (*ask.entries, *entries)), [Take(key) for key in parts]
        if held:
            key, latest = held.popitem()
            if not latest.turn.chat and latest.turn.driver == "model":
                return Ask(latest.turn, (*latest.entries, *ask.entries)), [Take(key)]
        return ask, []

    def _unread(self, answer: Answer, saved: Sequence[Attachment]) -> Answer:
        """For a command that no model reads: says what came with it and was not used."""
        remarks, ops = [], list[Op]([Open(self.session)])
        if saved:
            paths = [file.path for file in saved]
            remarks.append(f"Saved as {', '.join(map(code, paths))}, but not given to this command. Use the path.")
            notice = Notice(f"These files came with a command, and were saved: {', '.join(paths)}")
            ops.append(Ingest(self.session.id, Note((notice,))))
        # A reply is also how people call the bot or answer a card, so most commands mean nothing by their quote.
        if self.message.quote and not self.message.quote_is_attached and answer.takes_words:
            remarks.append("This command reads only your own words, and not the message that you replied to.")
        return _with_remarks(replace(answer, ops=[*ops, *answer.ops]), remarks)

    def _opening(self) -> Op:
        """The operation that stores the session if it is new, with this message as its title."""
        return Open(replace(self.session, title=clip(self.message.text, TITLE_LENGTH)))

    async def _postpone(self, seconds: float) -> list[Op]:
        """Sets when the turn starts, or the question is answered, that is gathering this person's messages."""
        asking = await PossibleAnswer(self.app.questions, self.message, self.person).gathering_sessions()
        due = time.time() + seconds
        return [Ingest(session, Note(()), due, batch=self.person.id) for session in {self.session.id, *asking}]

    def _after_the_album(self, op: Op) -> Op:
        """A command's own turn, such as `/run`'s, waits until the album's other files are saved."""
        if isinstance(op, Ingest) and isinstance(op.input, Ask) and op.session == self.session.id:
            return replace(op, due=time.time() + _GATHER, batch=self.person.id)
        return op


def _with_remarks(answer: Answer, remarks: Sequence[str]) -> Answer:
    """The answer, with these paragraphs before its own text."""
    return replace(answer, markdown="\n\n".join(filter(None, (*remarks, answer.markdown))))
