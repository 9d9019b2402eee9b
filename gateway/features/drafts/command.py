"""The chat command `/draft`, which shows a session's draft, asks to apply it, or drops it."""

import asyncio
import logging
from dataclasses import dataclass, field

from ....core.contracts.cards import APPLY_DRAFT, Card
from ....core.contracts.ids import new_id
from ....core.contracts.outgoing import File, Text
from ....core.contracts.store import Op, Send
from ....core.contracts.tools import ToolError
from ....core.contracts.turns import Turn
from ....core.drafts.asking.tools import DISCARD_DRAFT, NOTHING
from ....core.drafts.draft import Draft
from ....core.drafts.drafts import DRIVER
from ....core.drafts.look import Look, look_at
from ....core.loop.advance import load
from ....core.loop.drivers import direct
from ....core.sandbox import nofollow
from ....core.tasks.children import TASKS
from ....core.text.invisible import visible
from ....core.text.markup import escape, fence
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from ...outbound import abridging
from .unattended import ask_again

log = logging.getLogger(__name__)

_PATIENCE = 5.0
"""Seconds for which `/draft` waits for the draft. A platform may take in no other message meanwhile."""
_SHOWN_WHOLE = 1200
"""The most characters of a draft that are shown in the message. It fits the smallest of the platforms' messages."""
_SMALLEST_UPLOAD = 10_000_000
_STILL_WORKING = "The work goes on. A card will ask when it ends."
_UNCOMMITTED = (
    "The draft is on another branch than the workspace, so its changes can be applied only as commits. "
    "Ask me to commit them, or send /draft discard."
)
_FOLLOWS = "The draft is large or busy. It follows in a moment."


@dataclass
class DraftCommand:
    """The forms of `/draft`. A look changes nothing: it raises no card, retracts none, and applies nothing."""

    app: App
    _late: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    """By session, the looks that took too long to be a command's answer."""

    async def answer(self, call: Invocation) -> Answer:
        form, *rest = call.text.split() or [""]
        match form.lower(), rest:
            case "", []:
                return await self._show(call)
            case "apply", []:
                return await self._apply(call)
            case "apply", [session_id]:
                return await ask_again(self.app, call, session_id.strip("`"))
            case "discard", []:
                return await self._discard(call)
        return Answer("Send /draft to see the draft, /draft apply to have a card for it, or /draft discard to drop it.")

    async def _show(self, call: Invocation) -> Answer:
        if call.session.id in self._late:
            return Answer(_FOLLOWS)
        looking = asyncio.create_task(self._messages(call))
        done, _ = await asyncio.wait([looking], timeout=_PATIENCE)
        if done:
            return Answer(ops=looking.result())
        self._late[call.session.id] = asyncio.create_task(self._post_late(call, looking))
        return Answer(_FOLLOWS)

    async def _apply(self, call: Invocation) -> Answer:
        """Ask about a draft that has no card, as after one expired. A card that waits keeps its requester and votes."""
        if card := await self._waiting_card(call):
            return Answer(_where_to_decide(card))
        state = await self._draft(call).state()
        if await self._is_working(call):  # The work may change nothing more, and would then raise no card by itself.
            return Answer(_STILL_WORKING, [call.ask(Turn(call.person, driver=DRIVER))])
        if not (state.has_changes or state.is_stale):
            return Answer(_UNCOMMITTED if state.has_uncommitted else NOTHING)
        return Answer(ops=[call.ask(Turn(call.person, driver=DRIVER))])

    async def _discard(self, call: Invocation) -> Answer:
        waits = "A turn is running, so this waits for its end."
        discarding = call.ask(Turn(call.person, driver="call"), direct(DISCARD_DRAFT, "{}"))
        run = await load(self.app.engine, call.session.id)
        has_open_turn = run and run.state.tally and not any(one.wait for one in run.state.calls.values())
        return Answer(waits if has_open_turn else "", [discarding])

    async def close(self) -> None:
        late = list(self._late.values())
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)

    async def _post_late(self, call: Invocation, looking: asyncio.Task[list[Op]]) -> None:
        try:
            await self.app.engine.commit(await looking)
        except Exception:
            log.exception("A draft could not be shown")
        finally:
            del self._late[call.session.id]

    async def _messages(self, call: Invocation) -> list[Op]:
        draft, card = self._draft(call), await self._waiting_card(call)
        state = await draft.state()
        try:
            if card and not (state.unasked or state.is_stale):
                look = Look(card.preview, card.verdict.assessment.warnings)
            elif state.is_spent and not state.is_stale:
                why = await self.app.drafts.obstacle(draft.workspace)
                return [_said(call, f"There are no drafts here: {escape(why)}." if why else NOTHING)]
            else:
                look = await look_at(self.app.engine, call.session.id, draft)
            return await self._posted(call, look, card)
        except (OSError, ToolError) as error:
            return [_said(call, f"⚠️ The draft can't be shown: {escape(str(error))}")]

    async def _posted(self, call: Invocation, look: Look, card: Card | None) -> list[Op]:
        """The messages that show the look: its text, after a file if it is long."""
        preview, state = look.preview, await self._draft(call).state()
        if not (preview.body or look.obstacles):
            on_branch = " It is on another branch than the workspace, until /draft discard."
            return [_said(call, NOTHING + (on_branch if state.elsewhere else ""))]
        warnings = abridging.warning_lines([*look.obstacles, *look.warnings], abridging.FULL)
        parts = ["\n".join(["**The draft so far**", *(f"⚠️ {escape(warning)}" for warning in warnings)])]
        ops: list[Op] = []
        if len(preview.body) > _SHOWN_WHOLE:
            file = await asyncio.to_thread(
                abridging.attached, "draft.diff", preview, look.warnings, self._upload_limit(call)
            )
            ops.append(await self._upload(call, file))
            parts.append(fence(abridging.outline(preview, abridging.FULL)))
            parts.append(file.shortfall or f"All of it is in {file.name}.")
        elif preview.body:
            parts.append(fence(visible(preview.body), preview.language))

        if card:
            parts.append(_where_to_decide(card))
        elif await self._is_working(call):
            parts.append(_STILL_WORKING)
        elif state.has_uncommitted and not state.has_changes:
            parts.append(_UNCOMMITTED)
        elif look.obstacles or not state.has_changes:
            parts.append("It can't be applied as it is. Ask me to mend it, or send /draft discard.")
        else:
            parts.append("No card waits for it. /draft apply asks, and /draft discard drops it.")
        return [*ops, _said(call, "\n\n".join(parts))]

    async def _upload(self, call: Invocation, file: abridging.Attached) -> Op:
        file_copy = self.app.home / "outgoing" / new_id()
        file_copy.parent.mkdir(0o700, exist_ok=True)
        await asyncio.to_thread(nofollow.write, file_copy.resolve(), file.data)
        return Send(call.address, File(str(file_copy), file.name))

    def _upload_limit(self, call: Invocation) -> int:
        link = self.app.links.get(call.address.platform)
        return link.channel.limits.file_out if link else _SMALLEST_UPLOAD

    async def _waiting_card(self, call: Invocation) -> Card | None:
        cards = await self.app.cards.waiting(call.session.id)
        return next((card for card in cards if card.wait.call.name == APPLY_DRAFT), None)

    async def _is_working(self, call: Invocation) -> bool:
        """Whether a turn or a task is under way, whose end brings the card."""
        run = await load(self.app.engine, call.session.id)
        if run and run.state.tally:
            return True
        return bool(await self.app.store.records(TASKS.kind, scope=call.session.id, tag="running", limit=1))

    def _draft(self, call: Invocation) -> Draft:
        workspace = self.app.engine.agents[call.session.agent].workspace_of(call.session)
        return self.app.drafts.draft_of(call.session, workspace)


def _where_to_decide(card: Card) -> str:
    return f"The card {card.short_id} waits for a decision on it."


def _said(call: Invocation, markdown: str) -> Op:
    return Send(call.address, Text(markdown))
