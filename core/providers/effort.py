"""Turns the `reasoning` setting into a value that the model takes, and mends a setting that it has refused."""

import re
from collections.abc import Collection

from ...config.model import ModelChoice
from .presets import PRESETS

LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_ABOUT_EFFORT = re.compile(
    r"effort|output_config|thinking\.(type|enabled|adaptive|disabled)|adaptive thinking|support (thinking|reasoning)"
    r"|thinking.(level|budget)|only works in thinking|reasoning is mandatory"
)
_QUOTED_LEVEL = re.compile(rf"""[`'"]({"|".join(LEVELS)})\\?[`'"]""")
_OUTPUT_LIMIT = re.compile(
    r"max_(?:completion_|output_)?tokens\W* (?:must be less than or equal to|\d+ >|is too large.{0,40}?at most)"
    r" \W?(\d{3,7})\b"
)


def nearest(wanted: str, taken: Collection[str]) -> str:
    """The least of the `taken` levels that is at least `wanted`, else the highest. Any other word stays as it is."""
    if wanted not in LEVELS or not taken:
        return wanted
    ranked = sorted(taken, key=LEVELS.index)
    return next((level for level in ranked if LEVELS.index(level) >= LEVELS.index(wanted)), ranked[-1])


def effort(choice: ModelChoice) -> str:
    """The level to send. Empty if none is set."""
    known = PRESETS[choice.provider].efforts
    return nearest(choice.reasoning, next((known[start] for start in known if choice.name.startswith(start)), ()))


def mended(choice: ModelChoice, sent_limit: int | None, said: str) -> dict[str, object]:
    """The settings to change, if the refusal `said` is about one that the request can do without."""
    if choice.temperature is not None and "temperature" in said:
        return {"temperature": None}
    if sent_limit and (most := _OUTPUT_LIMIT.search(said)) and 0 < int(most[1]) < sent_limit:
        return {"max_output": int(most[1])}
    if choice.reasoning and _ABOUT_EFFORT.search(said):
        offered = set(_QUOTED_LEVEL.findall(said)) - {"none", choice.reasoning, effort(choice)}
        return {"reasoning": nearest(choice.reasoning, offered) if offered and choice.reasoning in LEVELS else ""}
    return {}
