"""Lists the files and the commits of a draft's card, for the page on which it is reviewed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal
from urllib.parse import quote

from ...contracts.listing import ListedCommit, ListedFile, PictureChange
from ...text.cuts import cut
from ...text.markup import clip
from ...workspace.undo.trees import is_file, short_hash
from ..git.account import GitDelivery
from ..layer.reading import hash_of
from ..names import shown
from .frozen import Frozen
from .rows import PathRow

MAX_FILES = 10_000
"""The most files in a listing. The card's body has them all."""
MAX_MESSAGE = 10_000
"""The most characters of a commit's message."""
_AUTHOR = 200


def listed_files(
    frozen: Frozen, rows: Sequence[PathRow], pieces: Mapping[int, int], mask: Callable[[str], str]
) -> Iterator[ListedFile]:
    """`pieces` says which piece of the body has the diff of the row at each place."""
    guarded, renames = set(frozen.protected), _renames(frozen, rows)
    displaced = {path for one in frozen.displaced for path in one.paths}
    for place, row in enumerate(rows[:MAX_FILES]):
        rename = "" if row.carried_by else renames.get(row.path, "")
        remarks = [
            f"only in the commits of {shown(row.carried_by)}" if row.carried_by else "",
            rename,
            *row.traits,
            "adds a masked secret" if row.adds_masked else "",
            "a member changed another's work" if row.path in displaced else "",
        ]
        yield ListedFile(
            mask(row.name),
            _change(row),
            _version(frozen, row),
            row.counts,
            tuple(mask(remark) for remark in remarks if remark),
            pieces.get(place),
            is_protected=row.path in guarded,
            stands_out=row.stands_out or row.path in guarded or row.path in displaced,
            is_moved=bool(rename),
            picture=PictureChange(mask(quote(os.fsencode(row.path))), *row.pictures) if any(row.pictures) else None,
        )


def listed_commits(delivery: GitDelivery, mask: Callable[[str], str]) -> Iterator[ListedCommit]:
    for line in delivery.commits:
        commit, _, subject = line.partition(" ")
        author, message = delivery.messages.get(commit, ("", subject))
        yield ListedCommit(commit, clip(mask(author), _AUTHOR), cut(mask(message), MAX_MESSAGE, "Git has all of it."))


def _change(row: PathRow) -> Literal["new", "changed", "deleted"]:
    if row.is_deleted:
        return "deleted"
    return "new" if row.is_new else "changed"


def _version(frozen: Frozen, row: PathRow) -> str:
    if row.carried_by:
        return short_hash(row.diff)
    change = frozen.changes[row.path]
    return short_hash(ascii((change.before, change.after)))


def _renames(frozen: Frozen, rows: Sequence[PathRow]) -> dict[str, str]:
    """A remark for both ends of each rename, by path. Where several files have the same content, none has one."""
    deleted: dict[str, list[str]] = defaultdict(list)
    added: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row.carried_by or row.counts == (0, 0):
            continue
        change = frozen.changes[row.path]
        if row.is_deleted and change.before and is_file(change.before):
            deleted[hash_of(change.before)].append(row.path)
        elif row.is_new and change.after and is_file(change.after):
            added[hash_of(change.after)].append(row.path)
    remarks = {}
    for content, old_paths in deleted.items():
        if len(old_paths) == 1 and len(added[content]) == 1:
            old, new = old_paths[0], added[content][0]
            remarks[old], remarks[new] = f"renamed to {shown(new)}", f"renamed from {shown(old)}"
    return remarks
