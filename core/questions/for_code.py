"""The call by which an agent's code or a workflow asks. This is all that they know of questions."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from ...config.fields import seconds
from ..contracts.journal import Direct, Result
from ..contracts.people import Address
from ..contracts.tools import ToolError
from ..loop.drivers import direct
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from .wording import checked

DRIVER = "question"
"""Drives a turn whose one call is a question, and whose answer is the person's."""
LONGEST_WAIT = 365 * 86_400


def question_call(
    text: str, options: Sequence[str], expires: float | str | None, chat: Address | None = None
) -> Direct:
    """The call that asks in `chat`, or else in its session's chat, or else a program. Raises `ValueError`."""
    if not isinstance(text, str) or isinstance(options, str) or not all(isinstance(one, str) for one in options):
        raise ValueError("A question is a text, and its options are a list of texts.")
    try:
        text, options = checked(text, options)
    except ToolError as error:
        raise ValueError(str(error)) from None
    lifetime = None if expires is None else float(seconds(expires))
    if lifetime is not None and not (math.isfinite(lifetime) and 0 < lifetime <= LONGEST_WAIT):
        raise ValueError("A question expires after more than 0 seconds, and at most 365 days.")
    arguments = {"question": text, "options": options, "lifetime": lifetime, "chat": chat and asdict(chat)}
    return direct("put_question", json.dumps(arguments))


async def report_answer(run: Run) -> LoopStep:
    """The driver: the turn's one call has its result, which is the answer or says why there is none."""
    result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
    return end(run, "done" if result.status == "ok" else "failed", result.content)
