"""Lets other models take over while one is down."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..contracts.journal import Reply
from ..contracts.models import Model, ModelError, ModelRequest
from ..contracts.usage import Usage
from .usage import total

log = logging.getLogger(__name__)

NOTICE = "notice"
"""The key in `Reply.opaque` of a sentence that the person is told once, when this model starts to answer."""
REST = 60.0
"""Seconds for which a model that is down is tried last."""


class Fallbacks:
    """A `Provider` that asks the first model of a chain that isn't down."""

    def __init__(self, chain: Sequence[Model]) -> None:
        """The chosen model comes first."""
        self._chain = chain
        self._down: dict[int, tuple[float, ModelError]] = {}
        """By place in the chain."""

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        now = time.monotonic()
        errors = {place: error for place, (until, error) in self._down.items() if until > now}
        wasted: list[Usage] = []
        for place, model in sorted(enumerate(self._chain), key=lambda link: link[0] in errors):
            try:
                reply = await model.provider.complete(request, on_text)
            except ModelError as error:
                wasted.append(error.usage)
                down = error.kind in ("unavailable", "credit")
                if error.kind == "overflow" or (place == 0 and error.kind == "refused"):
                    error.usage = total(wasted)
                    raise
                log.warning("%s", error)
                errors[place] = error
                if down:  # A request that is over the plan's allowance says nothing of the next one.
                    self._down[place] = time.monotonic() + max(REST, error.retry_after or 0), error
                on_text(None)
                continue
            self._down.pop(place, None)
            reply = replace(reply, usage=total([*wasted, reply.usage]))
            if place == 0:
                return reply
            name = "A fallback of the same name" if model.label == self._chain[0].label else model.label
            until = "such requests" if errors[0].kind == "allowance" else "until it is back"
            notice = f"{errors[0]} {name} answers {until}."
            return replace(reply, origin=reply.origin or model.label, opaque=reply.opaque | {NOTICE: notice})
        others = " ".join(str(errors[place]) for place in range(1, len(self._chain)))
        problem = f"{errors[0]} No fallback could take over. {others}"
        raise ModelError(problem, errors[0].kind, usage=total(wasted), allowance=errors[0].allowance)

    async def close(self) -> None:
        """The providers belong to the registry."""
