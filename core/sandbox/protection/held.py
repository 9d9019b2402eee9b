"""Asks whether protected files that a guard moved away were a person's own, and on approval puts them back."""

import asyncio
import contextlib
import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ....config.decoding import decode, readable
from ...contracts.inbox import Ask
from ...contracts.outgoing import Text
from ...contracts.people import Person
from ...contracts.sessions import Session
from ...contracts.store import Claim, Conflict, Ingest, Op, Open, Send
from ...contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ...contracts.turns import Turn
from ...loop.drivers import direct
from ...loop.engine import Engine
from ...text.markup import code
from ...tools.declare import tool
from ...workspace.text import diff
from ...workspace.undo.account import account, name_of
from ...workspace.undo.changes import Changes
from ...workspace.undo.kept import KeptFiles
from ...workspace.undo.recorder import Recorder
from ...workspace.undo.revert import files_among, revert
from ...workspace.undo.trees import Contents, is_file, short_hash
from ...workspace.undo.watched import TrackedFiles
from .. import nofollow
from ..sandbox import Sandbox
from ..view import View
from .guard import LARGEST, Guards, Held, innermost

GUARD = Person("sayso:guard", "Sayso", "member")
"""The person in whose name Sayso asks about held files."""
_LARGEST_SHOWN = 200_000
"""Bytes of one file that a card shows as a diff."""
_LINE, _LINES = 550, 2
"""How much of the list of names stands out on a card. All of it is in the preview."""
_NAMES_TOLD = 10


@dataclass(frozen=True)
class HeldFiles:
    """Raises the cards for protected files that a guard has held, and has the hidden tool that puts them back."""

    engine: Engine
    sandbox: Sandbox
    recorder: Recorder
    guards: Guards

    def tool(self) -> Tool:
        return tool("conditional", inspect=self._inspect, hidden=True)(self.put_back)

    async def ask(self) -> None:
        """Raise a card for whatever is held and has had none."""
        for held in await asyncio.to_thread(self.guards.unasked):
            with contextlib.suppress(Conflict):  # Another process was first, or a crash came before the next line.
                await self.engine.commit([Claim(f"held:{held.id}"), *await self._asking(held)])
            await asyncio.to_thread(self.guards.asked, held)

    async def put_back(self, context: Context, held: str) -> Output:
        """Put back protected files that changed while a command ran."""
        view, kept, changes = await asyncio.to_thread(self._load, context, held)

        def change() -> Output:
            record, contents = kept.held(held), Contents(kept.held(held).parent, LARGEST)
            with self.recorder.history(view.workspace).apart(TrackedFiles(view), changes.paths):
                result = revert(changes, record.with_name("replaced.json"), GUARD.id, contents, kept, force=True)
            lines = account(view, kept, changes, result, "")
            return Output("\n".join(lines) or "The files were already so.", failed=bool(result.left))

        async with self.guards.allowing(innermost(changes.paths)):
            return await asyncio.to_thread(change)

    async def _asking(self, held: Held) -> list[Op]:
        """The card has a session of its own, so that it neither holds up the chat's turn nor ends with it."""
        chat = await self.engine.store.session(held.session) or Session("", "main", GUARD.id)
        session = Session(
            f"held-{held.id}", chat.agent, chat.instance_id, chat.address, workspace=held.workspace, kind="held"
        )
        ask = Ask(Turn(GUARD, driver="call"), (direct("put_back", json.dumps({"held": held.id})),))
        ops: list[Op] = [Open(session), Ingest(session.id, ask)]
        if chat.address:
            names = some_of(View(Path(held.workspace), {}), held)
            where = f" The changed version is kept in {code(held.shelf)}." if held.shelf else ""
            told = f"Protected files changed while a command ran, and are as before again: {code(names)}.{where}"
            ops.append(Send(chat.address, Text(f"{told} If the change is wanted, an owner can approve its card.")))
        return ops

    def _inspect(self, context: Context, held: str) -> Assessment:
        view, kept, changes = self._load(context, held)
        paths = sorted(files_among(changes.paths) or changes.paths, key=_samples_last)
        names = [name_of(view, path) for path in paths]
        diffs = (context.mask(_shown(name, path, changes, kept)) for name, path in zip(names, paths, strict=True))
        contents = Contents(kept.folder, LARGEST)
        files = [*changes.paths, *(str(kept.folder / place) for place in changes.kept.values())]
        listed = textwrap.wrap(
            f"These define the agent or its policy: {', '.join(names)}.",
            _LINE,
            max_lines=_LINES,
            placeholder=" and more, all listed below.",
            break_on_hyphens=False,
        )
        return Assessment(
            "ask",
            "it changes protected files",
            Preview("\n\n".join(["\n".join(names), *diffs]), "diff"),
            ("I can't tell whether a person or a command made this change. Approve to have it back.", *listed),
            short_hash(repr([*map(contents.now, files)])),
            protected=True,
        )

    def _load(self, context: Context, held: str) -> tuple[View, KeptFiles, Changes]:
        view = self.sandbox.files(context)
        kept = KeptFiles.of(self.guards.home, view.workspace)
        if not (held.isalnum() and kept.held(held).exists()):
            raise ToolError(f"The files that were held are no longer in {kept.folder}")
        return view, kept, Changes.load(kept.held(held))


def some_of(view: View, held: Held) -> str:
    """The names that fit a notice."""
    names = [name_of(view, path) for path in sorted(held.paths, key=_samples_last)]
    more = len(names) - _NAMES_TOLD
    return ", ".join(names[:_NAMES_TOLD]) + (f" and {more:,} more, which the card lists" if more > 0 else "")


def _samples_last(path: str) -> tuple[bool, str]:
    """`git init` makes a dozen hooks that never run, which must not crowd out the names that matter."""
    return path.endswith(".sample"), path


def _shown(name: str, path: str, changes: Changes, kept: KeptFiles) -> str:
    """What approval would do to one path."""
    wanted = changes.paths[path][0]
    if wanted is None:
        return f"{name} is removed."
    if wanted.startswith("link:"):
        return f"{name} becomes a link to {wanted.removeprefix('link:')!a}."
    if not (is_file(wanted) and path in changes.kept):
        return f"{name} gets the mode {wanted.split(':')[1]}."
    source = kept.folder / changes.kept[path]
    try:
        return diff(name, _text(Path(path)) if os.path.isfile(path) else None, _text(source))
    except (OSError, ValueError):
        return f"{name} can't be shown as text of up to {_LARGEST_SHOWN:,} bytes. Look at {source} first."


def _text(path: Path) -> str:
    with nofollow.reader(path) as file:
        data = file.read(_LARGEST_SHOWN + 1)
    if len(data) > _LARGEST_SHOWN:
        raise ValueError("It is too large.")
    return readable(decode(data).raw)
