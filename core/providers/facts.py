"""A model's window and price, from the config, else the table, else its preset; and where each came from."""

from datetime import UTC, datetime

from ...config.model import ModelChoice
from .presets import DEMONSTRATION, PRESETS, Preset
from .prices import Rates, rates_at
from .table import LIBRARY, Row


def context_window(choice: ModelChoice, row: Row | None = None) -> int:
    usual = 8192 if choice.name == DEMONSTRATION else PRESETS.get(choice.provider, Preset()).context_window
    return choice.context_window or (row and row.context_window) or usual


def rates(choice: ModelChoice, row: Row | None, input_tokens: int = 0) -> Rates | None:
    """What a request of this size costs now. None if nobody says."""
    if choice.price:
        return Rates(**choice.price.model_dump())
    return rates_at(row.periods, datetime.now(UTC), input_tokens) if row else None


def is_window_a_guess(choice: ModelChoice, row: Row | None) -> bool:
    """A local preset's window is no guess: Sayso sets it, or asks the server."""
    is_local = choice.provider in PRESETS and PRESETS[choice.provider].local
    return not (choice.context_window or (row and row.context_window) or is_local)


def window_source(choice: ModelChoice, row: Row | None) -> str:
    """Words to follow the window's size."""
    if choice.context_window:
        return "from the config"
    if row and row.context_window:
        return f"from {LIBRARY}"
    return "a guess" if is_window_a_guess(choice, row) else "set on this machine"


def price_in_words(choice: ModelChoice, row: Row | None) -> str:
    """A sentence on what the model costs, and who says so."""
    if choice.provider in PRESETS and PRESETS[choice.provider].reports_cost:
        return "The provider reports what each reply costs."
    if (now := rates(choice, row)) is None:
        return "It has no known price."
    source = "the config" if choice.price else LIBRARY
    dearer = rates(choice, row, 2**40) or now
    tier = f", and more for a request of over {dearer.above:,}" if dearer.above else ""
    return f"A million tokens cost ${now.input:g} in and ${now.output:g} out{tier} (from {source})."
