"""Reads Telegram's raw updates."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...core.contracts.people import Address, Person
from ..protocol import Click, Inbound, IncomingFile

Json = dict[str, Any]
Files = tuple[IncomingFile, ...]

_ALBUMS = 200
_SPLIT_PASTE = 4000  # Clients cut a long paste into messages of nearly the full length.
_MEDIA = {
    "document": ("file", "application/octet-stream"),
    "voice": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "photo": ("photo.jpg", "image/jpeg"),
}


def address_of(message: Json) -> Address:
    # Ordinary reply chains have a thread id too, and the General topic has none.
    topic = str(message["message_thread_id"]) if message.get("is_topic_message") else ""
    return Address("telegram", str(message["chat"]["id"]), topic, message["chat"]["type"] == "private")


def _person(user: Json, address: Address) -> Person:
    name = " ".join(filter(None, (user.get("first_name"), user.get("last_name"), user.get("title"))))
    return Person(f"telegram:{user['id']}", name, groups=() if address.private else (address.room,))


@dataclass(frozen=True, slots=True)
class Reader:
    """Translates Telegram's updates into `Inbound` and `Click`."""

    bot_id: int
    username: str
    download: Callable[[str], Awaitable[bytes]]
    commands: frozenset[str]
    _albums: dict[str, Files | None] = field(default_factory=dict)
    """The files so far of the latest albums. None once one of its items has called the bot."""

    def click(self, query: Json) -> Click | None:
        if "message" not in query:
            return None
        address = address_of(query["message"])
        message_id = str(query["message"]["message_id"])
        sender, title = _person(query["from"], address), query["message"]["chat"].get("title", "")
        return Click(f"click:{query['id']}", address, message_id, sender, query.get("data", ""), title)

    def message(self, update_id: int, message: Json) -> Inbound | None:
        address = address_of(message)
        written = _text(message)
        files = tuple(self._files(message))
        # An anonymous admin or a channel speaks under a `from` that many people share.
        sender = message.get("sender_chat") or message.get("from")
        if not sender or not (written or files):
            return None
        replied = message.get("reply_to_message") or {}
        if "forum_topic_created" in replied:
            replied = {}  # Every message in a topic "replies" to the topic's creation.
        text, called = self._without_name(written)
        if "forward_origin" in message:  # Someone else's words: never a command, and in a group never a request.
            text, called = f"[Forwarded]\n{written}", False
        to_bot = replied.get("from", {}).get("id") == self.bot_id
        shown = tuple(replace(file, voice=False) for file in self._files(replied))  # Not the sender's own words.
        addressed = address.private or (to_bot if called is None else called)
        if album := message.get("media_group_id"):
            addressed, files = self._gathered(f"{address.key} {sender['id']} {album}", addressed, files)
        if addressed and not (address.private or to_bot):  # In a group, the bot has not been given that file yet.
            files += shown
        return Inbound(
            key=f"{self.bot_id}:{update_id}",
            address=address,
            sender=_person(sender, address),
            text=text,
            addressed=addressed,
            chat_name=message["chat"].get("title", ""),
            quote=message.get("quote", {}).get("text")
            or _text(replied)
            or " ".join(f"[{file.name}]" for file in shown),
            files=files,
            more_coming="media_group_id" in message or len(written) >= _SPLIT_PASTE,
            sent=message["date"],
        )

    def _gathered(self, album: str, addressed: bool, files: Files) -> tuple[bool, Files]:
        """Only one item of an album has the caption, which may be the first or the last. It speaks for them all."""
        held = self._albums.get(album, ())
        addressed = addressed or held is None
        files = (*(held or ()), *files)
        self._albums[album] = None if addressed else files
        if len(self._albums) > _ALBUMS:
            del self._albums[next(iter(self._albums))]
        return addressed, files if addressed else files[-1:]

    def _without_name(self, text: str) -> tuple[str, bool | None]:
        """The text without the bot's name, and whether it calls this bot (False: another; None: nobody)."""
        if command := re.match(r"/([\w-]+)(?:@(\w+))?(?=\s|$)", text):
            if command[2]:
                ours = command[2].lower() == self.username.lower()
                return f"/{command[1]}{text[command.end() :]}" if ours else text, ours
            if command[1].lower() in self.commands:  # Any other may be another bot's, or a path.
                return text, True
        stripped, count = re.subn(rf"(?<!\w)@{re.escape(self.username)}\b[,:]? ?", "", text, flags=re.IGNORECASE)
        return (stripped.strip() or text, True) if count else (text, None)

    def _files(self, message: Json) -> Iterator[IncomingFile]:
        for kind, (name, media_type) in _MEDIA.items():
            if media := message.get(kind):
                media = media[-1] if kind == "photo" else media  # Sizes come smallest first.
                yield IncomingFile(
                    media.get("file_name", name),
                    media.get("mime_type", media_type),
                    media.get("file_size", 0),
                    partial(self.download, media["file_id"]),
                    voice=kind == "voice",
                )


def _text(message: Json) -> str:
    if text := message.get("text") or message.get("caption"):
        return _with_entities(text, message.get("entities") or message.get("caption_entities") or ())
    if "rich_message" in message:
        return "\n".join(filter(None, map(_rich_text, message["rich_message"].get("blocks", ()))))
    if place := message.get("location"):
        return f"[Location: {place['latitude']}, {place['longitude']}]"
    if sticker := message.get("sticker"):
        return f"[Sticker {sticker.get('emoji', '')}]"
    if contact := message.get("contact"):
        return f"[Contact: {contact['first_name']}, {contact['phone_number']}]"
    return f"[Poll: {message['poll']['question']}]" if "poll" in message else ""


def _with_entities(text: str, entities: Iterable[Json]) -> str:
    """Neither a link behind words nor the mark of a quotation is in the text itself. Offsets count UTF-16 units."""
    encoded = text.encode("utf-16-le", "surrogatepass")
    additions = []
    for entity in entities:
        start, end = entity["offset"], entity["offset"] + entity["length"]
        if "url" in entity:
            additions.append((end, f" ({entity['url']})"))
        elif entity["type"] in ("blockquote", "expandable_blockquote"):
            breaks = (at for at in range(start, end - 1) if encoded[2 * at : 2 * at + 2] == b"\n\0")
            additions += [(at, "> ") for at in (start, *(at + 1 for at in breaks))]
    for at, addition in sorted(additions, reverse=True):
        encoded = encoded[: 2 * at] + addition.encode("utf-16-le", "surrogatepass") + encoded[2 * at :]
    return encoded.decode("utf-16-le", "replace")


def _rich_text(node: Any) -> str:
    if isinstance(node, list):
        return "".join(map(_rich_text, node))
    if isinstance(node, dict):
        nested = (_rich_text(item) for key in ("blocks", "items", "cells") for item in node.get(key, ()))
        return "\n".join(filter(None, (_rich_text(node.get("text")), *nested)))
    return node if isinstance(node, str) else ""
