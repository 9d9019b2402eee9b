"""Has the model save notes."""

from tests.chatting import ask
from tests.standins.model import Answer, do


def remember(target, content):
    return do("memory", action="add", target=target, content=content)


async def save(telegram, line, **where):
    """Write a line that changes a note, and wait for both the notice and the answer."""
    place = where.get("place") or telegram.dm(where.get("user"))
    answers = sum("Result: " in message.text for message in telegram.messages(place) if not message.is_preview)
    assert (await ask(telegram, line, **where)).startswith("🧠")
    await telegram.reply("Result: ", place, count=answers + 1)


def saves(content, target="memory"):
    return Answer(calls=[("memory", {"action": "add", "target": target, "content": content})])
