"""One exchange with the daemon, for tests that read many answers in a row."""

from tests.standins.model import text_of
from tests.standins.server import until


async def ask(platform, text, **where):
    """Write, and return the text of the next finished message there."""
    earlier = {message.id for message in platform.sent}
    place = await platform.say(text, **where)

    def answer():
        new = (m for m in platform.messages(place) if m.id not in earlier and not (m.is_preview or m.is_card))
        return next(new, None)

    return (await until(answer, lambda: f"an answer to {text!r} in {platform.texts(place)}")).text


def system(request):
    return text_of(request["messages"][0])


def offered(request):
    return {tool["function"]["name"] for tool in request.get("tools", ())}
