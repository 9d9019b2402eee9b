"""Makes one verdict of several, so that one card can ask about several calls."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..contracts.calls import ToolCall
from ..contracts.cards import Verdict
from ..contracts.tools import Preview, Section
from ..loop.engine import Following

T = TypeVar("T")

_START = 12
"""The most lines of a following call that are shown where the whole card goes into a file."""


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """The first verdict, with all the demands of those that ask. It offers grants only if each of them does."""
    asking = [verdict for verdict in verdicts if verdict.action == "ask"]
    by_rules = [verdict for verdict in asking if verdict.rule] or asking[:1]
    warnings = _distinct(warning for verdict in verdicts for warning in verdict.assessment.warnings)
    grantable = all(verdict.grants for verdict in asking)
    return replace(
        verdicts[0],
        action="ask",
        assessment=replace(verdicts[0].assessment, warnings=warnings),
        reason="; ".join(_distinct(verdict.reason for verdict in by_rules)),
        rule=", ".join(_distinct(verdict.rule for verdict in by_rules)),
        needs=_distinct(need for verdict in asking for need in verdict.needs),
        grants=_distinct(pattern for verdict in asking for pattern in verdict.grants) if grantable else (),
    )


def with_following(call: ToolCall, verdict: Verdict, following: Sequence[Following]) -> Verdict:
    """The verdict that the call's card holds. Its preview shows the following calls that ask, too."""
    asking = [other for other in following if other.verdict.action == "ask"]
    preview = _preview_of(call, verdict)
    for other in asking:
        body = _preview_of(other.call, other.verdict).body
        if other.depends:  # It goes on top, where a long diff can't bury it.
            section = Section(f"Afterwards, {other.call.name}", tuple(body.split("\n")))
            outline = (section.first(_START), *preview.outline)
            preview = replace(preview, body=f"{section}\n\n{preview.body}", outline=outline)
        else:
            preview = replace(preview, body=f"{preview.body}\n\n{body}")
    whole = combined([verdict, *(other.verdict for other in asking)])
    return replace(whole, assessment=replace(whole.assessment, preview=preview))


def _preview_of(call: ToolCall, verdict: Verdict) -> Preview:
    """A call whose tool draws no preview is shown by all its arguments."""
    if verdict.assessment.preview:
        return verdict.assessment.preview
    return Preview(json.dumps(json.loads(call.arguments.strip() or "{}"), indent=2, ensure_ascii=False), "json")


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))
