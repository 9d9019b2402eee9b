"""Has the model make one tool call at a time through the daemon, and reads what it got back."""

import functools
import os
import random
import subprocess
import sys

import psutil

from tests.standins.model import Answer, text_of
from tests.standins.server import until


@functools.cache
def backend_works(backend):
    """Asks the system, not Sayso, so that a fault in Sayso's own probe fails the tests and doesn't skip them."""
    argv = {
        "bubblewrap": ["sh", "-c", "bwrap --unshare-all --ro-bind / / --proc /proc true"],
        "landlock": [sys.executable, "-c", "import py_landlock; assert py_landlock.get_abi_version() >= 3"],
        "none": ["true"],
    }
    argv["seatbelt"] = argv["bubblewrap"]  # The stand-in for `sandbox-exec` is built on it.
    return subprocess.run(argv[backend], capture_output=True).returncode == 0


def without_root(command):
    """`command` as an ordinary user would run it, in that the modes of files hold for it."""
    rights = "-dac_override,-dac_read_search"
    return ("setpriv", f"--bounding-set={rights}", f"--inh-caps={rights}", *command) if os.geteuid() == 0 else command


def unique_sleep():
    return f"sleep 170.{random.randrange(10**9)}"


def alive(command):
    return sum(process.info["cmdline"] == command.split() for process in psutil.process_iter(["cmdline"]))


class Workbench:
    def __init__(self, daemon, telegram, model):
        self.daemon, self.telegram, self.model = daemon, telegram, model
        self.card = None
        """The card that was approved last."""
        self._turns = 0

    async def call(self, name, /, *, approve=False, **arguments):
        """The call's result. It must raise a card exactly if `approve` is set."""
        self._turns += 1
        done = f"Finished turn {self._turns}."
        self.model.play(Answer(calls=[(name, arguments)]), done)
        await self.telegram.say("Go on.")

        def card():
            waiting = (m for m in self.telegram.messages() if m.is_card and m.buttons and m is not self.card)
            return next((m for m in waiting if "put_back" not in m.text), None)  # That one is no call of the model's.

        await until(lambda: card() or done in self.telegram.texts(), lambda: str(self.telegram.texts()))
        assert bool(card()) == approve, card().text if card() else self.result
        if approve:
            self.card = card()
            await self.telegram.click(self.card, "Approve")
            await self.telegram.reply(done)
            await until(lambda: not self.card.buttons)
        return self.result

    async def shell(self, command, **options):
        return await self.call("shell", command=command, **options)

    async def command(self, text, *, settled=True, **sender):
        """The answer to a chat command, by default sent once all is quiet."""
        place = sender.get("place")
        if settled:
            await self.daemon.settled()
        before = len(self.telegram.texts(place))
        await self.telegram.say(text, **sender)
        return (await until(lambda: [m for m in self.telegram.messages(place)[before:] if not m.is_preview]))[0].text

    def kept(self, name):
        """The contents of every file of this name that Sayso took out of a workspace."""
        return sorted(path.read_text() for path in (self.daemon.home / "kept").rglob(name))

    @property
    def result(self):
        return next(text_of(m) for m in reversed(self.model.requests[-1]["messages"]) if m["role"] == "tool")
