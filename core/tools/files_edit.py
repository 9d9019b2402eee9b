"""The tools that change files: `write_file` and `patch_file`."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..contracts.tools import Assessment, Context, Preview, Tool, ToolError
from ..sandbox.view import View
from ..workspace.documents.formats import HEAD, is_document, is_named_as_document
from ..workspace.names import locate
from ..workspace.text import Text, diff, load
from ..workspace.workplace import Workplace, Workplaces
from .declare import tool

_Mask = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class _Request:
    """What one call wants done to a file."""

    path: str
    change: Callable[[Text, _Mask], Text]
    creates: bool


def _writing(path: str, content: str) -> _Request:
    return _Request(path, lambda text, mask: text.rewritten(content), creates=True)


def _patching(path: str, old_text: str, new_text: str, replace_all: bool) -> _Request:
    return _Request(path, lambda text, mask: text.patched(old_text, new_text, replace_all, mask), creates=False)


_REQUESTS: Mapping[str, Callable[..., _Request]] = {"write_file": _writing, "patch_file": _patching}


@dataclass(frozen=True, slots=True)
class _Edit:
    """A planned change to one file. `old` is None if the file is new."""

    target: Path
    old: Text | None
    new: Text
    data: bytes

    @property
    def fingerprint(self) -> str:
        """A digest of the file as it was. Waiting cards store it, and it covers the name of the class `Text` too."""
        return hashlib.sha256(repr((str(self.target), self.old)).encode()).hexdigest()


@dataclass(frozen=True)
class EditingTools:
    """The tools that change a file. Each edit is planned twice: for its card, and again just before it is written."""

    workplaces: Workplaces

    @cached_property
    def tools(self) -> dict[str, Tool]:
        async def inspect(context: Context, **arguments: Any) -> Assessment:
            place = await self.workplaces.of(context)
            request = _REQUESTS[context.call.name](**arguments)
            async with place.files(context) as view:
                return await asyncio.to_thread(self._assess, context, place, view, request)

        return {
            call.__name__: tool("conditional", inspect=inspect)(call) for call in (self.write_file, self.patch_file)
        }

    async def write_file(self, context: Context, path: str, content: str) -> str:
        """Create or replace a text file in the workspace, with any folders that it needs."""
        return f"Wrote {await self._apply(context, _writing(path, content))}"

    async def patch_file(
        self, context: Context, path: str, old_text: str, new_text: str, replace_all: bool = False
    ) -> str:
        """Replace exact text in a file. old_text must occur once, unless replace_all."""
        return f"Patched {await self._apply(context, _patching(path, old_text, new_text, replace_all))}"

    def _assess(self, context: Context, place: Workplace, view: View, request: _Request) -> Assessment:
        earlier = [_REQUESTS[call.name](**self.tools[call.name].parse(call.arguments)) for call in context.earlier]
        edits: list[_Edit] = []
        for step in (*earlier, request):
            edits.append(_plan(view, step, {edit.target: edit.data for edit in edits}, context.mask))
        target, fingerprint = edits[-1].target, edits[-1].fingerprint
        name = view.name(target)
        shown = _diff_of([edit for edit in edits if edit.target == target], name, context.mask)
        seen = Assessment("ask", "it changes a file", Preview(shown, "diff", subject=name), fingerprint=fingerprint)
        return place.assess_edit(view, target, edits[-1].data, seen)

    async def _apply(self, context: Context, request: _Request) -> str:
        """Returns the file's name, and what the model should know of how it was saved."""
        place = await self.workplaces.of(context)
        async with place.editing(context) as view:
            edit = await asyncio.to_thread(_plan, view, request, {}, context.mask)
            if context.assessment and context.assessment.fingerprint != edit.fingerprint:
                raise ToolError(f"{request.path} changed just now, so nothing was written. Read it again.")
            await place.write(context, view, edit.target, edit.data)
            name = request.path if edit.target == view.resolve(request.path) else view.name(edit.target)
        encoding = "" if edit.new.codec == "utf-8" else f", as {edit.new.encoding}"
        return f"{name}{encoding}. {edit.new.remark}".rstrip()


def _diff_of(edits: Sequence[_Edit], name: str, mask: _Mask) -> str:
    """One diff for these edits of one file, or a further one wherever an edit takes back what an earlier one did.

    The edits are written one by one, and a later one can fail. So no line may be written that the card didn't show.
    """

    def between(old: Text | None, new: Text) -> str:
        return diff(name, mask(old.plain) if old else None, mask(new.plain))

    start = edits[0].old
    diffs = [between(start, edits[0].new)]
    for edit in edits[1:]:
        joined = between(start, edit.new)
        if _changed_lines(diffs[-1]) <= _changed_lines(joined):
            diffs[-1] = joined
        else:
            start = edit.old
            diffs.append(between(start, edit.new))
    return "\n\n".join(diffs)


def _changed_lines(shown: str) -> Counter[str]:
    return Counter(line for line in shown.split("\n") if line.startswith(("+", "-")))


def _plan(view: View, request: _Request, pending: Mapping[Path, bytes], mask: _Mask) -> _Edit:
    """`pending` has the bytes of the files that earlier edits on the same card will have written."""
    path, target = request.path, locate(view, request.path)
    source = view.reach(target)
    if path.endswith("/") or not next(above for above in source.parents if above.exists()).is_dir():
        raise ToolError(f"{path} can't be a file: it ends in a slash, or lies under another file.")
    data = pending.get(target)
    if data is None and (source.exists() or not request.creates):
        data = load(source, path)
    if is_document(path, data[:HEAD]) if data else is_named_as_document(path):
        way = "To make or change one, use a library or a converter in the shell"
        raise ToolError(f"{path} is a document, and this tool writes only plain text. {way}.")
    old = None if data is None else Text.decode(path, data)
    new = request.change(old or Text(path), mask)
    return _Edit(target, old, new, new.encode())
