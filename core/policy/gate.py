"""The one gate that stands before every tool call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from ...config.approvals import ApprovalSettings, Mode
from ...config.rules import Rule
from ..contracts.cards import Need, Verdict
from ..contracts.tools import Context, Tool
from ..loop.engine import LoopStep, Run
from ..sandbox.binding import bound_to_code
from .cards import CARDS, Cards
from .grants import in_force
from .quorum import Approvers
from .rules import RuledCall
from .ruling import rule_on

_CHANGED = "Asked again: what it would run or change is no longer as it was for the earlier card."


def yolo_mark(identity: str) -> str:
    """The name of the mark that turns approvals off for this person's turns in a session."""
    return f"yolo:{identity}"


def yolo_allowed(settings: ApprovalSettings, rules: Sequence[Rule]) -> bool:
    """By default, one owner can't switch off a demand for a second person."""
    if settings.allow_yolo is not None:
        return settings.allow_yolo
    shared = any((r.quorum or 1) > 1 or r.self_approve is False or r.approvers is not None for r in rules)
    return settings.quorum == 1 and settings.self_approve and not shared


@dataclass(slots=True)
class PolicyGate:
    settings: ApprovalSettings
    cards: Cards
    rules: Sequence[Rule] = ()

    async def check(self, run: Run, tool: Tool, context: Context, arguments: dict[str, Any]) -> Verdict:
        assessment = await tool.assess(context, arguments)
        call = run.state.calls.get(context.call.id)
        card = await CARDS.get(run.engine.store, call.card_id) if call and call.card_id else None
        if card and _CHANGED in card.verdict.assessment.warnings and card.verdict.assessment.files != assessment.files:
            assessment = bound_to_code(assessment)  # It has changed twice, so it may never stop.
        session, person, directory = context.session, context.person, run.engine.directory
        plain = to_jsonable_python(arguments, bytes_mode="base64", fallback=repr)
        request = RuledCall(tool.name, plain, assessment, session.agent, person.role, context.workspace)
        # Sayso's own harmless errands are not what a rule for every tool is about.
        rules = () if tool.hidden and assessment.action == "allow" else self.rules
        ruling = partial(rule_on, request, self.settings, self._mode(run, context), rules)
        verdict = ruling()
        if verdict.action == "ask" or verdict.rule == "mode deny":
            grants = await in_force(run.engine.store, session.instance, session.root or session.id)
            if own := [g for g in grants if directory.identity(g.holder.id) == directory.identity(person.id)]:
                verdict = ruling(own)
        if verdict.action == "block":
            return verdict
        if assessment.optional and verdict.action == "ask" and not verdict.rule:
            return replace(verdict, action="block", rule="not worth a card", grants=())
        if assessment.personal and verdict.action == "ask" and not verdict.rule:
            offered = verdict.grants if person.role == "owner" else ()
            verdict = replace(verdict, needs=(Need((person.id,)),), grants=offered)
        if card and card.verdict.digest != verdict.digest:  # Even if that very approval gave a grant.
            changed = replace(assessment, warnings=(_CHANGED, *assessment.warnings))
            return replace(verdict, action="ask", assessment=changed)
        typed = verdict.action == "ask" and context.turn.typed_call and not assessment.protected
        if typed and Approvers(directory, person, verdict.needs).satisfied([person]):
            verdict = replace(verdict, action="allow", reason="typed by someone who could approve it", rule="typed")
        if verdict.action == "allow" and not card:  # Nobody was promised that its data would stay as it is.
            return replace(verdict, assessment=bound_to_code(verdict.assessment))
        return verdict

    def _mode(self, run: Run, context: Context) -> Mode:
        own_turn = context.person.role == "owner" and context.turn.source is None and not context.session.root
        marked = own_turn and context.marks.get(yolo_mark(run.engine.directory.identity(context.person.id)))
        return "off" if marked and yolo_allowed(self.settings, self.rules) else self.settings.mode

    async def ask(self, run: Run, context: Context, verdict: Verdict) -> LoopStep:
        return await self.cards.raise_for(context, verdict)

    async def covers(self, card_id: str, verdict: Verdict) -> bool:
        card = await CARDS.get(self.cards.engine.store, card_id)
        if card is None or card.state != "approved" or card.verdict.digest != verdict.digest:
            return False
        approvers = Approvers(self.cards.engine.directory, card.requester, verdict.needs)
        return approvers.satisfied(await self.cards.voters(card))
