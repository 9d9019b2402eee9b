"""A draft as the workplace of a call."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts.tools import Assessment, CommandPart, Context, ToolError
from ..contracts.ways import is_narrow
from ..sandbox import nofollow
from ..sandbox.command_call import CommandCall
from ..sandbox.protection import protected
from ..sandbox.sandbox import Sandbox
from ..sandbox.view import TMP, View, real
from ..shell.judge import Judgement
from ..workspace.authorship import git_identity
from ..workspace.undo import remains
from ..workspace.undo.recorder import Recorder
from ..workspace.workplace import CommandTerms
from .draft import Draft, DraftState
from .folders import DISPLACED, make_private
from .layer.noting import note_base
from .layer.working_copy import WorkingCopy
from .publishing import commits_elsewhere, could_publish, suspects_for
from .upkeep.erasing import stopped_by_erasure

_REMOVES = ("rm", "rmdir", "truncate", "chmod", "cd")
"""What may run in a draft that is over its limits. A read-only folder must be opened before its files can go."""
_CANT_RENAME = re.compile(r"Invalid cross-device link|EXDEV|cross-device link not permitted")
_CANT_LINK = "hardlink different from source"
_CANT_COPY = re.compile(r"Value too large for (defined )?data type|EOVERFLOW")
_READ_ONLY = re.compile(r"Read-only file system", re.IGNORECASE)
_COMMIT_FIRST = (
    "It has not run. The draft is applied before a command that may publish, so the files that this one commits on "
    "another branch would stay behind on the workspace's. Run it as two commands: first all up to and including the "
    "commit, with no hosts, secrets or network, and then the rest. One card will show both."
)


@dataclass(frozen=True)
class InDraft:
    """The `Workplace` of a call that works in its session's draft. Nothing that it changes there is real yet."""

    sandbox: Sandbox
    recorder: Recorder
    draft: Draft
    state: DraftState

    @property
    def scratch(self) -> Path | None:
        return None if self.draft.workspace == TMP else self.draft.folder.scratch

    @contextlib.asynccontextmanager
    async def files(self, context: Context) -> AsyncIterator[View]:
        async with self._showing(await asyncio.to_thread(self.sandbox.files, context)) as terms:
            yield terms.view

    def assess_edit(self, view: View, target: Path, data: bytes, edit: Assessment) -> Assessment:
        if view.access(target) != "write":
            raise ToolError(f"{view.name(target)} can only be read.")
        self._check_size()
        return replace(edit, drafted=True, revertible=True)

    @contextlib.asynccontextmanager
    async def editing(self, context: Context) -> AsyncIterator[View]:
        async with self.draft.visit(context.person) as visit:
            yield await self.draft.with_ledger(lambda: self._in_draft(visit.working, self.sandbox.files(context)))

    async def write(self, context: Context, view: View, target: Path, data: bytes) -> None:
        def write(working: WorkingCopy) -> None:
            if target.is_relative_to(view.workspace):
                note_base(working, view.name(target))
            try:
                nofollow.write(view.reach(target), data)
            except OSError as error:
                raise ToolError(
                    f"{view.name(target)}: {error.strerror}. {self.hint(view, str(error))}".strip()
                ) from None

        await self.draft.write_file(context.person, view.name(target), data, write)

    def assess_command(self, view: View, call: CommandCall, judged: Judgement, command: Assessment) -> Assessment:
        if not _only_removes(judged.parts):
            self._check_size()
        changing = protected.changing_text(call.command, judged.parts)
        lent = self._lent_writable(view)
        is_wide = not all(map(is_narrow, command.widens))
        opens_lent = bool(lent and is_wide) or any(self._names(changing, path) for path in lent)
        suspects = suspects_for(call, with_server=call.background or self.draft.in_use)
        is_online = call.goes_online or bool(command.free_hosts)
        publishes = is_online and could_publish(call.command, judged.parts, suspects)
        has_work = self.state.has_changes or self.state.has_uncommitted
        if publishes and has_work and commits_elsewhere(changing, is_elsewhere=self.state.elsewhere):
            raise ToolError(_COMMIT_FIRST)
        warnings = list(command.warnings)
        if opens_lent:
            warnings.append(f"It can write outside the draft, in {', '.join(map(str, lent))}.")
        sees_unapproved = self.state.has_uncommitted or (self.state.has_changes and not publishes)
        if call.goes_online and sees_unapproved:
            warnings.append("It sees the draft, with changes that nobody has approved yet.")
        return replace(
            command,
            warnings=tuple(warnings),
            fingerprint=json.dumps(["draft", opens_lent]),
            drafted=True,
            revertible=not (is_wide or opens_lent),
            after_draft=publishes,
        )

    @contextlib.asynccontextmanager
    async def running(self, context: Context, call: CommandCall, notes: list[str]) -> AsyncIterator[CommandTerms]:
        passed = context.assessment
        assert passed is not None
        opens_lent = not passed.read_only and json.loads(passed.fingerprint)[1]
        make_private(self.draft.folder.scratch)
        view = await asyncio.to_thread(
            self.sandbox.commands, context, write=not passed.read_only, network=call.network, lent_writable=opens_lent
        )
        view = replace(view, env=git_identity(context.person))
        if passed.read_only:
            async with self._showing(view) as reading, stopped_by_erasure(self.draft.folder, reading):
                yield reading
            return
        async with contextlib.AsyncExitStack() as stack:
            if passed.widens or not passed.revertible:
                lasting = list(remains.of_command(replace(call, background=False), passed, lent_writable=opens_lent))
                await stack.enter_async_context(
                    self.recorder.unrecorded(context, view, lasting, background=call.background)
                )
            visit = await stack.enter_async_context(self.draft.visit(context.person))
            if passed.after_draft and not call.background:
                # A grant for hosts is for any command, so it is nobody's say-so for a commit.
                may_commit = bool(context.card_id or call.network or call.secrets)
                await self.draft.expect_push(visit, may_commit=may_commit)
            visit.command = CommandTerms(await self.draft.with_ledger(lambda: self._in_draft(visit.working, view)))
            await stack.enter_async_context(stopped_by_erasure(self.draft.folder, visit.command))
            yield visit.command
        if excess := (await self.draft.state()).excess:
            notes.append(f"[{_over_the_limit(excess)}]")

    def hint(self, view: View, output: str) -> str:
        if _CANT_RENAME.search(output):
            return (
                "[In a draft, only `mv` can rename a folder that the workspace already has. For `git mv`, use `mv` and "
                "then `git add -A` on both names.]"
            )
        if _CANT_LINK in output:
            return "[In a draft, `git clone` of a folder in the workspace needs `--no-hardlinks`.]"
        if _CANT_COPY.search(output):
            return (
                "[A draft can't change what belongs to another user or group. Ask the person to give it to Sayso's "
                "user and main group with chown, or use shell's host=true.]"
            )
        lent = self._lent_writable(view)
        if lent and _READ_ONLY.search(output):
            return (
                f"[{', '.join(map(str, lent))}: outside the draft, so writable only for a command that names it, if "
                "only in a comment. That command asks first.]"
            )
        return ""

    @contextlib.asynccontextmanager
    async def _showing(self, view: View) -> AsyncIterator[CommandTerms]:
        """For a call that only reads. Until the draft has anything, the workspace itself shows the same."""
        if not (self.draft.in_use or (await self.draft.state()).exists):
            yield CommandTerms(self._with_scratch(view))
            return
        async with self.draft.visit(None) as visit:
            visit.command = CommandTerms(await self.draft.with_ledger(lambda: self._in_draft(visit.working, view)))
            yield visit.command

    def _in_draft(self, working: WorkingCopy, view: View) -> View:
        make_private(self.draft.folder.scratch)
        view, displaced = self._with_scratch(view), self.draft.folder.displaced
        if displaced.exists():
            view = replace(
                view, layers=view.layers | {DISPLACED: "read"}, sources={**view.sources, DISPLACED: displaced}
            )
        return working.mount.over(view)

    def _with_scratch(self, view: View) -> View:
        """A config that lends the machine's own `/tmp`, or works in it, means that one."""
        if TMP in view.layers:
            return view
        return replace(view, layers=view.layers | {TMP: "write"}, sources={TMP: self.draft.folder.scratch})

    def _lent_writable(self, view: View) -> list[Path]:
        lent = self.sandbox.config.settings.sandbox.writable
        return [path for path in lent if os.path.exists(path) and not real(path).is_relative_to(view.workspace)]

    def _names(self, command: str, path: Path) -> bool:
        home = self.sandbox.user_home
        forms = [str(path), str(real(path))]
        if path.is_relative_to(home):
            forms += [f"{start}/{path.relative_to(home)}" for start in ("~", "$HOME", "${HOME}")]
        return any(form in command for form in forms)

    def _check_size(self) -> None:
        if self.state.excess:
            raise ToolError(_over_the_limit(self.state.excess))


def _over_the_limit(excess: str) -> str:
    return f"The draft {excess}, which is over the limit. Only `rm`, `truncate` and `chmod` can change it for now."


def _only_removes(parts: Sequence[CommandPart] | None) -> bool:
    return parts is not None and all(part.read_only or part.words[0] in _REMOVES for part in parts)
