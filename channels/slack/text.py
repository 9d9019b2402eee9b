"""The words in a Slack message, wherever its sender put them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..earlier import unfetched
from .web import Json

MENTION = re.compile(r"<@([UW]\w+)(?:\|[^>]*)?>")

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>|&(amp|lt|gt);")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}
_CONTENT = ("pretext", "title", "text", "value", "fields", "elements", "blocks", "message_blocks", "message")


def readable(text: str, names: Mapping[str, str]) -> str:
    """Slack's encoding undone, so that a link or a command reads as it was typed. `names` is by user id."""

    def spelled(token: re.Match[str]) -> str:
        if token[3]:
            return _ENTITIES[token[3]]
        target, label = readable(token[1], names), readable(token[2] or "", names)
        match target[0]:
            case "@":
                return f"@{names.get(target[1:]) or label or target[1:]}"
            case "#":
                return f"#{label or target[1:]}"
            case "!":
                return label or f"@{target[1:]}"
        typed = not label or re.sub(r"^\w+:(//)?", "", target) == label or target == label
        return (label or target) if typed else f"{label} ({target})"

    return _TOKEN.sub(spelled, text)


def written(message: Json) -> str:
    """A person's text. An app's `text` is often only a notification: the alert itself is in blocks or attachments."""
    if "bot_id" not in message:
        return str(message.get("text", ""))
    shown = [*_words(message.get("blocks"))] or [message.get("text", "")]
    return "\n".join(filter(None, (*shown, *map(_attached, message.get("attachments", ())))))


def shared(message: Json) -> str:
    """The messages that this one forwards or links to."""
    attachments = message.get("attachments", ())
    return "\n".join(_attached(a) for a in attachments if a.get("is_share") or a.get("is_msg_unfurl"))


def _attached(attachment: Json) -> str:
    words = "\n".join(_words(attachment.get("message_blocks") or attachment)) or attachment.get("fallback", "")
    files = (unfetched(file.get("name", "file")) for file in attachment.get("files", ()))
    return "\n".join(filter(None, (words, *files)))


def _words(node: Any) -> Iterator[str]:
    if isinstance(node, str) and node:
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _words(item)
    elif isinstance(node, dict):
        if node.get("type") in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
            yield "".join(map(_inline, node.get("elements", ())))
        elif node.get("type") != "actions":
            yield from _words([node.get(key) for key in _CONTENT])


def _inline(leaf: Json) -> str:
    """A piece of rich text, encoded as `text` would have it."""
    text = str(leaf.get("text", "")).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    match leaf.get("type"):
        case "link":
            return f"<{leaf['url']}|{text}>"
        case "user":
            return f"<@{leaf['user_id']}>"
        case "channel":
            return f"<#{leaf['channel_id']}>"
        case "emoji":
            return f":{leaf['name']}:"
    return text
