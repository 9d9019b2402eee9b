"""Where a call does its work. The real folder and a session's draft are the two kinds, and no tool tells them apart."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..contracts.tools import Assessment, Context
from ..sandbox.command_call import CommandCall
from ..sandbox.running import RunningCommand
from ..sandbox.view import View
from ..shell.judge import Judgement


@dataclass(slots=True)
class CommandTerms:
    """What a workplace gives a command that is about to start."""

    view: View
    running: RunningCommand | None = None
    """Set once it has started, so that the workplace can end it."""


class Workplace(Protocol):
    """The files that a call sees, and what it means to change them."""

    @property
    def scratch(self) -> Path | None:
        """The folder that its calls see as `/tmp`, if that lasts from one call to the next."""

    def files(self, context: Context) -> AbstractAsyncContextManager[View]:
        """The files as they are now, for reading. The view holds for as long as the block lasts."""

    def assess_edit(self, view: View, target: Path, data: bytes, edit: Assessment) -> Assessment:
        """`edit`, with what writing `data` to this file here would mean. It blocks."""

    def editing(self, context: Context) -> AbstractAsyncContextManager[View]:
        """Like `files`, for a block that calls `write`."""

    async def write(self, context: Context, view: View, target: Path, data: bytes) -> None:
        """Replace or make one file, for an edit that has passed the gate."""

    def assess_command(self, view: View, call: CommandCall, judged: Judgement, command: Assessment) -> Assessment:
        """`command`, with what it would mean here. It is asked only of one that does more than read. It blocks."""

    def running(
        self, context: Context, call: CommandCall, notes: list[str]
    ) -> AbstractAsyncContextManager[CommandTerms]:
        """Stands round a command that has passed the gate. Afterwards `notes` has what the model should know."""

    def hint(self, view: View, output: str) -> str:
        """The way round, if the output shows that this kind of workplace stood in a command's way."""


class Workplaces(Protocol):
    """Chooses the workplace of each call."""

    async def of(self, context: Context, *, host: bool = False) -> Workplace:
        """Where the call works. With `host`, it runs outside the sandbox."""

    async def once_applied(self, context: Context) -> Workplace:
        """The workplace that shows the real folder as it will be once the session's draft is applied."""
