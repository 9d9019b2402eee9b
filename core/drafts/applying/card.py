"""Draws a frozen copy for its card: what stands out, a list of all that would change, and the diff."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...contracts.tools import Preview
from ...sandbox import nofollow, protected
from ...workspace.text import MAX_FILE, diff
from ...workspace.undo.trees import is_file, is_folder
from ..git.delivery import Delivery
from ..git.noting import branch_name
from ..layer.reading import hash_of, mode_of
from ..names import counted, shown, some_of
from .frozen import Change, Frozen

MAX_DIFF = 30_000_000
"""The most characters of diffs on one card. Further files are listed, and the card says that they are not shown."""
_SUMMARY_LINES, _SUMMARY_WIDTH = 5, 70
"""How much of each section is in the message, where the rest goes into a file."""


@dataclass(frozen=True, slots=True)
class Drawn:
    """A draft as its card shows it."""

    preview: Preview
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Row:
    """One path on the card."""

    path: str
    change: Change
    diff: str = ""
    unshown: str = ""
    """Why there is no diff of a file whose content changes."""

    @property
    def counts(self) -> tuple[int, int]:
        """The lines added and removed."""
        hunks = self.diff.partition("\n@@")[2]
        return hunks.count("\n+"), hunks.count("\n-")


def draw(frozen: Frozen, files: Path, commands: Sequence[str], mask: Callable[[str], str]) -> Drawn:
    """`files` has the frozen files, and `commands` a line for each of the last commands. It blocks."""
    rows = list(_rows(frozen, files, mask))
    bulk = Counter(change.bulk for change in frozen.changes.values() if change.bulk and not _only_a_folder(change))
    listed = [_line(row) for row in rows] + [_bulk_line(folder, frozen) for folder in bulk]
    sections = {_heading(rows, bulk.total()): listed} if listed else {}
    for delivery in frozen.deliveries:
        where = f" in {shown(delivery.worktree or delivery.gitdir)}" if delivery.gitdir != ".git" else ""
        if lines := list(_git_lines(delivery)):
            sections[f"{counted(delivery.commit_count, 'commit') if delivery.commits else 'Git'}{where}"] = lines
    if commands:
        sections["Last commands"] = list(commands)
    diffs = [*(row.diff for row in rows), *(mask(delivery.patch).removesuffix("\n") for delivery in frozen.deliveries)]
    whole = "\n\n".join(filter(None, [*(_section(title, lines) for title, lines in sections.items()), *diffs]))
    summary = "\n\n".join(_section(title, _first(lines)) for title, lines in list(sections.items())[:3])
    return Drawn(Preview(whole, "diff", mask(summary)), tuple(_warnings(frozen, rows, list(bulk))))


def summed_up(frozen: Frozen) -> str:
    """What was applied, as a phrase."""
    files = sum(not _only_a_folder(change) for change in frozen.changes.values())
    commits = sum(delivery.commit_count for delivery in frozen.deliveries)
    parts = [counted(number, noun) for number, noun in ((files, "file"), (commits, "commit")) if number]
    return " and ".join(parts) or "the draft"


def left_on_branch(delivery: Delivery) -> str:
    """A sentence, if the draft is on another branch than the workspace."""
    if delivery.head == delivery.checkout:
        return ""
    own, real = shown(branch_name(delivery.head)), shown(branch_name(delivery.checkout))
    return f"The draft is on {own}. Only its commits are delivered: the workspace stays on {real}, with those files."


def _rows(frozen: Frozen, files: Path, mask: Callable[[str], str]) -> Iterator[_Row]:
    """A folder has a row only if no other row shows it. Protected files come first."""
    room, guarded = MAX_DIFF, set(frozen.protected)
    holders = {path.rpartition("/")[0] for path in frozen.changes}
    for path, change in sorted(frozen.changes.items(), key=lambda item: item[0] not in guarded):
        before, after = change.before, change.after
        comes_with_its_files = _only_a_folder(change) and not (before and after) and path in holders
        if change.bulk or comes_with_its_files:
            continue
        has_content = is_file(before) or is_file(after)
        if not has_content or (is_file(before) and is_file(after) and hash_of(str(before)) == hash_of(str(after))):
            yield _Row(path, change)
            continue
        row = _with_diff(path, change, Path(frozen.workspace) / path, files / path, mask) if room > 0 else None
        room -= len(row.diff) if row else 0
        yield row or _Row(path, change, unshown="not shown")


def _with_diff(path: str, change: Change, real: Path, new: Path, mask: Callable[[str], str]) -> _Row:
    sides = ((real, change.before), (new, change.after))
    try:
        old_data, new_data = (_read(file) if is_file(entry) else None for file, entry in sides)
    except OSError:
        return _Row(path, change, unshown="not shown")
    present = [data for data in (old_data, new_data) if data is not None]
    if any(b"\0" in data for data in present):
        return _Row(path, change, unshown="binary")
    if any(len(data) > MAX_FILE for data in present):
        return _Row(path, change, unshown="not shown")
    old, text = (
        None if data is None else mask(data.decode(errors="backslashreplace")) for data in (old_data, new_data)
    )
    if old and text and old.count("\r\n") == old.count("\n") and text.count("\r\n") == text.count("\n"):
        old, text = old.replace("\r\n", "\n"), text.replace("\r\n", "\n")  # A card would spell out each return.
    if old == text:
        return _Row(path, change, unshown="only a secret changes")
    return _Row(path, change, diff(shown(path), old, text))


def _read(path: Path) -> bytes:
    with nofollow.reader(path) as file:
        return file.read(MAX_FILE + 1)


def _line(row: _Row) -> str:
    before, after = row.change.before, row.change.after
    remarks = ["+{:,} -{:,}".format(*row.counts)] if row.diff else [row.unshown]
    if after is None:
        remarks.append("deleted")
    elif after.startswith("link:"):
        remarks.append(f"link to {shown(after.removeprefix('link:'))}")
    elif before is None:
        remarks.append("new")
    elif before.partition(":")[0] != after.partition(":")[0]:
        remarks.append(f"was a {before.partition(':')[0]}")
    remarks.append(_mode_remark(row.change))
    return f"{shown(row.path)}{'/' if is_folder(after or before) else ''}  {', '.join(filter(None, remarks))}"


def _mode_remark(change: Change) -> str:
    """Empty if the mode is as it was, or is what a new file usually has."""
    before, after = change.before, change.after
    if not after or after.startswith("link:"):
        return ""
    if before and before.partition(":")[0] == after.partition(":")[0]:
        return f"mode {mode_of(before):o} to {mode_of(after):o}" if mode_of(before) != mode_of(after) else ""
    usual = (0o755, 0o775, 0o700) if is_folder(after) else (0o644, 0o664, 0o600)
    return "" if mode_of(after) in usual else f"mode {mode_of(after):o}"


def _bulk_line(folder: str, frozen: Frozen) -> str:
    kinds = Counter(
        "deleted" if change.after is None else "changed" if change.before else "new"
        for change in frozen.changes.values()
        if change.bulk == folder and not _only_a_folder(change)
    )
    return f"{shown(folder)}/  {', '.join(f'{count:,} {kind}' for kind, count in kinds.items())}, not listed"


def _heading(rows: Sequence[_Row], in_bulk: int) -> str:
    added, removed = (sum(row.counts[side] for row in rows) for side in (0, 1))
    return f"{counted(len(rows) + in_bulk, 'file')}, +{added:,} -{removed:,}"


def _git_lines(delivery: Delivery) -> Iterator[str]:
    for commit in delivery.commits:
        commit_id, _, subject = commit.partition(" ")
        yield f"{commit_id[:7]} {shown(subject)}"
    if delivery.commit_count > len(delivery.commits):
        yield f"and {delivery.commit_count - len(delivery.commits):,} earlier ones"
    for name, (old, new) in delivery.moves.items():
        ref = shown(name.removeprefix("refs/").removeprefix("heads/"))
        if new is None:
            yield f"{ref} is deleted"
        else:
            yield f"{ref} moves from {old[:7]} to {new[:7]}" if old else f"{ref} is new, at {new[:7]}"
    yield from (f"new stash: {shown(message)}" for message in delivery.stashes_added.values())
    yield from (f"dropped stash: {shown(message)}" for message in delivery.stashes_dropped.values())
    yield from (f"{shown(path)}  changes in commits only" for path in delivery.committed)
    yield from (f"{shown(path)}  only in the commits between" for path in delivery.passing)
    yield from (f"{shown(path)}  not committed, so it stays in the draft" for path in delivery.uncommitted)


def _warnings(frozen: Frozen, rows: Sequence[_Row], bulk: Sequence[str]) -> Iterator[str]:
    links = [row.path for row in rows if (row.change.after or "").startswith("link:")]
    outward = [path for path in frozen.protected if path in links]
    defining = [path for path in frozen.protected if path not in links and not path.endswith(".sample")]
    if defining:
        yield protected.warning([some_of(defining)])
    standing_out = {
        "Links that lead out of the workspace, or to its policy": outward,
        "Deleted": [row.path for row in rows if row.change.after is None],
        "Links": [path for path in links if path not in outward],
        "Modes": [row.path for row in rows if _mode_remark(row.change)],
        "Binary": [row.path for row in rows if row.unshown == "binary" and row.change.after],
        "Too large to show, so unreviewed": [row.path for row in rows if row.unshown == "not shown"],
        "Counted and not listed, so unreviewed": [f"{folder}/" for folder in bulk],
    }
    for delivery in frozen.deliveries:
        lost = [*delivery.rewritten, *(name for name, (_, new) in delivery.moves.items() if new is None)]
        standing_out.setdefault("Rewritten or deleted in git", []).extend(map(branch_name, lost))
        standing_out.setdefault("In git's history, though not in the result", []).extend(delivery.passing)
        standing_out.setdefault("Not committed, so not applied", []).extend(delivery.uncommitted)
    yield from (f"{what}: {some_of(names)}." for what, names in standing_out.items() if names)
    yield from filter(None, map(left_on_branch, frozen.deliveries))


def _only_a_folder(change: Change) -> bool:
    return all(entry is None or is_folder(entry) for entry in (change.before, change.after))


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{title}:", *(f"  {line}" for line in lines)])


def _first(lines: Sequence[str]) -> list[str]:
    """The first lines of a section, each cut in its middle so that its end still shows."""
    half = _SUMMARY_WIDTH // 2
    first = [
        line if len(line) <= _SUMMARY_WIDTH else f"{line[:half]}…{line[-half:]}" for line in lines[:_SUMMARY_LINES]
    ]
    return [*first, f"and {len(lines) - len(first):,} more"] if len(lines) > len(first) else first
