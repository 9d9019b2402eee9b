"""Slack's text formats in both directions, and the checks of `sayso doctor`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.channels.document import Span, paragraph
from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Part
from sayso.channels.slack.checks import check
from sayso.channels.slack.manifest import OPTIONAL
from sayso.channels.slack.render import TEXT_LIMIT, measure, render
from sayso.channels.slack.streams import settled
from sayso.channels.slack.text import readable
from sayso.channels.split import split
from sayso.config.channels import SlackSettings
from sayso.config.network import Network
from sayso.core.contracts.outgoing import Button
from tests.standins.slack import Slack
from tests.standins.slack_api import APP_TOKEN, BOT_TOKEN
from tests.standins.slack_content import content_of, parsed

PIECES = ["<!channel>", "<@U1002>", "&lt;!here&gt;", "https://example.com/a", "[a](https://example.com)", "example.com"]
PIECES += [
    "```",
    "`",
    "**",
    "\n",
    "\n\n",
    "- ",
    "> ",
    "# ",
    "| a |",
    " ",
    "word ",
    "界" * 900,
    ":closed_lock_with_key:",
]


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("a &lt; b &amp;&amp; c &gt; d", "a < b && c > d"),
        ("&amp;lt;", "&lt;"),
        ("curl <https://example.com/?a=1&amp;b=2>", "curl https://example.com/?a=1&b=2"),
        ("ping <http://example.com|example.com>", "ping example.com"),
        ("<mailto:a@example.com|a@example.com>", "a@example.com"),
        ("<https://example.com|the docs>", "the docs (https://example.com)"),
        ("<@U1> <@U2> <#C1|ops> <#C2|> <!here> <!subteam^S1|@oncall>", "@Owner @U2 #ops #C2 @here @oncall"),
    ],
)
def test_text_reads_as_it_was_typed(sent, typed):
    assert readable(sent, {"U1": "Owner"}) == typed


def test_styles_and_tables_become_rich_text():
    blocks = parse("# Title\n\n**bold** `code`\n\n> quoted\n\n| a | b |\n|---|---|\n| 1 | 2 |")
    section, quote, table = render(Part(tuple(blocks)))["blocks"][0]["elements"]
    styled = {leaf["text"]: leaf["style"] for leaf in section["elements"] if "style" in leaf}
    assert styled == {"Title": {"bold": True}, "bold": {"bold": True}, "code": {"code": True}}
    assert quote == {"type": "rich_text_quote", "elements": [{"type": "text", "text": "quoted"}]}
    assert table["type"] == "rich_text_preformatted"


def test_many_buttons_stand_in_rows_of_five_and_a_long_label_says_that_it_is_cut():
    buttons = tuple(Button(f"{number} {'x' * 80}", f"/answer {number}") for number in range(8))
    message = render(Part(tuple(parse("Which?")), buttons))
    assert [len(block["elements"]) for block in message["blocks"][1:]] == [5, 3]
    assert content_of(message).buttons == {f"{number} {'x' * 72}…": f"/answer {number}" for number in range(8)}


def test_a_notification_that_is_cut_says_so():
    assert render(Part(tuple(parse("a" * 3995 + " & so on"))))["text"] == "a" * 3995 + " …"


@settings(deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_markdown_is_accepted_and_inert(markdown):
    for blocks in split(parse(markdown), TEXT_LIMIT, measure):
        part = Part(blocks)
        edited, streamed = content_of(render(part)), parsed(settled(part))
        assert not (edited.pings or edited.links or streamed.pings or streamed.links)
        assert not content_of(render(part, links=True)).pings
        assert "🔐" not in streamed.text + parsed(render(part)["text"]).text


def test_a_stream_never_has_to_take_text_back():
    answer = (
        "# Plan\n\nUse **bold words**, `some code`, snake_case and [a link](https://example.com/a).\n\n"
        "1. One thing\n2. *Another* thing\n   - nested item\n\n```sh\necho one\necho two\n```\n\n> A quote\n\nThe end "
    )
    shown = ""
    for length in range(1, len(answer) + 1):
        now = settled(Part(tuple(parse(answer[:length]))))
        assert now.startswith(shown) or shown.startswith(now), answer[:length]
        shown = max(shown, now)
    assert "```\necho one\necho two\n```" in shown


async def test_tokens_and_scopes_are_checked():
    async def failures(bot_token=BOT_TOKEN, app_token=APP_TOKEN):
        found = await check(SlackSettings(**slack.config["slack"]), bot_token, app_token, Network({}))
        assert all(finding.fix for finding in found if not finding.ok)
        return [finding.text for finding in found if not finding.ok]

    async with Slack() as slack:
        assert await failures() == []
        assert await failures(app_token="") == ["SLACK_APP_TOKEN is not set."]
        assert (await failures(APP_TOKEN, BOT_TOKEN))[0] == "SLACK_BOT_TOKEN does not start with xoxb-."
        assert await failures("xoxb-x", "xapp-x") == [
            "Slack refused SLACK_BOT_TOKEN.",
            "Slack refused SLACK_APP_TOKEN.",
        ]
        slack.scopes -= OPTIONAL
        advice = [
            f.text
            for f in await check(SlackSettings(**slack.config["slack"]), BOT_TOKEN, APP_TOKEN, Network({}))
            if f.fix
        ]
        assert {text.split()[6].rstrip(",") for text in advice} == {"reactions:write", "canvases:read", "lists:read"}
        slack.scopes.remove("files:write")
        assert await failures() == ["The Slack app lacks the scope files:write, which it needs to send files."]
    assert "can't be reached" in (await failures())[0]


def test_a_card_keeps_only_its_own_link():
    own = Span("Open the conversation", url="https://chat.example.org/archives/C500")
    card = Part((paragraph("curl https://example.org/theirs"), paragraph(own)), card="c1")
    assert content_of(render(card)).links == [own.url]  # As in an edit, where Slack would unfurl any other.
