"""A real terminal, which tmux provides and reads."""

import asyncio
import contextlib
import shlex
import subprocess
import tempfile

from tests.daemon import SAYSO
from tests.standins.server import until


class Terminal:
    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", socket]

    def tmux(self, *arguments, **options):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True, **options).stdout

    async def open(self, daemon, folder, *arguments, ready="\n>", env=None):
        self.tmux("kill-session", "-t", "chat")
        setting = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
        script = f"{shlex.join([*setting, *SAYSO, *arguments])}; echo exit code $?; sleep 600"
        await until(lambda: self.tmux("new", "-dP", "-s", "chat", "-x100", "-y100", script, env=daemon.env, cwd=folder))
        await self.shows(ready, "exit code")

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-S", "-")

    async def shows(self, *any_of):
        await until(lambda: any(text in self.text for text in any_of), lambda: f"{any_of} in:\n{self.text}")

    def write(self, text):
        self.tmux("send-keys", "-l", "--", text)
        self.press("Enter")

    def press(self, key):
        self.tmux("send-keys", key)

    async def answer(self, key):
        await self.shows("Write instead")
        await asyncio.sleep(0.7)  # Keys don't count until there was time to read the card.
        self.press(key)


@contextlib.contextmanager
def new_terminal():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        terminal = Terminal(f"{folder}/tmux")
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server")
