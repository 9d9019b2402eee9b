"""`python -m tests.fuzz.growth`: the CPU time of each parser on hostile text, at one size and at eight times it."""

import sys
import time
from functools import partial
from pathlib import PurePath

from sayso.channels.discord import render as discord
from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Part
from sayso.channels.slack import render as slack
from sayso.channels.slack.streams import settled
from sayso.channels.slack.text import readable
from sayso.channels.split import split
from sayso.channels.telegram import render as telegram
from sayso.core.providers.action_tags import TagReader
from sayso.core.sandbox.commands import MAX_PIPES
from sayso.core.shell.judge import judge

SIZE, TIMES = 10_000, 8
WORST = 2.5 * TIMES
"""Linear work grows 8 times, and quadratic work 64 times."""
_NOISE = 0.1

_MARKDOWN = [
    *"a `*_[<>\\:&\n🙂",
    *("word ", "*a* ", "**a", "`a` ", "[a](", "![", "[a](https://a.b) ", "> ", "- ", "- a\n", "a\n\n", "a\n", "@name "),
    *(
        ":a",
        "http://",
        "https://a.b ",
        "a|",
        "|a|b|\n|-|-|\n",
        "```\n",
        "&amp;",
        "a ",
        " " * 999 + "a",
        "\n1",
        "[a]: b\n",
    ),
    *("a* ", "*a ", "**a/ ", "_a", "\\_", "a.", "a.md ", "://", "<http://a", "[a](http://a", '[a](http://a "', "`a' "),
    *("> a\n# b\n", "> a\nb\n", "a|b\n", "|-", "a\n===\n", "#", "~", "1", "1. ", " a\n", "注**"),
]
_ACTIONS = [
    "a",
    "<",
    "<action>",
    "`<action>",
    "</action>",
    '"</action>',
    '\\"',
    "> <action>\n",
    "a" * 400 + "`<action>",
]
_SHELL = ["a", "ls;", "ls|", "$(", '"', "env ", "a ", "{a,b}", "`", "\\\n", "<<a\n", "eval ", "(", "../", "a=b "]


def _chat(renderer, draw, text):
    for blocks in split(parse(f"a {text} a"), renderer.TEXT_LIMIT, renderer.measure):
        draw(blocks)


def _actions(opening, text):
    reader = TagReader()
    for piece in (opening, *(text[i : i + 4] for i in range(0, len(text), 4))):
        reader.feed(piece)


def _shell(text):
    """A command with more pipes is refused before it is judged, since the grammar's time for them is quadratic."""
    allowed = "|".join(text.split("|")[:MAX_PIPES]) + "|" * text.endswith("|")
    judge(f"ls {allowed}", PurePath("/home/user/site"), PurePath("/home/user"))


CASES = {
    "telegram": (partial(_chat, telegram, telegram.render), _MARKDOWN),
    "slack": (partial(_chat, slack, lambda blocks: (slack.render(Part(blocks)), settled(Part(blocks)))), _MARKDOWN),
    "discord": (partial(_chat, discord, discord.render), _MARKDOWN),
    "from slack": (lambda text: readable(text, {}), ["<", "<a|", "<@U1>", "&amp;", "<a"]),
    "prose": (partial(_actions, ""), _ACTIONS),
    "action": (partial(_actions, '<action>"'), _ACTIONS),
    "shell": (_shell, _SHELL),
}


def seconds(work, piece, size):
    text, began = piece * (size // len(piece)), time.process_time()
    work(text)
    return time.process_time() - began


def main(names):
    steep = 0
    for name in names or CASES:
        work, pieces = CASES[name]
        work("*warm*")
        times = {piece: (seconds(work, piece, SIZE), seconds(work, piece, SIZE * TIMES)) for piece in pieces}
        slowest = max(times, key=lambda piece: times[piece][1])
        for piece, (small, large) in times.items():
            if (too_steep := large > max(small * WORST, _NOISE)) or piece == slowest:
                steep += too_steep
                print(f"{name:11}{piece[-20:]!r:26}{small:8.3f} s{large:8.3f} s  {'TOO STEEP' * too_steep}", flush=True)
    return bool(steep)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
