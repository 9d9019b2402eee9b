"""A draft with every kind of swap in it, and what must hold once it has been applied, or not."""

import contextlib
import os
import shutil

import psutil

from sayso.core.drafts.layer.support import TRIAL
from tests.drafting import fill, git, make_repository
from tests.standins.server import until

BEFORE = {"edited.txt": "old\n", "removed.txt": "removed\n", "was-file": "file\n", "was-folder/inner.txt": "inner\n"}
AFTER = {"added/deep.txt": "deep\n", "edited.txt": "new\n", "was-file/now.txt": "now\n", "was-folder": "flat\n"}
WORK = (
    "echo new > edited.txt; rm -r removed.txt was-file was-folder; mkdir added was-file; echo deep > added/deep.txt; "
    "echo now > was-file/now.txt; echo flat > was-folder"
)
"""It makes five swaps, in the order added, edited.txt, removed.txt, was-file and was-folder."""
SWAP = "forward.*renameat2"
"""For the tripwire: the step that swaps one path in."""


class Scene:
    """One chat's work on the workspace of `drafting`, which can be played again and again."""

    def __init__(self, drafting, *, commits=False):
        self.drafting, self.commits = drafting, commits
        self.daemon, self.platform, self.workspace = drafting.daemon, drafting.platform, drafting.workspace

    async def draft(self):
        """Put the workspace as `BEFORE` has it, and have the agent draft `AFTER`. The chat then has only its card."""
        for path in self.workspace.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        (make_repository if self.commits else fill)(self.workspace, BEFORE)
        await self.drafting.turn(f"{WORK}; git add -A; git commit -qm Work" if self.commits else WORK)
        self.platform.sent[:] = self.drafting.cards()

    async def press(self, button):
        (card,) = self.drafting.cards()
        await self.platform.click(card, button)

    def said(self, text):
        """The messages with this text, apart from cards."""
        return [message.text for message in self.platform.sent if text in message.text and not message.is_card]

    def has_said(self, text):
        """Whether it has said this, and has nothing more to do."""
        return self.said(text) and self.daemon.idle

    def files(self):
        """Every file of the workspace with its text, apart from those of git and of a staging folder."""
        found = (path.relative_to(self.workspace) for path in self.workspace.rglob("*") if path.is_file())
        return {str(path): (self.workspace / path).read_text() for path in found if not path.parts[0].startswith(".")}

    def check_applied(self):
        """The workspace is whole, and the chat has heard that once and has no other card."""
        assert self.files() == AFTER
        (only,) = self.said("")
        assert only.startswith("Applied 7 files")
        assert not self.drafting.cards()
        if self.commits:
            assert git(self.workspace, "log", "--format=%s") == "Work\nBegin"
            assert git(self.workspace, "status", "--short") == ""
            git(self.workspace, "fsck", "--strict")

    def check_tidy(self):
        """No journal, slot, half-removed draft, lock of git's or holder is left."""
        drafts = self.daemon.home / "drafts"
        in_home = [*drafts.glob("applying/*"), *drafts.glob("*/spent"), *drafts.glob("*/.sayso-*")]
        in_workspace = [*self.workspace.glob(".sayso-*"), *self.workspace.glob(".git/**/*.lock")]
        assert [*in_home, *in_workspace] == []
        assert holders(self.daemon) == []

    async def check_undo(self):
        await self.drafting.command("/undo")
        assert self.files() == BEFORE

    async def restart(self, wire):
        """Kill the daemon where the wire has halted it, start it again, and let it do all that it has to."""
        await wire.kill()
        await self.daemon.start()
        await until(lambda: self.daemon.idle, lambda: self.daemon.log)


def holders(daemon):
    """The processes that hold a mount for one of this daemon's drafts. The trial mount of its start is no draft."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            folder = process.cwd() if "sayso-draft" in process.cmdline() else ""
            if folder.startswith(os.path.realpath(daemon.home)) and f"/{TRIAL}" not in folder:
                found.append(process)
    return found
