"""Runs git for Sayso's own ends. It always runs in the sandbox, because a repository's config can name programs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from ...contracts.tools import ToolError
from ...sandbox import nofollow
from ...sandbox.sandbox import Sandbox
from ...sandbox.view import View
from ..layer.ledger import Refs

SECONDS = 300
MAX_OUTPUT = 200_000_000
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",  # Before git 2.36, "false" would be taken for a program.
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
    "core.fsync=committed,index",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "user.name=Sayso",
    "user.email=sayso@sayso.invalid",
)
_OPTIONS = ("--no-replace-objects", "--literal-pathspecs", "--no-optional-locks", "--no-pager")


class GitError(ToolError):
    """A git command of Sayso's own has failed."""


@dataclass(frozen=True)
class Git:
    """One repository, as a view shows it. Its methods block."""

    sandbox: Sandbox
    view: View
    gitdir: str
    """Git's own folder, relative to the workspace."""
    env: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: str, given: str = "") -> str:
        """What the command prints. Raises `GitError` if it fails."""
        return os.fsdecode(self.output(arguments, os.fsencode(given)))

    def output(self, arguments: Sequence[str], given: bytes = b"") -> bytes:
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
            source.write(given)
            source.seek(0)
            self.stream(arguments, source, output)
            if output.tell() > MAX_OUTPUT:
                raise GitError(f"git {arguments[0]} printed over {MAX_OUTPUT:,} bytes in {self.gitdir}.")
            output.seek(0)
            return output.read()

    def tried(self, *arguments: str) -> str | None:
        """The command's one line, or None if it fails."""
        try:
            return self(*arguments).strip("\n")
        except GitError:
            return None

    def paths(self, *arguments: str) -> list[str]:
        """The fields that a command with `-z` prints."""
        return [field for field in self(*arguments).split("\0") if field]

    def stream(self, arguments: Sequence[str], source: BinaryIO, output: BinaryIO) -> None:
        """Run the command from one open file into another."""
        git = shutil.which("git", path=self.sandbox.trusted_path(self.view.workspace))
        if not git:
            raise GitError("git is not installed.")
        folder = self.view.workspace / self.gitdir
        start = folder.parent if folder.name == ".git" else folder
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        with ExitStack() as stack:
            launcher = self.sandbox.launcher(self.view, stack)
            try:
                ran = subprocess.run(
                    [*launcher.argv, git, "-C", str(start), *_OPTIONS, *settings, *arguments],
                    pass_fds=launcher.descriptors,
                    env={"PATH": os.defpath, "GIT_CEILING_DIRECTORIES": str(start.parent), **launcher.env, **self.env},
                    stdin=source,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} took over {SECONDS} seconds in {self.gitdir}.") from None
        if ran.returncode:
            cause = " ".join(ran.stderr.decode(errors="replace").split())[:500]
            raise GitError(f"git {arguments[0]} failed in {self.gitdir}: {cause}")

    def refs(self) -> Refs:
        """Symbolic refs such as `origin/HEAD` are left out, since they move with their targets."""
        head, commits = "", {}
        for row in self("for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)").split("\n")[:-1]:
            name, commit, target, mark = row.split(" ", 3)
            if not target:
                commits[name] = commit
                head = name if mark == "*" else head
        head = head or self.tried("symbolic-ref", "--quiet", "HEAD") or "HEAD"
        if head == "HEAD":
            commits[head] = self("rev-parse", "--verify", "HEAD").strip()
        has_stashes = commits.pop("refs/stash", None)
        return Refs(head, commits, dict(reversed(self.stashes())) if has_stashes else {})

    def stashes(self) -> list[tuple[str, str]]:
        """The id and the message of each stash, newest first."""
        rows = (row.partition(" ") for row in self.paths("stash", "list", "-z", "--format=%H %gs"))
        return [(commit, message) for commit, _, message in rows]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.tried("merge-base", "--is-ancestor", older, newer) is not None

    def tree(self, commit: str | None) -> str:
        """What to compare with: the commit, or the empty tree where there is none yet."""
        return commit or self("hash-object", "-t", "tree", "--stdin").strip()

    def differences(self, old: str | None, new: str | None) -> dict[str, tuple[str, str]]:
        """Each path that differs between two commits, with its `MODE ID` in each. That is empty where it is absent."""
        if old == new:
            return {}
        options = ("-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
        fields = self.paths("diff-tree", *options, self.tree(old), self.tree(new))
        found = {}
        for heading, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = heading.removeprefix(":").split()
            found[path] = (
                f"{old_mode} {old_id}" if int(old_mode) else "",
                f"{new_mode} {new_id}" if int(new_mode) else "",
            )
        return found

    def remove_file(self, path: str) -> None:
        """Delete a file of the workspace as the view shows it, if there is one."""
        target = self.view.reach(self.view.workspace / path)
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), nofollow.parent(target) as folder:
            os.unlink(target.name, dir_fd=folder)
