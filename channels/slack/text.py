"""Undoes the encoding of Slack's `text`, in which links, mentions and dates stand between angle brackets."""

import re
from collections.abc import Mapping

from ..shown import moment

_TOKEN = re.compile(r"<([^<>|\s][^<>|]*)(?:\|([^<>]*))?>|&(amp|lt|gt);")
_NAMED = re.compile(r"<(?:[@#]|!subteam\^)(\w+)(?:\|@?([^<>]*))?>")
_DATE = re.compile(r"!date\^(\d{1,11})\^")
_ENTITY = re.compile(r"&(amp|lt|gt);")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}


def readable(text: str, names: Mapping[str, str]) -> str:
    """The text as it was typed. `names` has those of people, channels and user groups, by id."""

    def spelled(token: re.Match[str]) -> str:
        if token[3]:
            return _ENTITIES[token[3]]
        target, label = unescaped(token[1]), unescaped(token[2] or "")
        if date := _DATE.match(target):
            return dated(int(date[1]), label)
        match target[0]:
            case "@" | "#" as sign:
                return sign + (names.get(target[1:]) or label or target[1:])
            case "!":
                return label or f"@{target[1:].removeprefix('subteam^')}"
        return linked(target, label)

    return _TOKEN.sub(spelled, text)


def unescaped(text: str) -> str:
    """For text that has no links or mentions, such as a button's label."""
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[1]], text)


def labels_in(text: str) -> dict[str, str]:
    """The ids that the text mentions, each with the name that it gives, if any."""
    return {id: unescaped(label) for id, label in _NAMED.findall(text)}


def linked(url: str, label: str) -> str:
    """A link as it was typed, or else its label with the address that it hides."""
    typed = not (label and url) or label in (url, re.sub(r"^\w+:(//)?", "", url))
    return (label or url) if typed else f"{label} ({url})"


def dated(timestamp: float, label: str = "") -> str:
    """Slack draws a date in each reader's zone. Its label is in whichever the writer chose, so the moment is added."""
    return f"{label} ({moment(timestamp)})" if label else moment(timestamp)
