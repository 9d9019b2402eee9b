"""From a tool's assessment to a verdict: hard blocks, then the mode, the rules and the grants."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from ...config.approvals import ApprovalSettings, Mode
from ...config.rules import Rule
from ..contracts.cards import Need, Verdict
from ..contracts.tools import CommandPart
from .grants import Grant, covers, offer
from .rules import RuledCall, matches, names_all, plainly

_Numbered = tuple[str, Rule]


def rule_on(
    request: RuledCall, settings: ApprovalSettings, mode: Mode, rules: Sequence[Rule], grants: Sequence[Grant] = ()
) -> Verdict:
    """`grants` are the requester's own."""
    assessment = request.assessment
    fingerprint = assessment.fingerprint + assessment.files
    bound = json.dumps([request.tool, request.arguments, fingerprint, assessment.widens], sort_keys=True)
    verdict = Verdict(assessment.action, assessment.reason, assessment, hashlib.sha256(bound.encode()).hexdigest())
    if request.role == "stranger":
        return replace(verdict, action="block", reason="the person who asked no longer has access", rule="access")
    if assessment.action == "block":
        return replace(verdict, rule="hard block")
    if assessment.insist:
        return replace(verdict, action="ask", needs=(Need(None, assessment.quorum),))
    if mode == "off":
        verdict = replace(verdict, assessment=replace(assessment, guarded=False))
    if mode == "off" and not assessment.widens:
        return verdict if verdict.action == "allow" else _allowed(verdict, [("mode off", "approvals are off")])
    verdict = _part_by_part(verdict, request, settings, mode, rules, grants)
    if verdict.action == "ask" and mode == "deny":
        reason = "it needs approval, and the approval mode is deny"
        return replace(verdict, action="block", reason=reason, rule="mode deny", grants=())
    return verdict


def _part_by_part(
    verdict: Verdict,
    request: RuledCall,
    settings: ApprovalSettings,
    mode: Mode,
    rules: Sequence[Rule],
    grants: Sequence[Grant],
) -> Verdict:
    assessment = request.assessment
    asking: dict[str, Rule] = {}
    allowing: list[tuple[str, str]] = []
    left: list[CommandPart | None] = []
    parts: Sequence[CommandPart | None] = assessment.parts or (None,)
    # A read-only part needs no say-so of its own beside one that does.
    riding = not all(part and part.read_only for part in parts)
    owners = Need(None, max(settings.quorum, assessment.quorum), settings.self_approve)
    grantable = owners.quorum == 1 and not assessment.protected
    for part in parts:
        matched = [(f"rule {n}", rule) for n, rule in enumerate(rules, 1) if matches(rule, request, part)]
        if denying := _that("deny", matched):
            name, rule = denying[0]
            return replace(verdict, action="block", reason=rule.reason or f"{name} in the config denies it", rule=name)
        asking.update(found := _that("ask", matched))
        if assessment.protected:
            left.append(part)
        elif plain := [rule for _, rule in found if plainly(rule, request, part)]:
            # A rule's approvers let a part out of the sandbox only if that part's own rule says so.
            if not any(names_all(rule, assessment.widens) for rule in plain):
                left.append(part)
        elif found := _that("allow", matched):
            allowing += [(name, rule.reason or f"{name} in the config allows it") for name, rule in found[:1]]
        elif (assessment.action == "allow" and not assessment.widens) or (riding and part and part.read_only):
            continue
        elif mode == "auto" and assessment.revertible and not assessment.widens:
            allowing.append(("mode auto", "the sandbox confines it and /undo can revert it"))
        elif grantable and (grant := next((g for g in grants if covers(g.pattern, request, part)), None)):
            allowing.append((f"grant {grant.id[:6]}", f"{grant.by.label} allowed {grant.pattern}"))
        else:
            left.append(part)
    if not (asking or left):
        return _allowed(verdict, allowing)
    needs = [_need(rule, owners, assessment.quorum) for rule in asking.values()]
    if left:
        needs.append(owners)
    reasons = (rule.reason or f"{name} in the config asks about it" for name, rule in asking.items())
    return replace(
        verdict,
        action="ask",
        reason="; ".join(reasons) or assessment.reason,
        rule=", ".join(asking),
        needs=tuple(dict.fromkeys(needs)),
        grants=offer(request, left) if grantable and not asking else (),
    )


def _that(action: str, matched: Sequence[_Numbered]) -> list[_Numbered]:
    return [(name, rule) for name, rule in matched if rule.action == action]


def _allowed(verdict: Verdict, grounds: Sequence[tuple[str, str]]) -> Verdict:
    names, reasons = (dict.fromkeys(ground[index] for ground in grounds) for index in (0, 1))
    return replace(verdict, action="allow", reason="; ".join(reasons) or verdict.reason, rule=", ".join(names))


def _need(rule: Rule, default: Need, least: int) -> Need:
    self_approve = default.self_approve if rule.self_approve is None else rule.self_approve
    return Need(rule.approvers, max(rule.quorum or default.quorum, least), self_approve)
