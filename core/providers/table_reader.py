"""A program that looks models up in the table of `genai-prices`. It reads JSON questions, and prints JSON answers.

The table takes 26 MiB and half a second to load, so the daemon never imports it. Nothing here asks for the library's
updates, so nothing leaves the machine.
"""

import json
import re
import sys
from datetime import UTC, date, datetime, time
from typing import Any

from genai_prices import types
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "thousand_requests": "requests_kcount",
}
_GPT_INPUT = {400_000: 272_000, 1_050_000: 922_000}
"""Of these windows, OpenAI keeps 128,000 tokens for the output, however short that is."""
_RENT_OUT_SERVERS = ("modal",)
"""Their hosts also serve people's own copies of a model, which have neither the listed price nor the listed window."""
_KNOWN_CONSTRAINTS = (type(None), types.StartDateConstraint, types.TimeOfDateConstraint)


def listed(url: str, seller: str, name: str) -> dict[str, Any] | None:
    """The model at whoever serves `url`, else at `seller`. A name alone finds nothing, since anyone may serve it."""
    providers = get_snapshot().providers
    by_url = next((provider for provider in providers if _serves(provider, url)), None)
    provider = by_url or (find_provider_by_id(providers, seller) if seller else None)
    model = provider and provider.find_model(name.removeprefix("models/"), all_providers=providers)
    if not model:
        return None
    periods = model.prices if isinstance(model.prices, list) else [types.ConditionalPrice(prices=model.prices)]
    window = model.context_window
    return {
        "context_window": _GPT_INPUT.get(window, window) if window and "gpt-" in model.id else window,
        "deprecated": bool(model.deprecated),
        "periods": [_period(period) for period in periods if isinstance(period.constraint, _KNOWN_CONSTRAINTS)],
    }


def _serves(provider: types.Provider, url: str) -> bool:
    """Many of the table's patterns would also match a longer name, which is somebody else's host."""
    found = re.match(rf"(?:{provider.api_pattern})(?:(?<=[./:])|(?![\w.-]))", url)
    return bool(found) and provider.id not in _RENT_OUT_SERVERS


def _period(period: types.ConditionalPrice) -> dict[str, Any]:
    prices = {ours: price for ours, theirs in _RATES.items() if (price := getattr(period.prices, theirs)) is not None}
    starts = {tier.start for price in prices.values() if isinstance(price, types.TieredPrices) for tier in price.tiers}
    tiers = [
        {"above": start} | {name: _rate(price, start) for name, price in prices.items()}
        for start in sorted({0, *starts})
    ]
    match period.constraint:
        case types.StartDateConstraint(start_date=day):
            return {"tiers": tiers, "since": day.isoformat()}
        case types.TimeOfDateConstraint(start_time=start, end_time=end):
            return {"tiers": tiers, "hours": [_in_utc(start), _in_utc(end)]}
    return {"tiers": tiers}


def _rate(price: Any, above: int) -> float:
    if not isinstance(price, types.TieredPrices):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))


def _in_utc(moment: time) -> str:
    return datetime.combine(date(2000, 1, 1), moment, moment.tzinfo or UTC).astimezone(UTC).time().isoformat()


if __name__ == "__main__":
    json.dump([listed(*question) for question in json.load(sys.stdin)], sys.stdout)
