"""Halts the real daemon just before a chosen step of its work on a draft, so that a test can kill or disturb it there.

A step is a change to a file or the start of a program, such as git, by code in `core/drafts`.
"""

import json
from pathlib import Path

from tests.standins.server import until

# Loaded into the daemon. Python raises these audit events before it acts; `ctypes.dlsym` comes before each swap.
_HOOK = """
def _install_tripwire():
    import json, os, re, sys, time

    folder = os.environ["TRIPWIRE"]
    events = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.link", "os.symlink", "os.utime",
              "subprocess.Popen", "ctypes.dlsym"}
    passed = {}

    def setting():
        try:
            with open(f"{folder}/set") as file:
                return json.load(file)
        except FileNotFoundError:
            return 0, "", 0

    def exists(path, folder):
        return os.access(path, os.F_OK, dir_fd=None if folder == -1 else folder)

    def callers():
        frame = sys._getframe()
        while frame := frame.f_back:
            if "/core/drafts/" in frame.f_code.co_filename:
                yield frame.f_code.co_name

    def hook(event, arguments):
        if event not in events or (event == "os.mkdir" and exists(arguments[0], arguments[2])):
            return
        number, pattern, skipped = setting()
        if not number:
            return
        stack = " > ".join(reversed(list(callers())))
        step = f"{stack}: {event} {arguments[:2]}"
        if not stack or not re.search(pattern, step):
            return
        passed[number] = passed.get(number, 0) + 1
        if passed[number] == skipped + 1:
            with open(f"{folder}/tripped", "w", errors="replace") as file:
                file.write(step + "\\n")
            while setting()[0] == number:
                time.sleep(0.005)

    sys.addaudithook(hook)

_install_tripwire()
"""


class Tripwire:
    """Make it before the daemon starts. A sweep sets it at 0, 1, 2 … until `reached` gives nothing."""

    def __init__(self, daemon):
        self._daemon, self._folder, self._number = daemon, Path(daemon.folder, "tripwire"), 0
        self._folder.mkdir()
        daemon.env["TRIPWIRE"] = str(self._folder)
        daemon.run_first(_HOOK)

    def set(self, pattern="", skipped=0):
        """Halt before the step that matches the regular expression, once `skipped` such steps have passed.

        A step reads `apply > _go_on > forward: ctypes.dlsym (…, 'renameat2')`: the functions, the event, and its
        arguments, which for `subprocess.Popen` are the whole command. A daemon that is halted goes on.
        """
        self._number += 1
        (self._folder / "tripped").write_text("")
        (self._folder / "new").write_text(json.dumps([self._number, pattern, skipped]))
        (self._folder / "new").rename(self._folder / "set")

    @property
    def step(self):
        """The step before which the daemon has halted. Empty if it hasn't."""
        text = (self._folder / "tripped").read_text()
        return text.strip() if text.endswith("\n") else ""

    async def reached(self, unless=lambda: False):
        """Wait for the halt, and give its step. If `unless()` comes true first, take the wire away and give ""."""
        await until(lambda: self.step or unless(), lambda: f"the tripwire:\n{self._daemon.log}")
        step = self.step
        if not step:
            self.release()
        return step

    def release(self):
        """Let the daemon go on."""
        (self._folder / "set").unlink(missing_ok=True)

    async def kill(self):
        """Send SIGKILL to the halted daemon."""
        await self._daemon.kill()
        self.release()
