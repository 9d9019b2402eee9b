"""What Sayso knows of a draft beside its files: what each descends from, and in whose name it was changed.

The overlay records none of this. It is stored as JSON beside the layer, so a new field needs a default.
"""

import time
from dataclasses import dataclass, field
from pathlib import Path

from ...contracts.people import Person
from ..folders import DamagedRecord, load

_NEWS_KEPT = 20


@dataclass
class Touched:
    """A path that the layer has or hides. Its versions are entries as a `Tree` has them, and None is no file."""

    base: str | None
    """The workspace's version, from which the draft's descends."""
    ours: str | None
    real_stamp: str | None = None
    """The stamp that the workspace's file had as `base`. None: compare it again."""
    layer_stamp: str | None = None
    hides: bool = False
    """What the workspace has below this path is hidden, and has been listed as deleted."""
    unsure: bool = False
    """The workspace's file changed during the step, so the draft's may descend from an older one than `base`."""
    conflicted: bool = False
    """A merge left conflict markers in it."""
    incidental: bool = False
    """The change is not worth a card of its own, and waits for the next one."""
    authors: list[str] = field(default_factory=list)
    last_authors: list[str] = field(default_factory=list)
    """Those whose calls were open when it got its present version."""


@dataclass
class Displaced:
    """Others' unapplied changes that one step of members has overwritten or removed. People are given by id."""

    paths: list[str]
    authors: list[str]
    members: list[str]
    place: str
    """The folder in which calls find the earlier files. Empty if there were none, as when a deletion was taken back."""
    told_at: float = 0.0
    """The time of the news that says so."""


@dataclass
class Refs:
    """Where a repository's branches, tags and stashes stand."""

    head: str
    """The ref that is checked out. It is `HEAD` itself where that is detached."""
    commits: dict[str, str]
    """Object ids, by the full name of each ref."""
    stashes: dict[str, str]
    """The message of each stash by its id, oldest first."""

    @property
    def tip(self) -> str | None:
        """The commit that is checked out. None before a branch's first."""
        return self.commits.get(self.head)


@dataclass
class Repository:
    """A repository of the workspace in which the draft has run git."""

    worktree: str | None
    """Relative to the workspace. None for a bare repository."""
    base: Refs
    """The real repository, as it was when the draft last caught up."""
    ours: Refs
    real_stamp: str | None = None
    layer_stamp: str | None = None
    index_unsure: bool = False
    """The real repository changed during a step, so the draft's index may be for an older commit than its `HEAD`."""
    rewriting: Refs | None = None
    """Set while the layer's refs are being made to say `ours`, so that a crash loses none. It has the earlier ones."""
    checkout_was: str | None = None
    """Meanwhile, the commit that the real repository had checked out."""
    to_merge: str | None = None
    """Meanwhile, the draft's commit that conflicts with the workspace's, and that the agent must merge."""
    handed_back: bool = False
    """Catching up has taken commits off the draft's branch, and the agent has had no chance to make them again."""
    merges: dict[str, str] = field(default_factory=dict)
    """The commits that catching up has made, each with the draft's own commit that it merged."""
    tracked: list[str] = field(default_factory=list)
    """While the draft is on another branch, the touched paths that git tracks. They go only as commits."""
    uncommitted: list[str] = field(default_factory=list)
    """Those of them that differ from the draft's last commit."""
    stranded: bool = False
    """Its `HEAD` is detached, at a commit that no ref has."""
    tracked_stamp: str | None = None
    """A digest of all that the last three fields depend on."""
    authors: list[str] = field(default_factory=list)

    @property
    def elsewhere(self) -> bool:
        """Whether the draft is on another branch than the workspace."""
        return self.ours.head != self.base.head


@dataclass
class OpenWork:
    """The calls that may have changed the layer since it was last read."""

    since: int
    """When the oldest of them began, by the clock of files."""
    people: list[str]


@dataclass
class Push:
    """A command that may push, and that began when the draft had nothing to ask about."""

    may_commit: bool
    """Someone allowed this very command, and not just its hosts. So that covers the commits which it pushes."""
    waiting: dict[str, dict[str, str | None]]
    """By repository, the remote-tracking refs that earlier steps had moved, with their ids. They wait for a card."""
    began: float = field(default_factory=time.time)


@dataclass
class Ledger:
    """The record of one draft. Paths are relative to the workspace."""

    paths: dict[str, Touched] = field(default_factory=dict)
    repositories: dict[str, Repository] = field(default_factory=dict)
    """By the path of git's own folder."""
    people: dict[str, Person] = field(default_factory=dict)
    """The authors, by id."""
    began: float = field(default_factory=time.time)
    """When the work that its next card shows began. A draft on another branch outlasts many cards."""
    pushed_at: float = 0.0
    """The start of the latest push that left nothing to ask about. It belongs to the work of an earlier card."""
    open_work: OpenWork | None = None
    unasked: bool = False
    """It has changed since its last card was drawn."""
    excess: str = ""
    """How it is over its limits, if it is. The layer is not read meanwhile."""
    news: list[tuple[float, str]] = field(default_factory=list)
    """What the agent must be told, with the time of each."""
    left_out: dict[str, float] = field(default_factory=dict)
    """The paths whose change catching up has given up, each with the time of the news that says so."""
    displaced: list[Displaced] = field(default_factory=list)
    push: Push | None = None
    """Set from the start of such a command until the real repository has its record, so that a crash loses none."""

    def tell(self, text: str) -> float:
        """Add to the news, and give the time that it has there."""
        latest = self.news[-1][0] if self.news else 0.0
        at = max(time.time(), latest + 0.001)
        self.news = [*self.news[-_NEWS_KEPT:], (at, text)]
        return at


def load_ledger(path: Path) -> Ledger | None:
    """None if there is no such file. A damaged ledger gives way to one for which the whole layer is read again.

    What the files descend from is then unknown, so each that the workspace has too counts as changed by both sides.
    """
    try:
        return load(path, Ledger)
    except DamagedRecord:
        ledger = Ledger(open_work=OpenWork(since=0, people=[]), unasked=True)
        ledger.tell("Sayso's record of your draft was damaged, and is made again. Check your changes and commits.")
        return ledger
