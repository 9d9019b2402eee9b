"""What the tests of questions share."""

from tests.standins.model import do
from tests.standins.server import until

COLOURS = ["Red", "Dark blue"]


def ask(text="Which colour?", options=COLOURS):
    """A line of a message that has the model ask."""
    return do("ask_user", question=text, options=options)


async def question(platform, containing="Which colour?", place=None):
    """The latest question with this text that still waits."""

    def found():
        waiting = (m for m in reversed(platform.messages(place)) if m.text.endswith(("answer.", "this message.")))
        return next((m for m in waiting if m.text.startswith("❓") and containing in m.text), None)

    return await until(found, lambda: f"a question with {containing!r} in {platform.texts(place)}")


async def closed(message, ending):
    """Waits until the question's message shows how it ended, and has no buttons."""
    await until(lambda: ending in message.text and not message.buttons, lambda: f"{ending!r} in {message}")


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]
