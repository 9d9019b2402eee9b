"""What the tests of a draft's review share."""

import io
import secrets

from PIL import Image

from tests.standins.model import text_of
from tests.standins.web import local_link


def png(colour, size=(40, 30)):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), "png")
    return file.getvalue()


def last_words(model):
    """All that people and Sayso have told the model, in its latest request."""
    return "\n".join(text_of(message) for message in model.requests[-1]["messages"] if message["role"] == "user")


class Reviewer:
    """An owner who uses the routes behind the page."""

    def __init__(self, visitor, daemon):
        self.visitor, self.daemon = visitor, daemon

    @classmethod
    async def of(cls, daemon, visit, link=None):
        return cls(await visit(link or await local_link(daemon)).sign_in(), daemon)

    async def waiting(self):
        """The id of the one card that waits."""
        (card,) = (await self.visitor("approvals"))["approvals"]
        return card["id"]

    async def files(self, card, query=""):
        """The card's files by name, each with its `place` and the first `lines` of its diff."""
        files = (await self.visitor(f"reviews/{card}{query}"))["files"]
        diffs = await self.visitor(f"reviews/{card}/diffs?files={','.join(map(str, range(len(files))))}")
        return {
            file["name"]: {**file, "place": place, "lines": None, **diffs.get(str(place), {})}
            for place, file in enumerate(files)
        }

    async def comment(self, card, text, **place):
        await self.visitor(
            f"reviews/{card}/comments", {"comments": [{"id": secrets.token_hex(5), "text": text, **place}]}
        )
        await self.daemon.settled()

    async def decide(self, card, decision="approve"):
        answer = await self.visitor(f"approvals/{card}", {"decision": decision})
        await self.daemon.settled()
        return answer["answer"]
