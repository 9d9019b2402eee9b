"""Takes what an adapter received: checks access, routes it, and stores it exactly once."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

from ...channels.protocol import Click, CommandInfo, Inbound, SendError
from ...core.contracts.events import Posted
from ...core.contracts.inbox import Note
from ...core.contracts.outgoing import Text
from ...core.contracts.people import Address, Person
from ...core.contracts.store import Claim, Conflict, Ingest, Op, Send, Store
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table
from ...core.store.traces import Traces
from ...core.store.upkeep import ForAge, Restoring, TheirsIf
from ...core.text.markup import escape
from ..access.activity import note_activity
from ..access.people import ADMITTED
from ..access.stored_names import note_group_name
from ..daemon.app import App
from ..features.app_triggers.limits import person_stepped_in
from ..features.app_triggers.naming import find_route
from ..features.app_triggers.posts import Passed, take_post
from ..features.approvals.in_chats import CardClick
from ..features.questions.in_chats import PossibleAnswer, clicked_option
from ..outbound.link import Link
from . import downtime, edits
from .addressed import Addressed
from .commands import Answer
from .forwards import Forwards
from .masking import masked, masked_for
from .overheard import NEARBY, Nearby, line_of

_HOLD = 1.0  # Seconds that a turn waits for the rest of a request, unless that message's arrival sets another time.


@dataclass(frozen=True, slots=True)
class Ignored:
    """A note of a message that got no turn, for whoever wonders why the bot was silent."""

    where: str
    sender: str
    reason: str
    at: float
    fix: str = ""
    """For an app's message, what would have it start a turn."""


IGNORED = Table(
    "ignored",
    Ignored,
    kept=ForAge("work"),
    on_erase_person=TheirsIf(lambda traces, ignored: traces.wrote(f"{ignored.sender}: "), "notes of ignored messages"),
    on_restore="kept",
)
"""Why the latest ignored message in each chat was ignored. An app has its own note, scoped to the chat."""


async def _erase_memos_about(store: Store, traces: Traces) -> None:
    """An adapter ends the key of a memo about a person with their id, after a space or a colon."""
    for record in await store.records(MEMOS.kind):
        last_word = record.key.rpartition(" ")[2].split(":")
        endings = (":".join(last_word[start:]) for start in range(len(last_word)))  # An id may hold a colon itself.
        if any(f"{record.scope}:{ending}" in traces.ids for ending in endings):
            traces.add("", MEMOS.delete(record.key))


async def _forget_since(store: Store, restoring: Restoring) -> None:
    """With no `since`, an adapter catches up on nothing. What came after the backup may have been answered."""
    restoring.ops += [MEMOS.delete(key) for key in await MEMOS.find(store) if key.partition(" ")[2] == "since"]


MEMOS = Table("memo", Verbatim, kept="until removed", on_erase_person=_erase_memos_about, on_restore=_forget_since)
"""What adapters asked to remember. Scoped to the platform."""


class Intake:
    """Takes in what one channel receives. It is that channel's `Host`, where the path of every message starts."""

    def __init__(self, app: App, link: Link) -> None:
        self._app, self._link = app, link
        self._name = link.channel.name
        self._order: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._forwards = Forwards()

    def alive(self) -> None:
        self._link.last_good, self._link.error = time.time(), ""
        self._link.ready.set()

    def arrived(self, address: Address) -> None:
        self._app.engine.runtime.publish(Posted("", address))

    def commands(self) -> Sequence[CommandInfo]:
        return [CommandInfo(c.name, c.description, c.usage) for c in self._app.commands.commands.values() if c.listed]

    async def moved(self, old: str, new: str) -> None:
        first = self._link.inward(Address(self._name, old)).chat  # A chat may move more than once.
        await self._app.engine.commit([self._link.move(first, new)])

    async def recall(self) -> dict[str, str]:
        found = await MEMOS.find(self._app.store, scope=self._name)
        return {key.partition(" ")[2]: value for key, value in found.items()}

    async def remember(self, key: str, value: str | None) -> None:
        key = f"{self._name} {key}"
        await self._app.engine.commit([MEMOS.delete(key) if value is None else MEMOS.put(key, value, scope=self._name)])

    async def people(self) -> Sequence[str]:
        named = (*self._app.settings.access.named, *await ADMITTED.find(self._app.store))
        ids = (alias.partition(":") for person_id in named for alias in self._app.people.aliases(person_id))
        return list(dict.fromkeys(user for platform, _, user in ids if platform == self._name))

    async def discarded(self, since: float, kept: float) -> None:
        await self._once(f"discarded:{since}", lambda: downtime.discarded(self._app, self._name, since, kept))

    async def receive(self, message: Inbound) -> None:
        """Store a message with all that it causes. Once this returns, the adapter may acknowledge it."""
        address = self._link.inward(message.address)
        if await self._read_as_secret(replace(message, address=address)):
            return
        text, quote = masked(self._app, message.text), masked(self._app, message.quote)
        message = replace(message, address=address, text=text, quote=quote)
        async with self._order.setdefault(address, asyncio.Lock()):
            # Downloads and new threads are too costly to repeat for a message that is already stored.
            costly = message.files or message.quoted_files or message.forwarded or message.open_thread
            if costly and await self._app.store.claimed(self._claim(message.key)):
                return
            await self._once(message.key, lambda: self._changes(message))

    async def click(self, click: Click) -> str:
        app, address = self._app, self._link.inward(click.address)
        person = await self._identify(click.sender, address)
        if click.data.startswith("/"):
            if person.role == "stranger":
                return "You don't have access."
            await self.receive(Inbound(click.key, click.address, click.sender, click.data, chat_name=click.chat_name))
            return ""
        card_click = CardClick.read(click)
        answer = ""

        async def decide() -> list[Op]:
            nonlocal answer
            if awaited := self._link.awaited_clicks.get(click.data):
                answer = awaited(click)
                return []
            if card_click:
                decision = await card_click.decide(app.cards, person, address)
                answer = decision.answer
                return [*decision.ops, *person_stepped_in(app, person, address, click.chat_name)]
            attempt = await clicked_option(app.questions, click, person, address)
            answer = attempt.remark if attempt else "That button no longer works."
            return list(attempt.ops) if attempt else []

        async def changes() -> list[Op]:
            return [*await decide(), *note_activity(person, app.settings.access.groups)]

        await self._once(click.key, changes)
        return answer

    async def _read_as_secret(self, message: Inbound) -> bool:
        """Whether a feature has taken the message for a secret in it, such as the code that ends a login."""
        for read in self._app.secret_readers:
            if answer := await read(message, partial(self._identify, message.sender, message.address)):
                with contextlib.suppress(Conflict):  # It was delivered before.
                    await self._app.engine.commit([Claim(self._claim(message.key)), *_reply(message.address, answer)])
                return True
        return False

    def _claim(self, key: str) -> str:
        return f"{self._name}:{key}"

    async def _once(self, key: str, changes: Callable[[], Awaitable[list[Op]]]) -> None:
        """Commit the changes unless the event with this key is stored already. After a conflict they are made anew."""
        while True:
            try:
                return await self._app.engine.commit([Claim(self._claim(key)), *await changes()])
            except Conflict:
                if await self._app.store.claimed(self._claim(key)):
                    return None

    async def _identify(self, sender: Person, address: Address) -> Person:
        """The sender with their present role and zone. The chat that they wrote in may count toward the role."""
        groups = tuple(dict.fromkeys((*sender.groups, address.room)))
        return await self._app.people.speaking(replace(sender, groups=groups))

    async def _changes(self, message: Inbound) -> list[Op]:
        """All that a message causes: a turn, a command's answer, a request for admission, or an overheard line."""
        groups = self._app.settings.access.groups
        if message.from_app:
            if listed := await self._listed_bot(message):
                return [*await self._from_person(message, listed), *note_activity(listed, groups)]
            if message.address.private:
                return [_ignored(message, "the sender is a bot that [access] doesn't list")]
            return await self._from_app(message)
        person = await self._identify(message.sender, message.address)
        stepped_in = person_stepped_in(self._app, person, message.address, message.chat_name)
        noted = note_activity(person, groups)
        if person.role != "stranger":
            noted += await note_group_name(self._app.store, message.address, message.chat_name)
        return [*await self._from_person(message, person), *stepped_in, *noted]

    async def _listed_bot(self, message: Inbound) -> Person | None:
        """The sender, if it is a bot that calls this one, has access by its own id, and is named by no route.

        Being in a group is not enough, or any two bots there could set each other off.
        """
        if not message.addressed:
            return None
        bot = await self._app.people.speaking(replace(message.sender, groups=()))
        if bot.role == "stranger" or (await find_route(self._app, message)).route:
            return None
        return bot

    async def _from_app(self, message: Inbound) -> list[Op]:
        """It is overheard, unless a route lets it start a turn."""
        app, address = self._app, message.address
        sender = replace(message.sender, role="stranger")
        taken = await take_post(app, message, self._link.channel.limits.file_in)
        ops = list(taken.ops)
        if message.edit_of:
            return [*ops, *await edits.changes(app, message, sender)]
        note_key = f"{address.room} {sender.id}"
        if isinstance(taken, Passed):
            note = Ignored(address.room, sender.label, taken.reason, time.time(), taken.fix)
            ops.append(IGNORED.put(note_key, note, scope=address.room))
        else:
            ops.append(IGNORED.delete(note_key))
            if taken.is_in_this_conversation:
                return ops
        nearby = await NEARBY.get(app.store, address.key) or Nearby()
        line = masked(app, line_of(message, sender))
        self._forwards.note_overheard(message)
        return [*ops, NEARBY.put(address.key, nearby.hearing(line)), edits.received(message, line=line)]

    async def _from_person(self, message: Inbound, person: Person) -> list[Op]:
        app, address = self._app, message.address
        if message.edit_of:
            return await edits.changes(app, message, person)
        if person.role != "stranger" and (went_to := self._forwards.after_request(message)):
            self._forwards.note_request(message, went_to)
            return _reply(went_to, await self._answer(replace(message, address=went_to), person, (), awaited=True))
        if address.private:
            if person.role != "stranger":
                answer = await self._answer(message, person, ())
                if answer.request:
                    self._forwards.note_request(message, address)
                return _reply(address, answer)
            answer = await app.admission.answer(person, address, message.text)
            return [*_reply(address, answer), _ignored(message, "the sender has no access")]
        nearby = await NEARBY.get(app.store, address.key) or Nearby()
        addressed = message.addressed or (message.follow_up and nearby.is_alone_with_the_bot(person.id))
        addressed = addressed or await PossibleAnswer(app.questions, message, person).is_meant_for_the_bot()
        seen = app.people.seen(person, address) if person.role != "stranger" else []
        if not addressed or person.role == "stranger":
            self._forwards.note_overheard(message)
            nearby = nearby.joined_by(person.id) if nearby.has_the_bot else nearby
            line = masked(app, line_of(message, person))
            reason = "the sender has no access" if addressed else "it was not addressed to the bot"
            heard = NEARBY.put(address.key, nearby.hearing(line)), edits.received(message, line=line)
            return [*heard, _ignored(message, reason), *seen]
        return [*await self._group_request(message, person, nearby), *seen]

    async def _group_request(self, message: Inbound, person: Person, nearby: Nearby) -> list[Op]:
        """The changes for a message to the bot in a group. What was said nearby goes with it."""
        ops: list[Op] = []
        pointed_at = [*message.quoted_files, *self._forwards.overheard_files(message)]
        if message.earlier and not nearby.has_the_bot:
            try:
                nearby = nearby.reading([masked(self._app, line) for line in await message.earlier()])
                pointed_at += await message.opening_files() if message.opening_files else ()
            except SendError as problem:
                nearby = nearby.hearing("[This thread's earlier messages could not be read.]")
                told = f"⚠️ I couldn't read this thread's earlier messages: {escape(str(problem))}."
                ops += _reply(message.address, Answer(f"{told} Quote what I need to know."))
        thread = await message.open_thread() if message.open_thread else message.address
        if thread != message.address:
            ops.append(NEARBY.put(message.address.key, nearby.emptied()))
            nearby = replace(nearby, speakers=(), bots_own=False)
        moved = replace(message, address=thread, quoted_files=tuple(pointed_at))
        answer = await self._answer(moved, person, nearby.told)
        if answer.request:  # Else the lines wait for the next request.
            nearby = nearby.emptied()
            self._forwards.note_request(message, thread)
        return [*ops, *_reply(thread, answer), NEARBY.put(thread.key, nearby.joined_by(person.id))]

    async def _answer(
        self, message: Inbound, person: Person, overheard: tuple[str, ...], *, awaited: bool = False
    ) -> Answer:
        """With `awaited`, the message belongs to the request before it, whose turn may have begun."""
        app = self._app
        session = await app.router.session(message.address, message.chat_name)
        if awaited:
            held = Ingest(session.id, Note((), awaited_by=person.id), time.time() + _HOLD, batch=person.id)
            await app.engine.commit([held])
        whole = replace(
            await masked_for(app, session, message),
            # A voice note that is pointed at is not the sender's own words.
            files=(*message.files, *(replace(file, voice=False) for file in message.quoted_files)),
            more_coming=message.more_coming or message.forwarded,
        )
        answer = await Addressed(app, whole, person, session, overheard, self._link.channel.limits.file_in).answer()
        noted = (
            edits.received(message, session=session.id, words=whole.text) if answer.request else edits.received(message)
        )
        return replace(answer, ops=[*answer.ops, noted])


def _reply(address: Address, answer: Answer) -> list[Op]:
    """The operations that post the answer's text, if it has any, and make its changes."""
    if not answer.markdown:
        return list(answer.ops)
    return [Send(address, Text(answer.markdown, answer.buttons)), *answer.ops]


def _ignored(message: Inbound, reason: str) -> Op:
    room = message.address.room
    return IGNORED.put(room, Ignored(room, message.sender.label, reason, time.time()))
