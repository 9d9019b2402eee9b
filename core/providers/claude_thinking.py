"""The fields that set how much each Claude model thinks, in the Messages format."""

import re

from .effort import nearest
from .wire import Json

BINDING_BETA = "thinking-binding-controls-2026-08-01"

_NEVER_THINKS = re.compile(r"claude-3-(5|haiku|opus|sonnet)")
_TAKES_A_BUDGET = re.compile(r"claude-(3-7|4-|(haiku|sonnet|opus)-4(-[015]|-\d{8})?(?!-?\d{1,2}\b))")
_ALWAYS_THINKS = re.compile(r"claude-(fable|mythos|opus-5-[56]|sonnet-5-6)")
_LACKS_XHIGH = re.compile(r"claude-(sonnet|opus)-4-6")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 32_768, "max": 32_768}
_LEAST_BUDGET = 1024


def thinking_fields(model: str, level: str, max_tokens: int, *, replays_thinking: bool) -> Json:
    """A model that isn't known here is asked as the latest ones are."""
    if _NEVER_THINKS.search(model):
        return {}
    if _TAKES_A_BUDGET.search(model):
        budget = min(_BUDGETS.get(level, 0), max_tokens * 3 // 4)  # The answer needs its share of `max_tokens`.
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}
    if level == "none" and not _ALWAYS_THINKS.search(model):
        return {"thinking": {"type": "between_tools" if "claude-sonnet-5-5" in model else "disabled"}}
    if not (level or replays_thinking):
        return {}
    # Thinking is bound to all that came before it, which a new snapshot or a compaction changes.
    fields: Json = {"thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}}
    if level:
        taken = ("low", "medium", "high", "max", *(() if _LACKS_XHIGH.search(model) else ("xhigh",)))
        fields["output_config"] = {"effort": nearest(level, taken)}
    return fields
