"""Words a message for the model, and finds the bot's name in it."""

import html
import re
from urllib.parse import unquote

from .. import shown
from . import media
from .events import MESSAGE, RELATES_TO, Event, Json, list_at, table_at, text_at

POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
_WRITTEN = (MESSAGE, "m.sticker", *POLLS)
_FORWARD_MARKS = ("m.forwarded", "org.matrix.msc4553.forwarded", "com.famedly.app.forwarded")
_LINK = re.compile(r"<a(\s[^<>]*)>([^<]*)", re.IGNORECASE)
_HREF = re.compile(r"""\shref=["']([^"']*)""", re.IGNORECASE)
_QUOTED_REPLY = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n?")
"""Older apps start a reply with a copy of the message that it answers."""
_USER_LINKS = "https://matrix.to/#/"


def is_written(event: Event) -> bool:
    """Whether someone wrote it, expects it to be read, and has not deleted it."""
    return event.type in _WRITTEN and bool(event.content)


def is_forwarded(content: Json) -> bool:
    """Only some apps mark a forward. Others send it as the forwarder's own words."""
    return any(mark in content for mark in _FORWARD_MARKS)


def words(event: Event) -> str:
    """Empty only for a file with no caption."""
    content, kind = event.content, text_at(event.content, "msgtype")
    body = _body(content)
    if event.type in POLLS:
        text = _poll(content)
    elif event.type == "m.sticker":
        text = shown.label("Sticker", body)
    elif kind == "m.location":
        text = shown.label("Location", body, text_at(content, "geo_uri"))
    elif kind in media.KINDS:  # Its body is a caption only if the file's name is given beside it.
        text = body if text_at(content, "filename") not in ("", body) else ""
    elif kind == "m.notice":  # An app's first line is its title.
        text = shown.lines(*map(str.rstrip, body.splitlines()), *_links_left_out(content))
    elif kind == "m.emote":
        text = f"* {body}"
    else:
        text = shown.lines(body, *_links_left_out(content)) or shown.unknown(kind)
    # The mark's account of the author is the forwarder's claim, which nobody has checked.
    return shown.forwarded("", text) if is_forwarded(content) else text


def calls(content: Json, user: str, name: str) -> bool:
    """Whether the message mentions this user, or starts with their name and a colon."""
    if is_forwarded(content):
        return False
    if user in list_at(content, "m.mentions", "user_ids") or _labels_for(content, user):
        return True
    return bool(re.match(rf"({re.escape(user)}[:,\s]|{re.escape(name)}:\s)", _body(content), re.IGNORECASE))


def without_name(text: str, content: Json, user: str, name: str) -> str:
    """An app writes a mention in the plain text as the person's name, or as a Markdown link."""
    for label in _labels_for(content, user):
        as_a_link = rf"\[{re.escape(label)}\]\({re.escape(_USER_LINKS)}\S+?\)"
        text = re.sub(rf"(?:{as_a_link}|(?<!\w)@?{re.escape(label)}(?!\w))[,:]? ?", "", text, count=1)
    return re.sub(rf"\A({re.escape(user)}[:,]?|{re.escape(name)}:)\s", "", text, flags=re.IGNORECASE).strip()


def _body(content: Json) -> str:
    body = text_at(content, "body")
    return _QUOTED_REPLY.sub("", body) if table_at(content, RELATES_TO, "m.in_reply_to") else body


def _links(content: Json) -> list[tuple[str, str]]:
    """Each link's address and label."""
    markup = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    found = ((_HREF.search(attributes), label) for attributes, label in _LINK.findall(markup))
    return [(html.unescape(href[1]), html.unescape(label)) for href, label in found if href]


def _labels_for(content: Json, user: str) -> list[str]:
    return [label for url, label in _links(content) if label and unquote(url).partition("?")[0] == _USER_LINKS + user]


def _links_left_out(content: Json) -> list[str]:
    """The plain text need not have the addresses of the links that readers see."""
    body = text_at(content, "body")
    hidden = ((url, label) for url, label in _links(content) if url not in body and not url.startswith(_USER_LINKS))
    return [shown.label("Link", label, url) for url, label in hidden]


def _poll(content: Json) -> str:
    poll = table_at(content, "m.poll") or table_at(content, "org.matrix.msc3381.poll.start")
    return shown.poll(_text_of(table_at(poll, "question")), ((_text_of(one), 0) for one in list_at(poll, "answers")))


def _text_of(piece: object) -> str:
    """Polls have two formats for a text: a string, and a list of versions of it."""
    versions = (text_at(version, "body") for version in list_at(piece, "m.text"))
    return text_at(piece, "org.matrix.msc1767.text") or text_at(piece, "m.text") or next(versions, "")
