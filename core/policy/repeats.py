"""Finds the cards that are approved again and again, and gives the grant that their "Always allow" offered."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...config.settings import Settings
from ..contracts.calls import ToolCall
from ..contracts.cards import Card, CardState, Need, Pattern
from ..contracts.people import Person
from ..contracts.store import Record
from ..contracts.tools import Assessment, CommandPart, Preview, ToolError
from ..contracts.ways import SECRET, is_narrow
from ..loop.engine import Engine
from ..sandbox.view import real
from ..shell.judge import judge
from ..shell.programs import COMMAND_TOOLS
from ..store.record_pages import record_pages
from .card_table import CARDS
from .grants import GRANTS, Grant, held_by, offered_on
from .quorum import Approvers
from .rules import RuledCall
from .ruling import rule_on

FEWEST = 3
"""How often a card must have been approved to count as a repeat."""
MAX_CARDS, MAX_CHARACTERS = 2000, 50_000_000
"""How many of the latest approved cards are looked at, and how much they may hold together. So for denied ones."""
_PAGE = 20

_Holder = tuple[str, str]
"""Whose a grant would be: a person's identity, and an instance."""


@dataclass(frozen=True, slots=True)
class Repeat:
    """Approved cards of one requester in one instance, which all offered the same grant."""

    cards: Sequence[Card]
    """The latest first, without their previews."""
    approvers: Approvers
    """Who may give the grant: whoever could press the latest card's button then, and could on such a card now."""
    denials: int
    """How many of the requester's cards there were denied, which the grant would have let through."""

    @property
    def latest(self) -> Card:
        return self.cards[0]

    def objection(self, person: Person) -> str:
        """Why this person can't give the grant. Empty if they can."""
        for need in self.approvers.needs:
            those = replace(self.approvers, needs=(need,))
            if not those.satisfied([person]):
                return those.objection(person) or "You are not one of those who may decide these cards."
        return ""


@dataclass(frozen=True, slots=True)
class Survey:
    """What a look at the approved cards has found."""

    repeats: Sequence[Repeat]
    """The most frequent first."""
    cards: int
    """How many were looked at."""
    is_cut: bool
    """A limit ended the look, so there may be older ones."""


@dataclass(frozen=True, slots=True)
class Repeats:
    """Looks through the approved cards, and rules on their calls again by today's config and grants."""

    engine: Engine
    settings: Settings

    async def survey(self) -> Survey:
        approved, count, is_cut = await self._latest("approved")
        denied, _, _ = await self._latest("denied")
        alike: dict[tuple[_Holder, frozenset[Pattern]], list[Card]] = {}
        for card in approved:
            # A grant for a script replaces the one for its earlier text, so only the latest text counts.
            patterns = frozenset(replace(pattern, scripts="") for pattern in card.verdict.grants)
            later = alike.setdefault((self._holder_of(card), patterns), [])
            if not later or set(later[0].verdict.grants) == set(card.verdict.grants):
                later.append(card)
        refused: dict[_Holder, list[set[Pattern]]] = {}
        for card in denied:
            refused.setdefault(self._holder_of(card), []).append(set(card.verdict.grants))
        repeats = []
        for cards in sorted(alike.values(), key=len, reverse=True):
            latest = cards[0]
            if len(cards) >= FEWEST and (needs := await self._needs_of_grant(latest)):
                offered = set(latest.verdict.grants)
                denials = sum(patterns <= offered for patterns in refused.get(self._holder_of(latest), ()))
                repeats.append(Repeat(cards, Approvers(self.engine.directory, latest.requester, needs), denials))
        return Survey(repeats, count, is_cut)

    def _holder_of(self, card: Card) -> _Holder:
        return self.engine.directory.identity(card.requester.id), card.instance

    async def _latest(self, state: CardState) -> tuple[list[Card], int, bool]:
        """The latest cards in this state that offered a grant, how many were read, and whether a limit ended that."""
        cards: list[Card] = []
        count, size = 0, 0
        async for page in record_pages(self.engine.store, CARDS.kind, _PAGE, tag=state):
            if count >= MAX_CARDS or size >= MAX_CHARACTERS:
                return cards, count, True
            count, size = count + len(page), size + sum(len(record.data) for record in page)
            cards += await asyncio.to_thread(self._offering, page)
        return cards, count, False

    def _offering(self, page: Sequence[Record]) -> list[Card]:
        """The page's cards that offered a grant, the latest first. It blocks, since a draft's card may be huge."""
        cards = (CARDS.load(self.engine.store, record) for record in reversed(page))
        return [replace(card, preview=Preview("")) for card in cards if card and card.verdict.grants]

    async def _needs_of_grant(self, card: Card) -> tuple[Need, ...]:
        """Whose word the card's grant takes. Empty if its calls wouldn't ask now, or the grant wouldn't spare them."""
        engine = self.engine
        session = await engine.store.session(card.root)
        if session is None or session.agent not in engine.agents:
            return ()
        requester = await engine.directory.current(card.requester)
        lasting = await GRANTS.find(engine.store, scope=card.instance)  # A session's grant only puts the next card off.
        held = held_by(lasting.values(), engine.directory, requester)
        workspace = engine.agents[session.agent].workspace_of(session)
        try:
            return await asyncio.to_thread(self._rule_again, card, requester, session.agent, workspace, held)
        except ToolError:  # The command is too costly to judge.
            return ()

    def _rule_again(
        self, card: Card, requester: Person, agent: str, workspace: Path, held: Sequence[Grant]
    ) -> tuple[Need, ...]:
        followers = [follower.call for follower in card.wait.followers if follower.digest]
        with_grant = [*held, *offered_on(card, requester, always=True)]
        approvals, rules = self.settings.approvals, self.settings.rules
        needs: list[Need] = []
        for call in (card.wait.call, *followers):
            assessment = _assessment_of(call, card, workspace)
            if call.name in COMMAND_TOOLS and (assessment.free_hosts or all(map(is_narrow, assessment.widens))):
                assessment = replace(assessment, free_hosts=self.settings.sandbox.hosts)  # They may have changed.
            ruled = RuledCall(call.name, _arguments_of(call), assessment, agent, requester.role, real(workspace))
            now = rule_on(ruled, approvals, approvals.mode, rules, held)
            if now.action == "allow":
                continue
            afterwards = rule_on(ruled, approvals, approvals.mode, rules, with_grant)
            if not now.grants or afterwards.action != "allow":
                return ()
            if assessment.personal and requester.role != "owner":
                return ()
            needs += card.verdict.needs if assessment.personal else (*card.verdict.needs, *now.needs)
        return tuple(dict.fromkeys(needs))


def _arguments_of(call: ToolCall) -> dict[str, object]:
    try:
        arguments = json.loads(call.arguments)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _assessment_of(call: ToolCall, card: Card, workspace: Path) -> Assessment:
    """A card keeps no call's parts, and no follower's assessment, so those are made up again from what it offered."""
    own = [pattern for pattern in card.verdict.grants if pattern.tool == call.name]
    assessment = card.verdict.assessment
    if call is not card.wait.call:
        ways = dict.fromkeys(use for pattern in card.verdict.grants for use in pattern.uses)
        assessment = Assessment("ask" if own else "allow", widens=tuple(ways))
    command = _arguments_of(call).get("command")
    if call.name not in COMMAND_TOOLS or not isinstance(command, str):
        parts = tuple(CommandPart(pattern.words, read_only=False) for pattern in own if pattern.words)
        return replace(assessment, parts=parts or None)
    is_exposed = assessment.unconfined or any(way.startswith(SECRET) for way in assessment.widens)
    judged = judge(command, workspace, Path.home(), exposed=is_exposed)
    if not (judged.parts and judged.literal):
        return assessment
    return replace(assessment, parts=tuple(_with_scripts(part, own) for part in judged.parts))


def _with_scripts(part: CommandPart, patterns: Sequence[Pattern]) -> CommandPart:
    fitting = (pattern.scripts for pattern in patterns if part.words[: len(pattern.words)] == pattern.words)
    return replace(part, scripts=next(fitting, ""))
