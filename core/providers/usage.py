"""Adds up what model calls used."""

from collections.abc import Sequence

from ..contracts.usage import Usage


def total(usages: Sequence[Usage]) -> Usage:
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return Usage(
        sum(usage.input for usage in usages),
        sum(usage.output for usage in usages),
        sum(usage.cached for usage in usages),
        sum(costs) if costs else None,
    )
