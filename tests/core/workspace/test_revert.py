"""A revert that is killed at each of its steps in turn, on real files."""

import itertools
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from sayso.core.workspace.undo.changes import Changes
from sayso.core.workspace.undo.kept import KeptFiles
from sayso.core.workspace.undo.revert import revert
from sayso.core.workspace.undo.trees import Contents, walk

STEPS = ("open", "os.link", "os.rename", "os.remove", "os.rmdir", "os.symlink", "os.chmod", "os.utime")
BEFORE = {"changed": "old", "deleted": "only before", "retyped": "was a file"}
AFTER = {"changed": "new", "deep/made": "only after", "retyped/inner": "in a folder"}


class Scene:
    """A workspace in which a turn has made `BEFORE` into `AFTER`."""

    def __init__(self, workspace, home):
        self.workspace, self.home = workspace, home
        self.contents, self.kept = Contents(home / "contents", 1000), KeptFiles.of(home, workspace)
        self.records = {"undo": home / "turn/record.json", "redo": home / "undone/record.json"}
        shutil.rmtree(home, ignore_errors=True)
        changes = Changes("someone")
        changes.add(self._picture(BEFORE, copy=True), self._picture(AFTER, copy=False))
        changes.save(self.records["undo"])

    def _picture(self, files, copy):
        shutil.rmtree(self.workspace, ignore_errors=True)
        for name, text in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(text)
        return self.contents.picture(walk(str(self.workspace)), copy=copy)

    def files(self):
        return {str(p.relative_to(self.workspace)): p.read_text() for p in self.workspace.rglob("*") if p.is_file()}

    def revert(self, which, force=False):
        (other,) = self.records.keys() - {which}
        if not self.records[which].exists():
            return None
        return revert(Changes.load(self.records[which]), self.records[other], "", self.contents, self.kept, force=force)

    def killed_at(self, step, which):
        """False if the revert ended before that step."""
        if (child := os.fork()) == 0:
            steps = itertools.count()

            def count(event, arguments):
                changes_something = event != "open" or arguments[2] & os.O_CREAT
                if event in STEPS and changes_something and next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)

            try:
                sys.addaudithook(count)
                self.revert(which)
            finally:
                os._exit(0)
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.fixture(params=["the same file system", "another"])
def home(request, tmp_path, needs):
    if request.param == "the same file system":
        yield tmp_path / "home"
        return
    needs(os.path.isdir("/dev/shm") and os.stat("/dev/shm").st_dev != tmp_path.stat().st_dev, "a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder, "home")


@pytest.mark.parametrize("which", ["undo", "redo"])
@pytest.mark.parametrize("following", [("undo", "redo", "undo"), ("redo", "undo", "redo")], ids=" ".join)
def test_wherever_it_is_killed_both_ways_stay_open(tmp_path, home, which, following, stride):
    for step in itertools.count(stride // 2, stride):
        scene = Scene(tmp_path / "workspace", home)
        if which == "redo":
            scene.revert("undo")
        if not scene.killed_at(step, which):
            break
        kept = (path.read_text() for path in scene.kept.folder.glob("[0-9]*/**/*") if path.is_file())
        assert {*scene.files().values(), *kept} >= {*AFTER.values(), *(BEFORE.values() if which == "redo" else ())}
        for command in following:
            scene.revert(command, force=True)
            assert scene.files() == (BEFORE if command == "undo" else AFTER), step
    assert step > 10


def test_a_file_that_cannot_be_kept_is_left_alone(tmp_path, home):
    scene = Scene(tmp_path / "workspace", home)
    scene.kept.folder.parent.write_text("in the way")
    with pytest.raises(FileExistsError):
        scene.revert("undo")
    assert scene.files() == AFTER
