"""Every kind of Telegram message as the model gets it."""

import pytest

from sayso.channels.telegram.render import keyboard
from sayso.channels.telegram.updates import Reader
from sayso.core.contracts.outgoing import Button
from sayso.core.policy.own_words import own_lines

MEMBER = {"id": 1002, "is_bot": False, "first_name": "Member"}
CHANNEL = {"id": -1009, "type": "channel", "title": "News", "username": "example_news"}
HERE = {"latitude": 52.5, "longitude": 13.4}
PHOTO = [{"file_id": "small"}, {"file_id": "large"}]
OPTIONS = [
    {"persistent_id": "a", "text": "Tea", "voter_count": 2},
    {"persistent_id": "b", "text": "Milk", "voter_count": 0, "media": {"link": {"url": "https://example.org"}}},
]
POLL = {"question": "Which?", "options": OPTIONS, "type": "quiz", "correct_option_ids": [0], "explanation": "Leaves"}
CHECKLIST = {"title": "Trip", "tasks": [{"id": 1, "text": "Pack", "completion_date": 5}, {"id": 2, "text": "Go"}]}


def message(**fields):
    return {"message_id": 7, "date": 9, "chat": {"id": 1002, "type": "private"}, "from": MEMBER, **fields}


def read(**fields):
    return Reader(1, "sayso_bot", lambda file_id: file_id, frozenset({"run"})).message(
        {"update_id": 1, "message": message(**fields)}
    )


def rich(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


KINDS = [
    (
        {"poll": POLL},
        "[Poll: Which?, a quiz]\n- Tea (correct) (votes: 2)\n- Milk [Link: https://example.org]\n[Explanation: Leaves]",
    ),
    ({"checklist": CHECKLIST}, "[Checklist: Trip]\n- [x] Pack\n- [ ] Go"),
    ({"location": {"latitude": 0.0, "longitude": 13.4}}, "[Location: 0.0, 13.4]"),
    (
        {"location": HERE, "venue": {"location": HERE, "title": "Cafe", "address": "Main St 1"}},
        "[Location: 52.5, 13.4]\n> Cafe\n> Main St 1",
    ),
    (
        {"contact": {"first_name": "Front", "last_name": "Desk", "phone_number": "+15550100", "vcard": "ORG:Hotel"}},
        "[Contact: Front Desk, +15550100]\n> ORG:Hotel",
    ),
    ({"dice": {"emoji": "🎲", "value": 4}}, "[Dice: 🎲, shows 4]"),
    ({"sticker": {"emoji": "👍", "set_name": "Hands"}}, "[Sticker: 👍, Hands]"),
    (
        {"story": {"chat": CHANNEL, "id": 3}},
        "[A story, which Telegram doesn't show to bots]\n> By News (@example_news)",
    ),
    ({"game": {"title": "Snake", "description": "Eat", "photo": PHOTO}}, "[Game]\n> Snake\n> Eat"),
    (
        {"invoice": {"title": "Tea", "description": "Green", "currency": "EUR", "total_amount": 450}},
        "[Invoice: 450 in the smallest unit of EUR]\n> Tea\n> Green",
    ),
    ({"paid_media": {"star_count": 5, "paid_media": [{"type": "preview"}]}}, "[Paid media: 1 for 5 Stars]"),
    (
        {"giveaway_winners": {"winner_count": 1, "winners_selection_date": 0, "winners": [MEMBER]}},
        "[Giveaway: 1 winners, drawn 1970-01-01 00:00 UTC]\n> Won by Member",
    ),
    (
        {
            "text": "🙂 14th 21st here",
            "entities": [entity("strikethrough", 3, 4), entity("text_link", 13, 4, url="https://example.org")],
        },
        "🙂 ~~14th~~ 21st here (https://example.org)",
    ),
    ({"text": "soon", "entities": [entity("date_time", 0, 4, unix_time=60)]}, "soon (1970-01-01 00:01 UTC)"),
    (
        {"text": "see", "link_preview_options": {"url": "https://example.org"}},
        "see\n> [Link preview: https://example.org]",
    ),
    (
        {
            "text": "Up?",
            "reply_markup": {"inline_keyboard": [[{"text": "Yes"}, {"text": "Why", "url": "https://example.org"}]]},
        },
        "Up?\n[Button: Yes] [Button: Why (https://example.org)]",
    ),
    (
        rich(
            {
                "type": "table",
                "caption": "Sales",
                "cells": [
                    [{"text": "Q1", "rowspan": 2}, {"text": "a|b", "colspan": 2}],
                    [{"text": "12"}, {"text": ["3", "4"]}],
                    [{}, {"text": "5"}],
                ],
            }
        ),
        "| Q1 | a\\|b |  |\n|  | 12 | 34 |\n|  | 5 |\nSales",
    ),
    (
        rich(
            {"type": "heading", "size": 2, "text": "Plan"},
            {
                "type": "list",
                "items": [{"label": "1.", "has_checkbox": True, "is_checked": True, "blocks": [paragraph("Pack")]}],
            },
            {"type": "details", "summary": "More", "blocks": [{"type": "pre", "language": "sh", "text": "ls"}]},
            {"type": "blockquote", "blocks": [paragraph("Go")], "credit": "A guide"},
            {"type": "divider"},
            {"type": "map", "location": HERE, "caption": {"text": "Start", "credit": "OSM"}},
            {"type": "mathematical_expression", "expression": "x^2"},
        ),
        "## Plan\n1. [x] Pack\nMore\n```sh\nls\n```\n> Go\n> — A guide\n---\n[Map: 52.5, 13.4]\nStart\n— OSM\n$$x^2$$",
    ),
    (
        rich(
            paragraph(
                "10",
                {"type": "superscript", "text": "3"},
                " ",
                {"type": "custom_emoji", "alternative_text": "🙂"},
                {"type": "anchor", "name": "top"},
                {"type": "url", "text": {"type": "bold", "text": " a"}, "url": "https://example.org"},
            )
        ),
        "10^(3) 🙂 a (https://example.org)",
    ),
]


@pytest.mark.parametrize(("fields", "text"), KINDS)
def test_each_kind_is_read_alike_when_sent_quoted_or_forwarded(fields, text):
    assert read(**fields).text == text
    assert read(text="so?", reply_to_message=message(**fields)).quote == f"Member (telegram:1002): {text}"
    forward = read(**fields, forward_origin={"type": "user", "sender_user": MEMBER}).text
    assert forward == "[Forwarded from Member]\n> " + text.replace("\n", "\n> ")
    assert own_lines(forward) == []


@pytest.mark.parametrize(
    "fields",
    [{}, {"hologram": {}}, {"hologram": {}, "caption": "see"}, {"poll": {"choices": []}}, rich({"type": "hologram"})],
)
def test_an_unknown_kind_is_named_as_one(fields):
    assert "kind that Sayso can't read" in read(**fields).text


def test_a_notice_is_no_message_and_one_about_a_checklist_is_an_edit():
    assert read(pinned_message=message(text="x")) is None
    assert read(text="hi", sender_mood="new").text == "hi"
    done = read(message_id=8, checklist_tasks_done={"checklist_message": message(checklist=CHECKLIST)})
    assert done.edit_of == read(checklist=CHECKLIST).known_as and "[x] Pack" in done.text


def test_what_others_can_add_to_a_checklist_or_a_poll_is_not_its_senders_words():
    theirs = "see https://example.org/theirs"
    checklist = CHECKLIST | {"others_can_add_tasks": True, "tasks": [{"id": 3, "text": theirs}]}
    option = {"persistent_id": "c", "text": theirs, "voter_count": 0, "added_by_user": {"id": 5}, "addition_date": 9}
    for notice in (
        {"checklist_tasks_added": {"checklist_message": message(checklist=checklist)}},
        {"poll_option_added": {"poll_message": message(poll=POLL | {"options": [*OPTIONS, option]})}},
    ):
        text = read(**notice).text
        assert theirs in text and theirs not in str(own_lines(text))


def test_others_words_name_their_author_and_are_never_a_command():
    origins = {
        "Someone": {"type": "hidden_user", "sender_user_name": "Someone"},
        "ops (admin)": {"type": "chat", "sender_chat": {"id": -5, "title": "ops"}, "author_signature": "admin"},
        "News (@example_news)": {"type": "channel", "chat": CHANNEL},
    }
    for author, origin in origins.items():
        assert read(text="/run x", forward_origin=origin).text == f"[Forwarded from {author}]\n> /run x"
    inline = read(text="/run x", via_bot={"id": 5, "first_name": "Wiki", "username": "wiki_bot"}).text
    assert inline == "[From the app Wiki (@wiki_bot)]\n> /run x" and own_lines(inline) == []


def test_a_reply_points_at_a_part_a_task_or_another_chat():
    whole = message(text="one two three")
    assert read(text="?", reply_to_message=whole, quote={"text": "two"}).quote == "Member (telegram:1002): two"
    task = read(text="?", reply_to_message=message(checklist=CHECKLIST), reply_to_checklist_task_id=2)
    assert task.quote.endswith("[The reply is to: Go]")
    elsewhere = {"origin": {"type": "channel", "chat": CHANNEL}, "document": {"file_id": "f", "file_name": "a.pdf"}}
    reply = read(text="?", external_reply=elsewhere, quote={"text": "the report"})
    assert reply.quote == "News (@example_news), in another chat: the report\n[File: a.pdf]"
    assert [file.name for file in reply.quoted_files] == ["a.pdf"]
    assert read(text="?", external_reply={"origin": elsewhere["origin"]}).quote.endswith("[Not shown to bots]")


def test_each_file_comes_once_wherever_it_stands():
    clip = {"file_id": "clip"}
    collage = {"type": "collage", "blocks": [{"type": "photo", "photo": PHOTO}, {"type": "video", "video": clip}]}
    for fields, wanted in [
        ({"animation": clip, "document": clip}, ["clip"]),
        ({"live_photo": clip | {"photo": PHOTO}, "photo": PHOTO}, ["large"]),
        ({"paid_media": {"star_count": 1, "paid_media": [{"live_photo": clip | {"photo": PHOTO}}]}}, ["large"]),
        ({"poll": POLL | {"media": {"photo": PHOTO}}}, ["large"]),
        (rich(collage), ["large", "clip"]),
    ]:
        assert [file.fetch() for file in read(**fields).files] == wanted


def test_a_long_label_has_a_row_of_its_own():
    labels = ["Yes", "No", "Move the meeting to Thursday afternoon instead", "Later", "Never", "Ask"]
    rows = keyboard([Button(label, "/x") for label in labels])
    assert [[key["text"] for key in row] for row in rows] == [labels[:2], labels[2:3], labels[3:5], labels[5:]]
