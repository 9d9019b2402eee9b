"""The one gate that stands before every tool call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python

from ...config.approvals import ApprovalSettings, Mode
from ...config.rules import Rule
from ..contracts.cards import Card, Need, Verdict
from ..contracts.people import Person
from ..contracts.tools import Assessment, Context, Tool
from ..loop.engine import Following, LoopStep, Run
from ..sandbox.binding import bound_to_code
from ..sandbox.view import real
from .card_table import CARDS
from .cards import Cards
from .explanation import explanation_of
from .grants import Grant, held_by, in_force
from .one_card import allowed_together, combined
from .quorum import Approvers
from .rules import RuledCall
from .ruling import MODE_DENY, rule_on

_CHANGED = "Asked again: what it would run or change is no longer as it was for the earlier card."
_DRAFT_CHANGED = "Asked again, and nothing is applied yet: the workspace or the draft changed after the earlier card."


def yolo_mark(identity: str) -> str:
    """The name of the mark that turns approvals off for this person's turns in a session."""
    return f"yolo:{identity}"


def yolo_allowed(settings: ApprovalSettings, rules: Sequence[Rule]) -> bool:
    """Whether /yolo may be used. By default, one owner can't switch off a demand for a second person."""
    if settings.allow_yolo is not None:
        return settings.allow_yolo
    shared = any((r.quorum or 1) > 1 or r.self_approve is False or r.approvers is not None for r in rules)
    return settings.quorum == 1 and settings.self_approve and not shared


@dataclass(slots=True)
class PolicyGate:
    """The gate: it decides whether a call may run, and raises a card where someone must be asked.

    `rule_on` applies the config. The gate adds what depends on the store and the turn: grants, /yolo and earlier cards.
    """

    settings: ApprovalSettings
    cards: Cards
    rules: Sequence[Rule] = ()

    async def check(self, run: Run, tool: Tool, context: Context, arguments: dict[str, Any]) -> Verdict:
        """Gives the verdict on a call. An approved call comes here again, since things may have changed."""
        card = await self._earlier_card(run, context)
        own_card = None if _was_approved_with_another(run, context) else card
        if own_card and _changes_real_folder(own_card.verdict.assessment):
            context = replace(context, asked_for_real_folder=True)
        assessment = await tool.assess(context, arguments)
        if own_card and _has_changed_twice(own_card, assessment):
            assessment = bound_to_code(assessment)  # Its data may never stop changing.

        # 1. The policy rules on the call.
        if assessment.contributions:
            verdict = await self._ruling_by_author(run, tool, context, arguments, assessment)
        elif context.turn.lineage.revises_anothers_draft:
            verdict = await self._ruling_as_member_too(run, tool, context, arguments, assessment)
        else:
            verdict = await self._ruling(run, tool, context, arguments, assessment, self.mode(context))
        if verdict.action == "block":
            return verdict

        # 2. Where no rule demands the card, the tool may do without one, or leave it to the requester.
        if verdict.action == "ask" and not verdict.rule:
            if assessment.optional:
                return replace(verdict, action="block", rule="not worth a card", grants=())
            if assessment.personal:
                verdict = _left_to_requester(verdict, context.person)
        if verdict.action == "allow" and assessment.interrupts:
            asking = replace(verdict, action="ask", reason=assessment.reason, rule="", grants=())
            verdict = _left_to_requester(asking, context.person)

        # 3. A call that is no longer what its card showed asks again, even if that very approval gave a grant.
        if card and not card.shows(verdict.digest):
            why = _DRAFT_CHANGED if assessment.contributions else _CHANGED
            changed = replace(assessment, warnings=(why, *assessment.warnings))
            return replace(verdict, action="ask", assessment=changed)

        # 4. Someone who typed the call, and could approve it alone, has given their say-so.
        if verdict.action == "ask" and context.turn.typed_call and not assessment.protected:
            approvers = Approvers(run.engine.directory, context.person, verdict.needs)
            if approvers.satisfied([context.person]):
                verdict = replace(verdict, action="allow", reason="typed by someone who could approve it", rule="typed")

        if verdict.action == "allow" and not card:  # Nobody was promised that its data would stay as it is.
            return replace(verdict, assessment=bound_to_code(verdict.assessment))
        return verdict

    async def _earlier_card(self, run: Run, context: Context) -> Card | None:
        """The card that this call has already waited for, if it has."""
        open_call = run.state.calls.get(context.call.id)
        if open_call is None or not open_call.card_id:
            return None
        return await CARDS.get(run.engine.store, open_call.card_id)

    async def _ruling_by_author(
        self, run: Run, tool: Tool, context: Context, arguments: dict[str, Any], assessment: Assessment
    ) -> Verdict:
        """The verdict on a draft. Each person's part is ruled on as their own call.

        /yolo answers for no part. Whoever has said it works in the real folder, so their draft was begun before that,
        or by a task.
        """
        directory, verdicts, others = run.engine.directory, [], []
        for contribution in assessment.contributions:
            author = await directory.current(contribution.person)
            own_part = replace(assessment, contributions=(contribution,))
            as_author = replace(context, person=author)
            verdict = await self._ruling(run, tool, as_author, arguments, own_part, self.settings.mode)
            if directory.identity(author.id) != directory.identity(context.person.id):
                others.append(author.id)
                verdict = _on_anothers_part(verdict, author)
            verdict = replace(verdict, assessment=replace(verdict.assessment, contributions=assessment.contributions))
            if verdict.action == "block":
                return verdict
            verdicts.append(verdict)
        if all(verdict.action == "allow" for verdict in verdicts):
            return allowed_together(verdicts)
        whole = combined(verdicts)
        needs = (need if need.self_approve else replace(need, authors=tuple(others)) for need in whole.needs)
        return replace(whole, needs=tuple(needs))

    async def _ruling_as_member_too(
        self, run: Run, tool: Tool, context: Context, arguments: dict[str, Any], assessment: Assessment
    ) -> Verdict:
        """The verdict on a call that must suit the rules for its person and those for members. It offers no grant."""
        as_member = replace(context, person=replace(context.person, role="member"))
        verdicts = [
            await self._ruling(run, tool, one, arguments, assessment, self.settings.mode)
            for one in (context, as_member)
        ]
        for verdict in verdicts:
            if verdict.action == "block":
                return verdict
        if all(verdict.action == "allow" for verdict in verdicts):
            return allowed_together(verdicts)
        return replace(combined(verdicts), grants=())

    async def _ruling(
        self, run: Run, tool: Tool, context: Context, arguments: dict[str, Any], assessment: Assessment, mode: Mode
    ) -> Verdict:
        """The verdict by the mode, the rules and the requester's grants. Grants are read only if they could matter."""
        as_json = to_jsonable_python(arguments, bytes_mode="base64", fallback=repr)
        workspace = real(context.workspace)
        call = RuledCall(tool.name, as_json, assessment, context.session.agent, context.person.role, workspace)
        # Sayso's own harmless errands are not what a rule for every tool is about.
        rules = () if tool.hidden and assessment.action == "allow" else self.rules
        verdict = rule_on(call, self.settings, mode, rules)
        if verdict.action != "ask" and verdict.rule != MODE_DENY:
            return verdict
        grants = await _requesters_grants(run, context)
        return rule_on(call, self.settings, mode, rules, grants) if grants else verdict

    def mode(self, context: Context) -> Mode:
        """The config's mode, or `off` in the own turns of an owner who has said /yolo in this session."""
        person = context.person
        is_owners_own_turn = person.role == "owner" and context.turn.source is None and not context.session.root
        said_yolo = context.marks.get(yolo_mark(self.cards.engine.directory.identity(person.id)))
        is_owners_own_work = is_owners_own_turn and not context.turn.lineage.revises_anothers_draft
        if is_owners_own_work and said_yolo and yolo_allowed(self.settings, self.rules):
            return "off"
        return self.settings.mode

    async def ask(self, run: Run, context: Context, verdict: Verdict, following: Sequence[Following]) -> LoopStep:
        """Gives the step that parks the call on a card."""
        return await self.cards.raise_for(context, verdict, following, await explanation_of(run))

    async def covers(self, card_id: str, verdict: Verdict) -> bool:
        """Whether that card approves this very call, by people who are still enough for what it needs now."""
        card = await CARDS.get(self.cards.engine.store, card_id)
        if card is None or card.state != "approved" or not card.shows(verdict.digest):
            return False
        approvers = Approvers(self.cards.engine.directory, card.requester, verdict.needs)
        return approvers.satisfied(await self.cards.voters(card))


async def _requesters_grants(run: Run, context: Context) -> list[Grant]:
    if context.turn.lineage.revises_anothers_draft:
        return []
    grants = await in_force(run.engine.store, context.session.instance, context.session.root_id)
    return held_by(grants, run.engine.directory, context.person)


def _on_anothers_part(verdict: Verdict, author: Person) -> Verdict:
    """The verdict on a part that is not the requester's own. A card gives grants to its requester alone."""
    if verdict.action == "block" and verdict.rule != MODE_DENY:
        return replace(verdict, reason=f"in the work of {author.label}, {verdict.reason}")
    return replace(verdict, grants=())


def _was_approved_with_another(run: Run, context: Context) -> bool:
    """Whether the call was approved on the card of another."""
    open_call = run.state.calls.get(context.call.id)
    return open_call is not None and open_call.place > 0


def _changes_real_folder(shown: Assessment) -> bool:
    """A call with no sandbox is left out. It is in the real folder anyway, and comes after any draft."""
    return not (shown.drafted or shown.read_only or shown.unconfined)


def _has_changed_twice(card: Card, assessment: Assessment) -> bool:
    """Whether the card was itself raised because the call's files changed, and they have changed again."""
    shown = card.verdict.assessment
    return _CHANGED in shown.warnings and shown.files != assessment.files


def _left_to_requester(verdict: Verdict, requester: Person) -> Verdict:
    """The verdict that asks the requester alone. Only an owner may also give themselves a grant."""
    offered = verdict.grants if requester.role == "owner" else ()
    return replace(verdict, needs=(Need((requester.id,)),), grants=offered)
