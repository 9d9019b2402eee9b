"""Draws a frozen copy for its card: what stands out, a list of all that would change, and the diff."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...contracts.listing import BETWEEN_PIECES, DraftListing, ListedHistory
from ...contracts.tools import Preview, PreviewSection
from ...sandbox.protection import protected
from ...text.counts import counted
from ..git.account import GitDelivery
from ..git.paths import branch_name
from ..layer.ledger import Ledger
from ..names import shown, some_of
from .frozen import Frozen, is_sample_hook
from .listing import MAX_FILES, listed_commits, listed_files
from .rows import PathRow, committed_rows, file_rows, only_a_folder

_OUTLINE_LINES = 12
_NOTE_LINES = 500
"""The most lines that a listing has of each list about a repository."""
_SEEN_AT_A_GLANCE = 3
"""A warning with more names than this has their count too, since a chat may leave the names out."""
_LONG_DIFF = 100_000
"""A diff of more characters goes last, so that it buries no other, and is the first to be cut from a file."""


@dataclass(frozen=True, slots=True)
class Drawn:
    """A draft as its card shows it."""

    preview: Preview
    warnings: tuple[str, ...]


def draw(frozen: Frozen, files: Path, ledger: Ledger, commands: Sequence[str], mask: Callable[[str], str]) -> Drawn:
    """`files` has the frozen files, and `commands` a line for each of the last commands. It blocks."""
    guarded = set(frozen.protected)
    rows, bulk = list(file_rows(frozen, files, mask)), _bulk(frozen)
    sections = [_files_section(rows, bulk, guarded)]
    totals, histories = [sections[0].heading] if sections[0].lines else [], []
    for delivery in frozen.deliveries:
        own_rows = list(committed_rows(delivery, mask))
        changes, commits, *others = _git_sections(delivery, own_rows, guarded)
        sections += [changes, commits, *others]
        totals += [section.heading for section in (changes, commits) if section.lines]
        histories.append(_history(delivery, commits, others, mask))
        rows += own_rows
    sections = [_masked(section, mask) for section in sections if section.lines]
    outline = [section.first(_OUTLINE_LINES) for section in sections]
    if commands:
        sections.append(PreviewSection("Last commands, newest first", tuple(reversed(commands))))
        outline.append(sections[-1])
    places = _order_of_diffs(rows)
    pieces = [*map(str, sections), *(mask(rows[place].diff) for place in places)]
    listing = DraftListing(
        totals=mask("; ".join(totals)),
        files=tuple(listed_files(frozen, rows, {place: len(sections) + n for n, place in enumerate(places)}, mask)),
        unlisted=max(len(rows) - MAX_FILES, 0),
        bulk=tuple(map(mask, _bulk_lines(bulk))),
        histories=tuple(histories),
        pieces=len(pieces),
        began=ledger.began,
        pushed_at=ledger.pushed_at,
    )
    preview = Preview(BETWEEN_PIECES.join(pieces), "diff", "apply the draft", tuple(outline), listing=listing)
    return Drawn(preview, tuple(map(mask, _warnings(frozen, rows, list(bulk)))))


def summed_up(frozen: Frozen) -> str:
    """What was applied, as a phrase."""
    files = sum(not only_a_folder(change) for change in frozen.changes.values())
    commits = sum(delivery.commit_count for delivery in frozen.deliveries)
    parts = [counted(number, noun) for number, noun in ((files, "file"), (commits, "commit")) if number]
    return " and ".join(parts) or "the draft"


def left_on_branch(delivery: GitDelivery) -> str:
    """A sentence, if the draft is on another branch than the workspace."""
    if delivery.head == delivery.checkout:
        return ""
    own, real = shown(branch_name(delivery.head)), shown(branch_name(delivery.checkout))
    return f"Only commits are delivered{_where(delivery)}: the draft is on {own}, and the workspace stays on {real}."


def _bulk(frozen: Frozen) -> dict[str, Counter[str]]:
    """For each folder of bulk, how many of its files are new, changed and deleted."""
    bulk: dict[str, Counter[str]] = defaultdict(Counter)
    for change in frozen.changes.values():
        if not change.bulk:
            continue
        kinds = bulk[change.bulk]
        if only_a_folder(change):
            continue
        if change.after is None:
            kinds["deleted"] += 1
        else:
            kinds["changed" if change.before else "new"] += 1
    return bulk


def _files_section(rows: Sequence[PathRow], bulk: dict[str, Counter[str]], guarded: set[str]) -> PreviewSection:
    lines = [*(_line(row, guarded) for row in rows), *_bulk_lines(bulk)]
    in_bulk = sum(kinds.total() for kinds in bulk.values())
    heading = _totals(rows) + (f", and {in_bulk:,} in bulk" if in_bulk else "")
    return PreviewSection(heading if rows else f"{counted(in_bulk, 'file')} in bulk", tuple(lines))


def _bulk_lines(bulk: dict[str, Counter[str]]) -> Iterator[str]:
    for folder, kinds in bulk.items():
        amounts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items()) or "only folders"
        yield f"{shown(folder)}/  {amounts}, not listed"


def _line(row: PathRow, guarded: set[str]) -> str:
    return str(replace(row, remarks=(*row.remarks, "protected")) if row.path in guarded else row)


def _totals(rows: Sequence[PathRow]) -> str:
    folders = len({row.path for row in rows if row.is_folder})
    files = len({row.path for row in rows}) - folders
    things = [counted(number, noun) for number, noun in ((files, "file"), (folders, "folder")) if number]
    counts = [row.counts for row in rows if row.counts]
    lines = f", +{sum(added for added, _ in counts):,} -{sum(removed for _, removed in counts):,}" if counts else ""
    return " and ".join(things) + lines


def _where(delivery: GitDelivery) -> str:
    return f" in {shown(delivery.worktree or delivery.gitdir)}" if delivery.gitdir != ".git" else ""


def _git_sections(delivery: GitDelivery, rows: Sequence[PathRow], guarded: set[str]) -> list[PreviewSection]:
    where = _where(delivery)
    commits = tuple(f"{commit[:7]} {_one_line(commit.partition(' ')[2])}" for commit in delivery.commits)
    branch = _only_branch_advanced(delivery)
    heading = counted(delivery.commit_count, "commit") + (f" on {shown(branch)}" if branch else "") + where
    return [
        PreviewSection(f"In commits only{where}, {_totals(rows)}", tuple(_line(row, guarded) for row in rows)),
        PreviewSection(heading, commits, delivery.commit_count - len(commits)),
        PreviewSection(f"Only in the middle commits{where}", tuple(map(shown, delivery.passing))),
        PreviewSection(f"Branches, tags and stashes{where}", tuple(_ref_lines(delivery, but=branch))),
        PreviewSection(f"Not committed{where}, so left in the draft", tuple(map(shown, delivery.uncommitted))),
    ]


def _only_branch_advanced(delivery: GitDelivery) -> str:
    """The name of the one ref that moves, if it is a branch that only gains the commits. Its move needs no line."""
    if len(delivery.moves) != 1 or delivery.rewritten or not delivery.commits:
        return ""
    ((name, (old, new)),) = delivery.moves.items()
    return branch_name(name) if old and new and name.startswith("refs/heads/") else ""


def _ref_lines(delivery: GitDelivery, but: str) -> Iterator[str]:
    for name, (old, new) in delivery.moves.items():
        ref = name.removeprefix("refs/").removeprefix("heads/")
        if ref == but:
            continue
        if new is None:
            yield f"{shown(ref)} is deleted"
        elif old is None:
            yield f"{shown(ref)} is new, at {new[:7]}"
        else:
            yield f"{shown(ref)} moves from {old[:7]} to {new[:7]}"
    yield from (f"new stash: {_one_line(message)}" for message in delivery.stashes_added.values())
    yield from (f"dropped stash: {_one_line(message)}" for message in delivery.stashes_dropped.values())


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _history(
    delivery: GitDelivery, commits: PreviewSection, others: Sequence[PreviewSection], mask: Callable[[str], str]
) -> ListedHistory:
    notes = (mask(str(section.first(_NOTE_LINES))) for section in others if section.lines)
    return ListedHistory(mask(commits.heading), tuple(listed_commits(delivery, mask)), commits.omitted, tuple(notes))


def _order_of_diffs(rows: Sequence[PathRow]) -> list[int]:
    """The places of the rows that have a diff. Git's diffs stay together, as one heading names their branch."""
    places = [place for place, row in enumerate(rows) if row.diff]
    of_git = sum(len(row.diff) for row in rows if row.carried_by)
    return sorted(
        places, key=lambda place: max(of_git if rows[place].carried_by else len(rows[place].diff), _LONG_DIFF)
    )


def _masked(section: PreviewSection, mask: Callable[[str], str]) -> PreviewSection:
    return replace(section, heading=mask(section.heading), lines=tuple(map(mask, section.lines)))


def _warnings(frozen: Frozen, rows: Sequence[PathRow], bulk: Sequence[str]) -> Iterator[str]:
    """Each starts with its kind and a colon. A chat that lacks the room leaves out only what follows that."""
    links = {row.path for row in rows if row.link_to is not None}
    outward = links.intersection(frozen.protected)
    defining = [path for path in frozen.protected if path not in links and not is_sample_hook(path)]
    if defining:
        yield protected.warning([some_of(defining)])
    deliveries = frozen.deliveries
    deleted_refs = [name for one in deliveries for name, (_, new) in one.moves.items() if new is None]
    rewritten = [name for one in deliveries for name in one.rewritten]
    standing_out = {
        "Links out of the workspace, or to its policy": outward,
        "A member changed another's work": {path for one in frozen.displaced for path in one.paths},
        "Deleted": {row.path for row in rows if row.is_deleted},
        "Links": links - outward,
        "Modes": {row.path for row in rows if row.mode},
        "Binary": {row.path for row in rows if row.is_binary and not row.is_deleted},
        "Too large to show, so unreviewed": {row.path for row in rows if row.is_unshown and not row.is_deleted},
        "Too large to show in commits, so unreviewed": {path for one in deliveries for path in one.too_large},
        "Counted and not listed, so unreviewed": {f"{folder}/" for folder in bulk},
        "Masked as a secret": {row.path for row in rows if row.adds_masked},
        "Git's whole history is replaced": set(frozen.replaced),
        "Rewritten or deleted in git": set(map(branch_name, [*rewritten, *deleted_refs])),
        "In git's history, though not in the result": {path for one in deliveries for path in one.passing},
        "Not committed, so not applied": {path for one in deliveries for path in one.uncommitted},
    }
    for kind, names in standing_out.items():
        if names:
            count = f" ({len(names):,})" if len(names) > _SEEN_AT_A_GLANCE else ""
            yield f"{kind}{count}: {some_of(list(names))}."
    elsewhere = [one for one in deliveries if one.head != one.checkout]
    if len(elsewhere) == 1:
        yield left_on_branch(elsewhere[0])
    elif elsewhere:
        places = some_of([one.worktree or one.gitdir for one in elsewhere])
        yield f"Only commits are delivered: the draft is on another branch than the workspace in {places}."
