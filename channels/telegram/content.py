"""What a Telegram message shows, as text for a model, and the files that it holds."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import shown
from ..shown import label, lines
from .rich import rich_blocks

log = logging.getLogger(__name__)

Json = dict[str, Any]

MEDIA = {
    "document": ("file", "application/octet-stream"),
    "animation": ("animation.mp4", "video/mp4"),
    "voice": ("voice.ogg", "audio/ogg"),
    "voice_note": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "photo": ("photo.jpg", "image/jpeg"),
    "live_photo": ("live-photo.mp4", "video/mp4"),
}
"""The fields that hold a file, with the name and the media type of one that states none."""
_ALSO_GIVEN_AS = {"animation": "document", "live_photo": "photo"}
_HOLD_MEDIA = ("rich_message", "blocks", "items", "paid_media", "poll", "options", "media", "explanation_media")
_AROUND = {"from", "chat", "sender_chat", "origin", "forward_origin", "reply_to_message", "quote", "caption_entities"}
_NOTICES = frozenset(
    """new_chat_members left_chat_member chat_owner_left chat_owner_changed new_chat_title new_chat_photo
    delete_chat_photo group_chat_created supergroup_chat_created channel_chat_created message_auto_delete_timer_changed
    migrate_to_chat_id migrate_from_chat_id pinned_message successful_payment refunded_payment users_shared chat_shared
    gift unique_gift gift_upgrade_sent connected_website write_access_allowed passport_data proximity_alert_triggered
    boost_added chat_background_set checklist_tasks_done checklist_tasks_added direct_message_price_changed
    forum_topic_created forum_topic_edited forum_topic_closed forum_topic_reopened general_forum_topic_hidden
    general_forum_topic_unhidden giveaway_created giveaway_completed managed_bot_created paid_message_price_changed
    poll_option_added poll_option_deleted suggested_post_approved suggested_post_approval_failed suggested_post_declined
    suggested_post_paid suggested_post_refunded video_chat_scheduled video_chat_started video_chat_ended
    video_chat_participants_invited web_app_data""".split()  # noqa: SIM905
)


def is_notice(message: Json) -> bool:
    """Whether Telegram wrote it, to say that someone joined, pinned a message or the like."""
    return not _NOTICES.isdisjoint(message)


def name_of(party: Json) -> str:
    """What a user or a chat is called."""
    return " ".join(filter(None, (party.get("first_name"), party.get("last_name"), party.get("title"))))


def author(origin: Json) -> str:
    """Who wrote a message that is forwarded, or that is replied to from another chat."""
    party = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    name = name_of(party) or origin.get("sender_user_name", "")
    details = [party.get("username") and f"@{party['username']}", origin.get("author_signature")]
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def attributed(message: Json, words: str) -> str:
    """The words of a message, marked if they are not its sender's."""
    if "forward_origin" in message:
        return shown.forwarded(author(message["forward_origin"]), words)
    return shown.from_an_app(author({"sender_user": message["via_bot"]}), words) if "via_bot" in message else words


def words(message: Json) -> str:
    """All that a message shows but its files. Empty only if it has nothing else."""
    kinds = [kind for kind in _KINDS if kind in message and not (kind == "location" and "venue" in message)]
    body = [_shown(kind, message[kind]) for kind in kinds]
    if not (kinds or message.get("text") or is_notice(message) or any(media(message))):
        strange = [key for key, value in message.items() if isinstance(value, dict | list) and key not in _AROUND]
        body = [shown.unknown(", ".join(strange))]
    entities = message.get("entities") or message.get("caption_entities") or ()
    text = with_entities(message.get("text") or message.get("caption") or "", entities)
    keys = (key for row in message.get("reply_markup", {}).get("inline_keyboard", ()) for key in row)
    buttons = " ".join(shown.button(key["text"], key.get("url", "")) for key in keys)
    return lines(text, *body, _lone_preview(message, entities), buttons)


def media(node: Any) -> Iterator[tuple[str, Json]]:
    """Each file in a message or in a part of one, after the field of `MEDIA` that it stands in."""
    for part in node if isinstance(node, list) else [node]:
        for kind in MEDIA:
            if not (file := part.get(kind)) or _ALSO_GIVEN_AS.get(kind) in part:
                continue
            if kind == "live_photo" and file.get("photo"):  # A model can see only the still.
                yield from media(file)
            else:
                yield kind, file[-1] if kind == "photo" else file  # Sizes come smallest first.
        for key in _HOLD_MEDIA:
            yield from media(part.get(key, []))


def with_entities(text: str, entities: Iterable[Json]) -> str:
    """The text with what only its entities say: links behind words, quotations, dates, and what is struck out."""
    encoded = text.encode("utf-16-le", "surrogatepass")
    additions = []
    for entity in entities:
        start, end = entity["offset"], entity["offset"] + entity["length"]  # In UTF-16 units.
        if "url" in entity:
            additions.append((end, f" ({entity['url']})"))
        elif "unix_time" in entity:
            additions.append((end, f" ({shown.moment(entity['unix_time'])})"))
        elif entity["type"] == "strikethrough":
            additions += [(start, "~~"), (end, "~~")]
        elif entity["type"] in ("blockquote", "expandable_blockquote"):
            breaks = (at for at in range(start, end - 1) if encoded[2 * at : 2 * at + 2] == b"\n\0")
            additions += [(at, "> ") for at in (start, *(at + 1 for at in breaks))]
    for at, addition in sorted(additions, reverse=True):
        encoded = encoded[: 2 * at] + addition.encode("utf-16-le", "surrogatepass") + encoded[2 * at :]
    return encoded.decode("utf-16-le", "surrogatepass")


def _shown(kind: str, value: Json) -> str:
    try:
        return _KINDS[kind](value)
    except (KeyError, TypeError, AttributeError) as problem:
        log.warning("Telegram sent a %s in a shape that is not known: %r", kind, problem)
        return shown.unknown(kind)


def _lone_preview(message: Json, entities: Iterable[Json]) -> str:
    """A sender can delete a link and keep its preview."""
    preview = message.get("link_preview_options", {})
    if preview.get("is_disabled") or any(entity["type"] in ("url", "text_link") for entity in entities):
        return ""
    return shown.quoted(label("Link preview", preview["url"])) if preview.get("url") else ""


def _field(holder: Json, name: str) -> str:
    return with_entities(holder.get(name, ""), holder.get(f"{name}_entities", ()))


def _poll(poll: Json) -> str:
    right = poll.get("correct_option_ids", ())
    options = [
        (lines(_field(option, "text"), _poll_media(option), "(correct)" * (n in right)), option["voter_count"])
        for n, option in enumerate(poll["options"])
    ]
    notes = {"a quiz": poll.get("type") == "quiz", "several answers allowed": poll.get("allows_multiple_answers")}
    notes["closed"] = poll.get("is_closed")
    listed = shown.poll(_field(poll, "question"), options, *(note for note, holds in notes.items() if holds))
    if any("addition_date" in option for option in poll["options"]):  # Anyone in the chat may have added it.
        listed = shown.quoted(listed)
    explanation = label("Explanation", _field(poll, "explanation")) if poll.get("explanation") else ""
    return lines(listed, _field(poll, "description"), _poll_media(poll), explanation)


def _poll_media(holder: Json) -> str:
    attached = holder.get("media", {})
    if "link" in attached:
        return label("Link", attached["link"]["url"])
    return words(attached) if attached else ""


def _checklist(checklist: Json) -> str:
    tasks = (f"- [{'x' if task.get('completion_date') else ' '}] {_field(task, 'text')}" for task in checklist["tasks"])
    # A task doesn't say who added it.
    listed = shown.quoted(lines(*tasks)) if checklist.get("others_can_add_tasks") else lines(*tasks)
    return lines(label("Checklist", _field(checklist, "title")), listed)


def _location(place: Json) -> str:
    return label("Live location" if "live_period" in place else "Location", place["latitude"], place["longitude"])


def _venue(venue: Json) -> str:
    return lines(_location(venue["location"]), shown.quoted(lines(venue["title"], venue["address"])))


def _contact(contact: Json) -> str:
    return lines(label("Contact", name_of(contact), contact["phone_number"]), shown.quoted(contact.get("vcard", "")))


def _audio(audio: Json) -> str:
    tags = [audio[tag] for tag in ("performer", "title") if audio.get(tag)]
    return shown.quoted(label("Audio", *tags)) if tags else ""


def _game(game: Json) -> str:
    return lines(label("Game"), shown.quoted(lines(game["title"], game["description"], _field(game, "text"))))


def _invoice(invoice: Json) -> str:
    price = f"{invoice['total_amount']} in the smallest unit of {invoice['currency']}"
    return lines(label("Invoice", price), shown.quoted(lines(invoice["title"], invoice["description"])))


def _giveaway(giveaway: Json) -> str:
    drawn = f"{giveaway['winner_count']} winners, drawn {shown.moment(giveaway['winners_selection_date'])}"
    stars, months = giveaway.get("prize_star_count"), giveaway.get("premium_subscription_month_count")
    heading = label("Giveaway", drawn, stars and f"{stars} Stars", months and f"{months} months of Premium")
    winners = ", ".join(map(name_of, giveaway.get("winners", ())))
    return lines(heading, shown.quoted(lines(giveaway.get("prize_description", ""), winners and f"Won by {winners}")))


def story(told: Json) -> str:
    return lines(label("A story, which Telegram doesn't show to bots"), shown.quoted(f"By {author(told)}"))


_KINDS: dict[str, Callable[[Json], str]] = {
    "rich_message": lambda rich: rich_blocks(rich["blocks"]),
    "poll": _poll,
    "checklist": _checklist,
    "venue": _venue,
    "location": _location,
    "contact": _contact,
    "dice": lambda dice: label("Dice", dice["emoji"], f"shows {dice['value']}"),
    "sticker": lambda sticker: label("Sticker", sticker.get("emoji"), sticker.get("set_name")),
    "story": story,
    "audio": _audio,
    "game": _game,
    "invoice": _invoice,
    "paid_media": lambda paid: label("Paid media", f"{len(paid['paid_media'])} for {paid['star_count']} Stars"),
    "giveaway": _giveaway,
    "giveaway_winners": _giveaway,
}
