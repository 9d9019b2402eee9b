"""What model calls used."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens that one or more model calls used, and their cost."""

    input: int = 0
    """Includes the cached tokens."""
    output: int = 0
    cached: int = 0
    cost: float | None = None
    """US dollars, where the provider or the config gives a price."""
