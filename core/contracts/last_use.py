"""When something that was allowed was last used."""

import time

LastUse = float | None
"""A time, or `NEVER`. None if nothing is on record, as for what was allowed before Sayso kept track."""
NEVER = 0.0
_PRECISION = 5 * 60
"""Seconds within which a further use is not worth a write of its own."""


def is_outdated(last_use: LastUse) -> bool:
    """Whether a use at this moment should be written down, where that takes a write of its own."""
    return last_use is None or abs(time.time() - last_use) > _PRECISION
