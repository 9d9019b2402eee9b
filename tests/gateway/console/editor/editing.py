"""Opens and saves files as the console's editor does."""

from dataclasses import dataclass
from urllib.parse import urlencode

from sayso.core.agents.spec import folder_name
from tests.standins.web import Visitor, local_link

OWNERS_CHAT = f"instances/main/{folder_name('telegram:1001')}"
LEARNED = f"learned/main/{folder_name('telegram:1001')}"
OWNER = f"people/{folder_name('telegram:1001')}"


def skill(name, body="Do it.", description="Does it."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def notes(daemon, notebook, content):
    """Writes a notebook's file as an editor would, and gives its path."""
    path = daemon.home / "memories" / notebook / ("USER.md" if notebook.startswith("people") else "MEMORY.md")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


async def signed_in(daemon, visit):
    return await visit(await local_link(daemon)).sign_in()


@dataclass
class File:
    visitor: Visitor
    subject: str
    id: str
    name: str = ""

    def path(self, verb):
        return f"{self.subject}/{verb}?{urlencode({'id': self.id, 'file': self.name})}"

    async def page(self):
        return await self.visitor(self.path("file"))

    async def open(self):
        return (await self.page())["file"]

    async def post(self, verb, **body):
        """The refusal, with its status. Empty if there is none. By default the version is the latest."""
        if verb in ("save", "remove") and "version" not in body:
            body["version"] = (await self.open())["version"]
        status, answer = await self.visitor.call(self.path(verb), body)
        return "" if status == 200 else f"{status} {answer['error']}"

    async def save(self, text, **more):
        return await self.post("save", text=text, **more)

    async def replace(self, old, new):
        text = (await self.open())["text"]
        assert old in text
        return await self.save(text.replace(old, new))
