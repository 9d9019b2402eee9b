"""One draft while a process has it: its layer, its ledger and its mount."""

from collections.abc import Sequence
from pathlib import Path

from ...sandbox.sandbox import Sandbox
from ...sandbox.view import View
from ..folders import DraftFolder, make_private, remove_tree, save
from ..git.running import Git
from .ledger import Ledger, load_ledger
from .mount import Mount
from .reading import Files
from .upper import Layer


class WorkingCopy:
    """What the steps of noting, catching up and freezing work on. It is made only under the draft's lock."""

    def __init__(self, sandbox: Sandbox, folder: DraftFolder, workspace: Path, locks: Sequence[int] = ()) -> None:
        self.sandbox, self.folder, self.workspace = sandbox, folder, workspace
        self.ledger = load_ledger(folder.ledger) or Ledger()
        self.layer = Layer(folder.layer)
        self.mount = Mount(workspace, folder.layer, folder.mount, locks)
        self._hidden = sandbox.files_in(workspace).hidden

    def real_files(self) -> Files:
        return Files(self.workspace, self._hidden)

    def own_files(self) -> Files:
        return Files(self.folder.layer)

    def view(self) -> View:
        """The draft as the file tools see it, without its `/tmp`."""
        return self.mount.over(self.sandbox.files_in(self.workspace))

    def real_git(self, gitdir: str) -> Git:
        """Git in the real repository, which it can only read."""
        return Git(self.sandbox, self.sandbox.own_commands(self.workspace, write=False), gitdir)

    def own_git(self, gitdir: str) -> Git:
        """Git in the draft."""
        return Git(self.sandbox, self.mount.over(self.sandbox.own_commands(self.workspace, write=True)), gitdir)

    def save(self) -> None:
        make_private(self.folder.current)
        save(self.folder.ledger, self.ledger)

    def thaw(self) -> None:
        """Give up the frozen copy. The next card is drawn from a new one."""
        self.folder.frozen_record.unlink(missing_ok=True)
        remove_tree(self.folder.frozen)

    def clear(self) -> None:
        """Begin a new draft, and remove this one. Nothing may be running in it."""
        self.move_to(self.folder.path / "spent")
        remove_tree(self.folder.path / "spent")

    def move_to(self, place: Path) -> None:
        """Begin a new draft, and move this one away whole. Nothing may be running in it."""
        self.mount.close()
        remove_tree(place)
        make_private(place.parent)
        if self.folder.current.exists():
            self.folder.current.rename(place)
        self.ledger = Ledger()
