"""What a person reads on each channel, given Markdown. A link is read as its label and then its address in brackets."""

import re

from markdown_it import MarkdownIt

from sayso.channels.discord import render as discord
from sayso.channels.document import paragraph
from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Part
from sayso.channels.slack import render as slack
from sayso.channels.slack.streams import settled
from sayso.channels.split import split
from sayso.channels.telegram import render as telegram
from sayso.channels.terminal.adapter import Terminal
from sayso.channels.terminal.render import ansi
from sayso.channels.web.adapter import Web
from tests.standins import discord_markup, slack_content
from tests.standins.telegram import Telegram

_TELEGRAM = Telegram()
_COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _with_addresses(text, label_ends):
    for end, url in sorted(label_ends, reverse=True):
        if not text[:end].endswith(url):
            text = f"{text[:end]} ({url}){text[end:]}"
    return text


def _telegram(blocks):
    text, entities = telegram.render(blocks)
    encoded = _TELEGRAM.shown(text, entities).text.encode("utf-16-le")
    links = [(encoded[: 2 * (e["offset"] + e["length"])], e["url"]) for e in entities if "url" in e]
    return _with_addresses(text, [(len(before.decode("utf-16-le")), url) for before, url in links])


def _discord(blocks):
    content = discord.render(blocks)
    assert len(content.encode("utf-16-le")) <= 2 * discord.TEXT_LIMIT
    seen = discord_markup.read(content)
    return _with_addresses(seen.text, seen.label_ends)


def _slack(blocks):
    message = slack.render(Part(blocks), links=True)
    slack_content.content_of(message)
    leaves = [leaf for section in message["blocks"][0]["elements"] for leaf in [*section["elements"], {"text": "\n"}]]
    return "".join(_linked(leaf.get("text") or leaf["url"], leaf.get("url")) for leaf in leaves)


def _slack_without_blocks(blocks):
    return slack_content.content_of(slack.render(Part(blocks), plain=True)).text


def _slack_stream(blocks):
    """Slack reads a stream as standard Markdown. Only the last block of a preview is held back."""
    markdown = settled(Part((*blocks, paragraph("…"))))
    tokens = [child for token in _COMMONMARK.parse(markdown) for child in token.children or [token]]
    return "".join(token.content for token in tokens if not token.type.startswith("html"))


def _terminal(blocks):
    return re.sub(r"\x1b\[[\d;]*m", "", ansi(Part(blocks), 60))


def _console(blocks):
    """The page puts each prefix and span into the document as text."""
    return "\n".join(b.prefix + "".join(_linked(span.text, span.url) for span in b.spans) for b in blocks)


def _linked(label, url):
    return f"{label} ({url})" if url and url != label else label


CHANNELS = {
    "telegram": (_telegram, telegram.TEXT_LIMIT, telegram.measure),
    "discord": (_discord, discord.TEXT_LIMIT, discord.measure),
    "slack": (_slack, slack.TEXT_LIMIT, slack.measure),
    "slack without blocks": (_slack_without_blocks, slack.TEXT_LIMIT, slack.measure),
    "slack stream": (_slack_stream, slack.TEXT_LIMIT, slack.measure),
    "terminal": (_terminal, Terminal.limits.text, Terminal.limits.measure),
    "console": (_console, Web.limits.text, Web.limits.measure),
}


def seen_on(channel, markdown, *, short_messages=False):
    """All the messages in order. `short_messages` makes a short reply split as a long one does."""
    read, limit, measure = CHANNELS[channel]
    if short_messages:
        limit = 500 if channel.startswith("slack") else 200
    return "\n".join(read(blocks) for blocks in split(parse(markdown), limit, measure))


def characters(text):
    """Without white space, invisible characters, and the lines that draw a table or a quote."""
    return re.sub(r"[\s\u200b\u2060│─┼]", "", text)
