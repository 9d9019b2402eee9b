"""A repository that a person works in at the machine, while the agent works in drafts of it."""

from tests.drafting import fill, git, make_repository
from tests.standins.model import Answer
from tests.standins.platform import Place

LINES = "".join(f"line {number}\n" for number in range(1, 10))
FILES = {"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n", "long.txt": LINES}
SECOND, THIRD = Place("-100500", "101"), Place("-100500", "102")


def replies(*commands):
    """What the model does when a draft comes back to it."""
    return [*(Answer(calls=[("shell", {"command": command})]) for command in commands), "Mended."]


class Project:
    """The real repository. `git` and `commit` are what the person does there."""

    def __init__(self, drafting):
        self.drafting, self.folder = drafting, drafting.workspace

    async def start(self, files=FILES, **tables):
        make_repository(self.folder, files)
        await self.drafting.daemon.start(**tables)

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def commit(self, subject, files):
        fill(self.folder, files)
        self.git("add", *files)
        self.git("commit", "-q", "-m", subject)

    def subjects(self, ref="HEAD"):
        return set(self.git("log", "--no-merges", "--format=%s", ref, "--").split("\n"))

    def card(self, place=None):
        """All that the one waiting card shows, with its file."""
        (card,) = self.drafting.cards(place)
        messages = self.drafting.platform.messages(place)
        nearby = messages[max(messages.index(card) - 1, 0) :]
        return "\n".join([card.text, *(data.decode() for message in nearby for data in message.files.values())])

    def check(self, *status, inside="."):
        """The repository is sound, has no lock left, and `git status` gives these lines."""
        folder = self.folder / inside
        git(folder, "fsck", "--strict")
        assert not list(self.folder.glob("**/*.lock"))
        assert git(folder, "status", "--short", "--branch").split("\n")[1:] == list(status)
        assert "Traceback" not in self.drafting.daemon.log
