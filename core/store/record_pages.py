"""Reads many records a page at a time, so that other work goes on in between."""

from collections.abc import AsyncIterator
from typing import Any, TypeVar

from ..contracts.store import Record, Store
from .table import Table

T = TypeVar("T")

_ROWS = 250


async def record_pages(
    store: Store, kind: str, size: int, *, until: float | None = None, **filters: Any
) -> AsyncIterator[list[Record]]:
    """The newest page comes first, and in a page the oldest record. Records that share a time share a page.

    The filters are those of `Store.records`.
    """
    limit = size
    while True:
        page = await store.records(kind, until=until, limit=limit, **filters)
        if len(page) < limit:
            if page:
                yield page
            return
        # Records that share the oldest time may straddle the page's edge, so they are left to the next page.
        if whole := [record for record in page if record.at > page[0].at]:
            yield whole
        until, limit = (whole[0].at, size) if whole else (until, limit * 2)


async def newest_first(store: Store, table: Table[T], **filters: Any) -> AsyncIterator[tuple[Record, T]]:
    """Like `Table.rows`, for a table that may be large."""
    async for page in record_pages(store, table.kind, _ROWS, **filters):
        for record in reversed(page):
            if (value := table.load(store, record)) is not None:
                yield record, value
