"""The limits on a result of `list_files` or `search_files`."""

from collections.abc import Iterable

MAX_PAGE = 30_000
"""Characters in one result."""
MAX_ROWS = 300


def first_rows(rows: Iterable[str]) -> str:
    """As many as one result holds, and a line that says so if there are more."""
    kept: list[str] = []
    size = 0
    for row in rows:
        size += len(row) + 1
        if len(kept) == MAX_ROWS or size > MAX_PAGE:
            more = f"[Only the first {len(kept)} are shown. Narrow it with path or glob, or use the shell for all.]"
            return "\n".join([*kept, more])
        kept.append(row)
    return "\n".join(kept)
