"""The words in which adapters tell a model what it is not given of the messages around a request."""

MAX_EARLIER = 500
"""How many of a thread's latest messages are read when the bot is called into it, beside its first."""
LEFT_OUT = f"[Messages before the latest {MAX_EARLIER} are left out. They are in the chat: ask if they matter.]"
UNREADABLE = "[That message could not be read. Ask what it said if it matters.]"


def unfetched(name: str) -> str:
    """Stands for a file on a message that is only overheard or quoted."""
    return f"[File in the chat, not attached here: {name}]"
