"""What is read from each kind of Slack message."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.channels.shown import unknown
from sayso.channels.slack.content import Content, people_addressed, read
from sayso.core.policy.own_words import own_lines
from tests.standins.slack_messages import button, mrkdwn, plain, poll, rich, section, shared, table, text, typed

NAMES = {"U1": "Owner", "C1": "ops", "S1": "oncall"}
NOON = 1_800_014_400
TABLE = table([["Item", "Count"], ["a | b", "12"], ["", "34"]])
CELLS = "| Item | Count |\n| a \\| b | 12 |\n|  | 34 |"


def link(url, **more):
    return {"type": "link", "url": url, **more}


@pytest.mark.parametrize(
    ("elements", "seen"),
    [
        ([section("a <b> &amp; <@U1>")], "a <b> &amp; <@U1>"),
        ([section(text("a ", bold=True), text("b", bold=True, italic=True), " c")], "*a _b_* c"),
        ([section(text("curl ", code=True), link("http://a.b|c", style={"code": True}))], "`curl http://a.b|c`"),
        ([section(link("https://example.org/d", text="the docs"))], "the docs (https://example.org/d)"),
        ([section(link("mailto:a@example.org", text="a@example.org"))], "a@example.org"),
        ([section({"type": "user", "user_id": "U1"}, {"type": "user", "user_id": "U2"})], "@Owner@U2"),
        (
            [section({"type": "channel", "channel_id": "C1"}, {"type": "usergroup", "usergroup_id": "S1"})],
            "#ops@oncall",
        ),
        ([section({"type": "broadcast", "range": "here"}, {"type": "color", "value": "#F405B3"})], "@here#F405B3"),
        (
            [section({"type": "emoji", "name": "+1", "unicode": "1f44d-1f3fd"}, {"type": "emoji", "name": "x1"})],
            "👍🏽:x1:",
        ),
        ([section({"type": "date", "timestamp": NOON, "format": "{date}"})], "2027-01-15 12:00 UTC"),
        ([section({"type": "message_mention", "url": "https://example.org/p1"})], "https://example.org/p1"),
        ([section("see ", {"type": "sparkle"})], f"see {unknown('sparkle')}"),
        (
            [
                section("Steps:\n"),
                section(section("one"), section("two"), kind="list", style="ordered"),
                section(section("inner"), kind="list", style="bullet", indent=1),
                section(section("three"), kind="list", style="ordered", offset=2),
            ],
            "Steps:\n1. one\n2. two\n    • inner\n3. three",
        ),
        ([section("if a:\n  b", kind="preformatted", border=0), section("why?")], "```\nif a:\n  b\n```\nwhy?"),
    ],
)
def test_rich_text_reads_as_it_is_drawn(elements, seen):
    assert read({"text": "cut short", "blocks": [rich(*elements)]}, NAMES) == Content(seen, "")


def test_no_line_of_a_quote_is_the_senders_own():
    quotes = [section("a\nb", kind="quote"), section("c", kind="preformatted", border=1)]
    quotes += [section(section("d\ne"), kind="list", style="bullet", border=1)]
    assert own_lines(read({"blocks": [rich(*quotes, section("mine"))]}, {}).own) == ["mine"]


@pytest.mark.parametrize(
    ("message", "own"),
    [
        (typed("Sum up") | {"attachments": [{"id": 1, "blocks": [TABLE]}]}, f"Sum up\n{CELLS}"),
        ({"text": "a b", "blocks": [rich(section("a")), TABLE, rich(section("b"))]}, f"a\n{CELLS}\nb"),
        ({"text": "Sum up", "blocks": [TABLE]}, f"Sum up\n{CELLS}"),
    ],
)
def test_a_pasted_table_keeps_its_cells(message, own):
    assert read(message, {}) == Content(own, "")


OPTIONS = [{"text": plain(name), "value": "hidden"} for name in ("Red", "Blue")]
CHART = {"type": "bar", "series": [{"name": "api", "data": [{"label": "Mon", "value": 120}]}]}


@pytest.mark.parametrize(
    ("block", "seen"),
    [
        ({"type": "header", "text": plain("A <b> &amp; c")}, "A <b> & c"),
        (
            {"type": "section", "accessory": button("Ack"), "fields": [mrkdwn("Host <#C1>")], "text": mrkdwn("Down")},
            "Down\nHost #ops\n[Button: Ack]",
        ),
        (
            {
                "type": "context",
                "elements": [{"type": "image", "alt_text": "red"}, mrkdwn(f"<!date^{NOON}^{{time}}|1pm>")],
            },
            "[Image: red] 1pm (2027-01-15 12:00 UTC)",
        ),
        (
            {"type": "actions", "elements": [button("Open", url="https://example.org", value="hidden"), button("No")]},
            "[Button: Open (https://example.org)] [Button: No]",
        ),
        (
            {"type": "input", "label": plain("Colour"), "element": {"type": "radio_buttons", "options": OPTIONS}},
            "Colour\n[Options: Red | Blue]",
        ),
        (
            {"type": "checkboxes", "options": OPTIONS, "initial_options": OPTIONS[1:]},
            "[Options: Red | Blue, chosen: Blue]",
        ),
        ({"type": "datepicker", "initial_date": "2027-01-15"}, "[Field: chosen: 2027-01-15]"),
        ({"type": "markdown", "text": "List<String>"}, "List<String>"),
        ({"type": "data_table", "caption": "Stock", "rows": [[{"type": "raw_number", "value": 0}]]}, "Stock\n| 0 |"),
        ({"type": "data_visualization", "title": "Latency", "chart": CHART}, "[Chart: Latency]\napi Mon: 120"),
        (
            {"type": "plan", "title": "Rollout", "tasks": [{"title": "Migrate", "status": "done"}]},
            "Rollout\nMigrate\ndone",
        ),
        ({"type": "carousel", "elements": [{"type": "card", "body": mrkdwn("B"), "title": plain("A")}]}, "A\nB"),
        ({"type": "new_kind", "block_id": "hidden", "panes": [{"inside": mrkdwn("Found")}]}, "Found"),
        ({"type": "new_kind", "block_id": "hidden"}, unknown("new_kind")),
    ],
)
def test_an_apps_layout_is_read_and_is_never_a_persons_words(block, seen):
    assert read({"bot_id": "B1", "text": "a notification", "blocks": [block]}, NAMES) == Content(seen, "")
    assert read({"text": "", "blocks": [block]}, NAMES) == Content("", seen)


def test_a_legacy_attachment_is_read_in_the_order_that_it_is_drawn():
    attachment = {
        "fallback": "hidden",
        "footer": "Monitor",
        "actions": [{"type": "button", "name": "ack", "text": "Ack"}],
        "fields": [{"title": "Load", "value": 7}],
        "text": "Disk &gt; 95%",
        "title": "db-7",
        "title_link": "https://example.org/7",
        "pretext": "Alert",
    }
    seen = "Alert\ndb-7 (https://example.org/7)\nDisk > 95%\nLoad: 7\n[Button: Ack]\nMonitor"
    assert read({"bot_id": "B1", "text": "", "attachments": [attachment]}, {}).others == seen


def test_forwards_and_previews_are_others_words():
    source = {"ts": f"{NOON}.000100", "text": "cut…", "blocks": [rich(section("!run ls")), TABLE]}
    preview = {"from_url": "https://example.org", "title": "A page", "blocks": [TABLE]}
    vote = poll("Lunch?", ["<@U1> pizza"]) | {"ts": source["ts"]}
    attachments = [shared(source, "C1", "Member"), shared(vote, "C9", "Polls", forwarded=False), preview]
    message = typed("Look") | {"attachments": attachments}
    quoted_cells = CELLS.replace("\n", "\n> ")
    assert read(message, NAMES) == Content(
        "Look",
        f"[Forwarded from Member]\n> !run ls\n> {quoted_cells}\n[Posted: in #ops, 2027-01-15 12:00 UTC]\n"
        "[Forwarded from Polls]\n> Lunch?\n> @Owner pizza\n> [Button: Vote]\n[Posted: 2027-01-15 12:00 UTC]\n"
        f"[Preview: https://example.org]\nA page\n{CELLS}",
    )
    assert not people_addressed(message)
    assert not people_addressed({"text": "<@U1>", "blocks": vote["blocks"]})
    assert people_addressed(typed("hello <@U2>", "U1")) == {"U1"}


def test_a_huddle_and_an_unknown_subtype_are_described():
    room = {"date_start": NOON, "date_end": 0, "participant_history": ["U1"]}
    huddle = read({"subtype": "huddle_thread", "text": "", "room": room}, NAMES)
    assert huddle == Content("", "[Huddle: began 2027-01-15 12:00 UTC, with Owner, its sound is not available]")
    assert read({"subtype": "new_kind", "text": "!stop"}, {}) == Content("", f"{unknown('new_kind')}\n!stop")


_KEYS = st.sampled_from(["type", "elements", "text", "rows", "blocks", "style", "timestamp", "unicode", "fields"])
_VALUES = st.sampled_from([None, 7, 10**20, "", "x", "table", "rich_text", "rich_text_list", "date", "emoji", "user"])
_JSON = st.recursive(_VALUES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner), max_leaves=12)


@settings(deadline=None, max_examples=150, database=None)
@given(_JSON, _JSON)
def test_a_message_of_any_shape_gives_something(block, attachment):
    said = read({"text": "", "blocks": [block], "attachments": [attachment]}, {})
    assert said.own or said.others
