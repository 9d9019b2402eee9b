"""Opens, saves and removes a text file for the console's editor, so that nobody's change and no secret is lost."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from ....core.context.prompt import outdate
from ....core.contracts.sessions import Session
from ....core.contracts.tools import ToolError
from ....core.sandbox import nofollow
from ....core.secrets.masking import Secrets
from ....core.store.file_lock import locked
from ....core.workspace.removed import Bin, Removed
from ....core.workspace.undo.trees import walk
from ....core.workspace.undo.watched import TrackedFiles
from ....skills.format import SkillError
from ...daemon.app import App
from ...http.wire import Refusal
from ..signins import hide_links
from .bodies import Edit, Version
from .contents import CHANGED, check_version, encoded, read_bytes, text_of, version_of
from .masks import unmasked

T = TypeVar("T")

FILES_LISTED = 1000
"""The most files that are listed for one skill, or as one chat's imported notes."""


@dataclass(frozen=True, slots=True)
class Opened:
    """A file as the page gets it."""

    version: str
    text: str = ""
    """With secrets masked, and LF for every line's end."""
    encoding: str = "UTF-8"
    is_masked: bool = False
    unreadable: str = ""
    """Why there is no text."""
    read_only: str = ""
    """Why it can't be saved."""


@dataclass(frozen=True, slots=True)
class Editing:
    """The work on one subject's files. Every path is a real one, and no link is followed. Its plain methods block."""

    app: App
    lock: Path
    """The lock under which the agent changes these files too."""
    secrets: Secrets

    @classmethod
    async def of(cls, app: App, lock: Path, session: Session | None = None) -> Self:
        """It masks the secrets of the daemon, of the agents' shared workspaces, and of the session's workspace."""
        engine = app.engine
        secrets, nobodys = engine.secrets, Session("", "", "")
        workspaces = {agent.workspace: nobodys for agent in engine.agents.values() if agent.workspace}
        if session and session.agent in engine.agents:
            if not session.id:  # Only a real one knows whether it works in a folder of its own.
                session = next(iter(await app.store.sessions(instance=session.instance, limit=1)), session)
            workspaces[engine.agents[session.agent].workspace_of(session)] = session
        for workspace, user in workspaces.items():
            secrets = await engine.with_secrets_of(user, workspace, secrets)
        return cls(app, lock, secrets)

    def mask(self, text: str) -> str:
        return hide_links(self.secrets.text(text))

    async def change(self, readers: Iterable[str], work: Callable[[], Awaitable[T]]) -> T:
        """Do the work, and have the open sessions in these scopes take their prompts anew.

        They are told beforehand too, in case a crash comes between the file and the store.
        """
        ops = [outdate(scope) for scope in readers]

        async def whole() -> T:
            await self.app.engine.commit(ops)
            result = await work()
            await self.app.engine.commit(ops)
            return result

        return await asyncio.shield(whole())  # The browser may hang up.

    def open(self, path: Path, read_only: str = "") -> Opened:
        try:
            data = read_bytes(path)
        except OSError as error:
            return Opened("", unreadable=f"{path.name} can't be read: {error.strerror}.")
        try:
            text, encoding = text_of(path, data)
        except Refusal as refusal:
            return Opened(version_of(data), unreadable=str(refusal))
        masked = self.mask(text)
        return Opened(version_of(data), masked, encoding, masked != text, read_only=read_only)

    def save(self, path: Path, edit: Edit, check: Callable[[str], None] | None = None) -> tuple[str, str]:
        """Returns the text as it was and as it is. `check` may refuse the new one with a `SkillError`."""
        with self.changing(path):
            data = read_bytes(path)
            old = text_of(path, data)[0]
            wanted = edit.text.replace("\r\n", "\n").replace("\r", "\n")
            if data is not None and wanted == self.mask(old) and not edit.as_utf8:  # An answer may have been lost.
                return old, old
            check_version(path, data, edit.version)
            new = unmasked(wanted, old, self.mask)
            saved = encoded(path, data or b"", new, as_utf8=edit.as_utf8)
            if check:
                check(new)
            nofollow.write(path, saved)
            return old, new

    def remove(self, path: Path, seen: Version, into: Bin, whole: Path | None = None) -> Removed:
        """Move the file to the bin, or else the `whole` folder or link of which it is part."""
        with self.changing(whole or path):
            with contextlib.suppress(OSError):  # Nobody has seen what it holds, but it is kept.
                check_version(path, read_bytes(path), seen.version)
            if not os.path.lexists(whole or path):
                raise Refusal(404, f"{path.name} is gone already.")
            return into.take(whole or path)

    def put_back(self, removed: Removed) -> None:
        with self.changing(removed.origin):
            try:
                removed.put_back()
            except FileExistsError:
                raise Refusal(CHANGED, f"There is another {removed.origin.name} now. Remove that first.") from None
            except FileNotFoundError:
                raise Refusal(CHANGED, f"The folder that held it is gone. It is kept in {removed.path}.") from None

    def erase(self, removed: Removed) -> None:
        with self._explained(removed.origin), locked(self.lock):
            removed.erase()

    @contextlib.contextmanager
    def changing(self, path: Path) -> Iterator[None]:
        """For a change to this file or folder. No running command is blamed for it, by its guard or by `/undo`."""
        real_folder = self.app.drafts.real_folder
        with self._explained(path), locked(self.lock), contextlib.ExitStack() as stack:
            stack.enter_context(real_folder.guards.allowance([path]))
            paths = [*map(str, path.parents), *_all_in(path)]
            for folder in path.parents:  # Any folder may be the workspace of `sayso chat`.
                history = real_folder.recorder.history(folder)
                if history.folder.exists():
                    stack.enter_context(history.apart(TrackedFiles(self.app.sandbox.files_in(folder)), paths))
            yield
            paths += _all_in(path)

    @contextlib.contextmanager
    def _explained(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (SkillError, ToolError) as error:
            raise Refusal(400, self.mask(str(error))) from None
        except OSError as error:
            raise Refusal(400, f"{path.name} couldn't be changed: {error.strerror or error}.") from None


def _all_in(path: Path) -> list[str]:
    return [found for found, _ in walk(str(path))]
