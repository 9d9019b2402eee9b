"""The tools that change files: `write_file` and `patch_file`."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..contracts.tools import Assessment, Context, Preview, Tool, ToolError
from ..sandbox import nofollow, protected
from ..sandbox.guard import Guards
from ..sandbox.sandbox import Sandbox
from ..sandbox.view import View
from ..workspace.text import Text, diff, load
from ..workspace.undo.recorder import Recorder
from ..workspace.undo.watched import SCRATCH
from .declare import tool


@dataclass(frozen=True, slots=True)
class _Edit:
    """A planned change to one file. `old` is None if the file is new."""

    view: View
    target: Path
    old: Text | None
    new: Text

    @property
    def fingerprint(self) -> str:
        """A digest of the file as it was. Waiting cards store it, and it covers the name of the class `Text` too."""
        return hashlib.sha256(repr((str(self.target), self.old)).encode()).hexdigest()


@dataclass(frozen=True)
class EditingTools:
    """The tools that change a file. Each edit is planned twice: for its card, and again just before it is written."""

    sandbox: Sandbox
    recorder: Recorder
    guards: Guards

    def tools(self) -> list[Tool]:
        def write(context: Context, path: str, content: str) -> Assessment:
            return self._assess(context, self._plan(context, path, lambda text: text.rewritten(content), create=True))

        def patch(context: Context, path: str, old_text: str, new_text: str, replace_all: bool) -> Assessment:
            return self._assess(
                context, self._plan(context, path, lambda text: text.patched(old_text, new_text, replace_all))
            )

        return [
            tool("conditional", inspect=write)(self.write_file),
            tool("conditional", inspect=patch)(self.patch_file),
        ]

    async def write_file(self, context: Context, path: str, content: str) -> str:
        """Create or replace a text file in the workspace, with any folders that it needs."""
        await self._apply(context, path, lambda text: text.rewritten(content), create=True)
        return f"Wrote {path}."

    async def patch_file(
        self, context: Context, path: str, old_text: str, new_text: str, replace_all: bool = False
    ) -> str:
        """Replace exact text in a file. old_text must occur once, unless replace_all."""
        await self._apply(context, path, lambda text: text.patched(old_text, new_text, replace_all))
        return f"Patched {path}."

    def _plan(self, context: Context, path: str, change: Callable[[Text], Text], *, create: bool = False) -> _Edit:
        view = self.sandbox.files(context)
        target = view.resolve(path)
        if path.endswith("/") or not next(above for above in target.parents if above.exists()).is_dir():
            raise ToolError(f"{path} can't be a file: it ends in a slash, or lies under another file.")
        old = None if create and not target.exists() else Text.decode(path, load(target, path))
        return _Edit(view, target, old, change(old or Text(path)))

    def _assess(self, context: Context, edit: _Edit) -> Assessment:
        name, mask = edit.view.name(edit.target), context.mask
        guarded = protected.matcher(edit.view.workspace, self.sandbox.agent_dirs)(edit.target)
        covered = self.recorder.covers_file(edit.target) and not {".git", *SCRATCH} & set(Path(name).parts)
        warnings = (protected.warning([name]) if guarded else "", "" if covered else "/undo may not revert it.")
        return Assessment(
            "ask",
            "it changes a file",
            Preview(diff(name, mask(edit.old.plain) if edit.old else None, mask(edit.new.plain)), "diff"),
            warnings=tuple(filter(None, warnings)),
            fingerprint=edit.fingerprint,
            revertible=covered,
            protected=guarded,
        )

    async def _apply(
        self, context: Context, path: str, change: Callable[[Text], Text], *, create: bool = False
    ) -> None:
        edit = await asyncio.to_thread(self._plan, context, path, change, create=create)
        if context.assessment and context.assessment.fingerprint != edit.fingerprint:
            raise ToolError(f"{path} changed just now, so nothing was written. Read it again.")
        approved = [edit.target] if context.assessment and context.assessment.protected else []
        write = partial(nofollow.write, edit.target, edit.new.raw.encode())
        async with self.guards.allowing(approved):
            await self.recorder.edit(context, edit.view, edit.target, write)
