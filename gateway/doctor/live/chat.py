"""The live check of one platform, in an owner's private chat. It knows only the `Channel` protocol."""

import asyncio
import contextlib
import itertools
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from ....channels.protocol import Click, Part, Refused, SendError
from ....core.contracts.events import Rested, Working, Wrote
from ....core.contracts.ids import new_id
from ....core.contracts.outgoing import File, Outgoing, Text
from ....core.contracts.people import Address
from ....core.contracts.store import Send, StoreError
from ....core.text.counts import counted
from ...daemon.app import App
from ...outbound.link import Link
from ...outbound.previews import Previews
from ...outbound.unstored import UnstoredSender
from . import samples
from .results import Result, Tell
from .steps import Failed, Skipped, Step, Steps
from .watched import watch

PATIENCE = 60.0
"""The most seconds for a step other than the tap, with its retries."""
_TO_RECOVER = 3.0
"""Seconds for which a connection may report an error before the check believes it."""
_FOR_THE_OUTBOX = 10.0
_FOR_A_LATE_ANSWER = 10.0
_LOOK = 0.1
_FIX_CONNECTION = "`sayso doctor` checks the tokens and the bot's settings."
_FIX_FIRST_MESSAGE = (
    "A bot may not be able to write first. As the owner, open a private chat with it, allow its messages, "
    "and write to it once. Then run this again."
)


class ChatCheck:
    """Sends, edits, streams and asks through a running link, and then removes all that it sent.

    Nothing goes through a session, the outbox or the gate, so the owner's history and the audit log stay as they are.
    """

    def __init__(self, app: App, link: Link, owner: Address | None, wait: int, tell: Tell) -> None:
        """`owner` is the private chat to use, or None where the platform has no owner."""
        name = link.channel.name
        self._app, self._real_link, self._wait, self._has_owner = app, link, wait, owner is not None
        self._tell: Tell = lambda line: tell(f"{name}: {line}")
        self._address = owner or Address(name, "", private=True)
        self._channel = watch(link.channel, app.engine, self._address)
        self._link = link.through(self._channel)
        self._previews = Previews(app.engine, self._link, sending=lambda _: False, wake=lambda _: None, enabled=True)
        self._session = new_id()
        """What the stream's preview is kept under. There is no such session."""
        self._looks_right: bool | None = None

    async def run(self, stop: asyncio.Event) -> list[Result]:
        """`stop` ends the steps early, but not the cleaning up."""
        steps = Steps(self._channel.name)
        plan = (
            Step("connect", self._connect, vital=True),
            Step("send", self._send, vital=True),
            Step("edit", self._edit),
            Step("stream", self._stream),
            Step("long reply", self._long_reply),
            Step("file", self._file),
            Step("card", self._card),
            Step("looks", self._looks),
        )
        try:
            await steps.take(plan, stop)
        finally:
            await steps.take_one(Step("clean up", self._clean_up))
        return steps.results

    async def _connect(self) -> str:
        link, began = self._real_link, time.monotonic()
        well = began
        while link.error or not link.ready.is_set():
            now = time.monotonic()
            well = well if link.error else now
            if now - well > _TO_RECOVER or now - began > PATIENCE:
                raise Failed(link.error or f"It did not connect in {PATIENCE:g} seconds.", _FIX_CONNECTION)
            await asyncio.sleep(_LOOK)
        return "It is connected."

    async def _send(self) -> str:
        if not self._has_owner:
            fix = f"Pair with the bot in `sayso setup`, or run `sayso people add {self._channel.name}:ID --owner`."
            raise Failed("Nobody is an owner on this platform, so there is no private chat to check in.", fix)
        self._tell(f"writing in the private chat with {self._address.room}.")
        # What waited for the daemon goes first. A send that a crash cut off is looked for among the latest messages.
        with contextlib.suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_FOR_THE_OUTBOX):
                while await self._app.store.outbox(self._address, 1):
                    await asyncio.sleep(_LOOK)
        async with self._in_time(if_refused=_FIX_FIRST_MESSAGE):
            await self._deliver(Text(samples.OPENING))
        return "A message was sent."

    async def _edit(self) -> str:
        async with self._in_time():
            await self._change(next(reversed(self._channel.standing)), samples.full_message(self._channel.limits))
        return "It was edited to the size of a whole message."

    async def _stream(self) -> str:
        if not self._app.settings.delivery.previews:
            raise Skipped("delivery.previews is off.")
        channel, previews = self._channel, self._previews
        async with self._in_time():
            previews.hear(Working(self._session, self._address, self._address.room))
            try:
                for word in itertools.cycle(samples.STREAMED.split()):
                    previews.hear(Wrote(self._session, f"{word} "))
                    await asyncio.sleep(_LOOK)
                    if isinstance(channel.last_failure, Refused):
                        raise channel.last_failure
                    if channel.previews >= 2:
                        break
            finally:
                previews.hear(Rested(self._session))
            channel.refused_edit = None
            await self._deliver(Text(samples.STREAM_ENDING), previews)
        if channel.refused_edit:
            raise Failed(f"The preview could not become the reply, which went anew: {channel.refused_edit}")
        return "A preview grew, and gave way to its reply."

    async def _long_reply(self) -> str:
        markdown, before = samples.long_reply(self._channel.limits), len(self._channel.standing)
        async with self._in_time():
            await self._deliver(Text(markdown))
        messages = counted(len(self._channel.standing) - before, "message")
        return f"{len(markdown):,} characters of Markdown went as {messages}."

    async def _file(self) -> str:
        with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
            path = Path(folder, samples.FILE_NAME)
            path.write_bytes(samples.FILE_DATA)
            async with self._in_time(if_refused="See that the bot has the permission to send files."):
                await self._deliver(File(str(path), samples.FILE_NAME, samples.FILE_CAPTION))
        return "A file was sent with a caption."

    async def _card(self) -> str:
        card_id, tapped = new_id(), asyncio.Event()
        card = samples.card(card_id, self._wait)

        def take(click: Click) -> str:
            if click.sender.id != self._address.room:
                return "This check waits for someone else."
            if not tapped.is_set():
                self._looks_right = click.data == card.buttons[0].data
                tapped.set()
            return ""  # An answer could be one more message, and the card is about to give it.

        self._link.awaited_clicks.update((button.data, take) for button in card.buttons)
        try:
            async with self._in_time():
                sender = self._sender()
                message_id = await sender.persist(partial(sender.post, card))
            self._tell(f"tap the card within {counted(self._wait, 'second')}, as {self._address.room}.")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(tapped.wait(), self._wait)
            if not tapped.is_set():
                text = f"The card was sent, but no tap arrived in {counted(self._wait, 'second')}."
                fix = "--wait gives more time. If you did tap, see that no other program uses the bot's tokens."
                raise Failed(f"{text} {self._real_link.trouble}".strip(), fix)
            async with self._in_time():
                await self._change(message_id, samples.tapped_card(card_id))
        finally:
            for button in card.buttons:
                del self._link.awaited_clicks[button.data]
        return "The owner's tap arrived, and the buttons were taken away."

    async def _looks(self) -> str:
        """Only a person can tell how a platform's client draws what the platform took."""
        if self._looks_right is None:
            raise Skipped("Nobody has said how the messages look.")
        if not self._looks_right:
            raise Failed("The owner says that the messages look wrong.", "Please report it, with a screenshot.")
        return "The owner says that the messages look right."

    async def _clean_up(self) -> str:
        channel = self._channel
        await self._end_sending()
        if not (channel.standing or channel.in_doubt or channel.files_without_id):
            raise Skipped("Nothing was sent.")
        self._tell("removing what was sent.")
        count, left = len(channel.standing), await self._remove_all()
        if channel.in_doubt:
            left.append(f"{counted(len(channel.in_doubt), 'send')} got no answer, and may have left a message.")
        stays = f" {samples.FILE_NAME} stays, as this channel gives a file no id." if channel.files_without_id else ""
        if left:
            raise Failed(" ".join(left) + stays, "You can delete what is left yourself. Its buttons do nothing.")
        return f"Removed {counted(count, 'message')}.{stays}"

    async def _end_sending(self) -> None:
        """Learn the ids of the messages that were on their way when their step ended."""
        await self._previews.close()
        with contextlib.suppress(TimeoutError, SendError, StoreError):
            async with asyncio.timeout(_FOR_A_LATE_ANSWER):
                await self._channel.settled()
                if self._channel.in_doubt:
                    await self._previews.take(self._session)
        await self._channel.close()
        with contextlib.suppress(StoreError):  # The preview's message is among those that are removed now.
            await self._app.engine.commit(self._previews.forget(self._session))

    async def _remove_all(self) -> list[str]:
        """Returns a sentence for each kind of message that is still there."""
        channel, refusals, left = self._channel, list[str](), list[str]()
        try:
            async with self._in_time():
                for message_id in reversed(list(channel.standing)):
                    try:
                        await self._paced(partial(channel.delete, self._link.outward(self._address), message_id))
                    except Refused as refusal:
                        refusals.append(str(refusal))
                        await channel.forget(message_id)
        except Failed as failure:
            left.append(f"{failure} Sayso's next start removes the {counted(len(channel.standing), 'message')} left.")
        if refusals:
            left.append(
                f"{counted(len(refusals), 'message')} could not be removed: {'; '.join(dict.fromkeys(refusals))}."
            )
        return left

    def _sender(self, message: Outgoing | None = None, previews: Previews | None = None) -> UnstoredSender:
        send = Send(self._address, message or Text(""), self._session)
        return UnstoredSender(self._app.engine, self._link, send, previews)

    async def _deliver(self, message: Outgoing, previews: Previews | None = None) -> None:
        sender = self._sender(message, previews)
        await sender.persist(sender.deliver)

    async def _change(self, message_id: str, part: Part) -> None:
        await self._paced(partial(self._channel.edit, self._link.outward(self._address), message_id, part))

    async def _paced(self, call: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            await self._link.pace(self._address)
            await call()

        await self._sender().persist(attempt)

    @contextlib.asynccontextmanager
    async def _in_time(self, if_refused: str = "") -> AsyncIterator[None]:
        """Turns the platform's failures, and its taking too long, into `Failed`."""
        self._channel.last_failure = None
        try:
            async with asyncio.timeout(PATIENCE):
                yield
        except TimeoutError:
            last = f" The last failure: {self._channel.last_failure}." if self._channel.last_failure else ""
            raise Failed(f"It did not get through in {PATIENCE:g} seconds.{last}", _FIX_CONNECTION) from None
        except Refused as refusal:
            raise Failed(f"It was refused: {refusal}.", if_refused) from None
        except (SendError, StoreError) as failure:
            raise Failed(f"It failed: {failure}.", _FIX_CONNECTION) from None
