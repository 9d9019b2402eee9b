"""Has the model do whole jobs in drafts through the daemon, with the default approval mode."""

import functools
import itertools
import os
import subprocess
import tempfile

from tests.standins.model import Answer, is_wake, text_of
from tests.standins.server import until
from tests.workbench import backend_works

_IDENTITY = ("-c", "user.name=Someone", "-c", "user.email=someone@example.org")


@functools.cache
def overlay_works():
    """Asks the system, not Sayso, so that a fault in Sayso's own trial fails the tests and doesn't skip them."""
    mount = "mkdir l u w m && mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,userxattr,volatile x m && umount m"
    with tempfile.TemporaryDirectory() as folder:
        script = f"unshare -Urm sh -c '{mount}; status=$?; rm -rf w; exit $status'"
        tried = subprocess.run(script, shell=True, cwd=folder, capture_output=True)
    return backend_works("bubblewrap") and tried.returncode == 0


def rule_out_drafts(workspace, needs):
    """Gives the workspace a file of another group, so that even with bubblewrap the agent works in the real folder."""
    groups = ({1, 2} if os.geteuid() == 0 else set(os.getgroups())) - {os.getegid()}
    needs(groups, "root, or a second group")
    (workspace / ".shared").touch()
    os.chown(workspace / ".shared", -1, min(groups))


def git(folder, *arguments):
    """Runs git as a person at the machine would, and gives what it prints."""
    ran = subprocess.run(["git", "-C", folder, *_IDENTITY, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_repository(folder, files):
    fill(folder, files)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "Begin")


class Drafting:
    """One workspace that all chats share. `sender` arguments are those of the platform's `say`."""

    def __init__(self, daemon, platform, model):
        self.daemon, self.platform, self.model = daemon, platform, model
        self.workspace = daemon.folder / "project"
        self.workspace.mkdir()
        daemon.configure(approvals={"mode": None}, agents={"main": {"workspace": str(self.workspace)}})
        self._turns = itertools.count(1)

    async def turn(self, *steps, then=(), **sender):
        """A turn with a reply for each step, which is a command or a tool's name and arguments. Gives their results.

        `then` are the model's replies after its answer, as when a draft comes back to it.
        """
        calls = [("shell", {"command": step}) if isinstance(step, str) else step for step in steps]
        first = len(self.model.requests)
        self.model.play(*(Answer(calls=[call]) for call in calls), f"Finished turn {next(self._turns)}.", *then)
        await self.platform.say("Go on.", mention="place" in sender, **sender)

        def requests():
            return [request for request in self.model.requests[first:] if not is_wake(request)]

        await until(requests, "the model to be asked")
        await self.daemon.settled()
        later = requests()[1 : 1 + len(calls)]
        return [next(text_of(m) for m in reversed(request["messages"]) if m["role"] == "tool") for request in later]

    def cards(self, place=None):
        """The cards that have buttons now."""
        return [message for message in self.platform.messages(place) if message.is_card and message.buttons]

    async def decide(self, button="Approve", place=None):
        """Press a button of the one waiting card, and wait for all that follows."""
        (card,) = self.cards(place)
        await self.platform.click(card, button)
        await until(lambda: not card.buttons, "the card to be decided")
        await self.daemon.settled()
        return card

    async def command(self, text, **sender):
        """Send a chat command, and give all that is posted in answer."""
        place = sender.get("place")
        before = len(self.platform.messages(place))
        await self.platform.say(text, **sender)
        await until(lambda: len(self.platform.messages(place)) > before, f"an answer to {text}")
        await self.daemon.settled()
        return "\n".join(message.text for message in self.platform.messages(place)[before:])

    def read(self, name):
        return (self.workspace / name).read_text()
