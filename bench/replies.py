"""What long replies cost, so that work that grows faster than the reply shows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.daemons import OWNERS, sayso, started
from bench.world import ANSWER
from sayso.channels.discord import render as discord
from sayso.channels.document import Block
from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Part
from sayso.channels.slack import render as slack
from sayso.channels.split import Measure, split
from sayso.channels.telegram import render as telegram

_SHAPES = {
    "Paragraphs": ("", f"{ANSWER}\n\n"),
    "One paragraph": ("", f"{ANSWER} "),
    "One code block": ("```python\n", "total = sum(price * count for price, count in lines)\n"),
    "A list": ("", "- An item with [a link](https://example.com/page)\n"),
    "A table": ("| Service | State |\n|---|---|\n", "| The queue's second worker | running since noon |\n"),
}
_PLATFORMS: tuple[tuple[int, Measure, Callable[[Sequence[Block]], object]], ...] = (
    (telegram.TEXT_LIMIT, telegram.measure, telegram.render),
    (slack.TEXT_LIMIT, slack.measure, lambda blocks: slack.render(Part(tuple(blocks)))),
    (discord.TEXT_LIMIT, discord.measure, discord.render),
)


@dataclass(frozen=True, slots=True)
class Cost:
    what: str
    cpu_ms: dict[int, float]
    """By the reply's length in characters."""


def _text(shape: str, size: int) -> str:
    opening, unit = _SHAPES[shape]
    return opening + unit * (size // len(unit))


def rendering(sizes: Sequence[int]) -> list[Cost]:
    """Parsing once, then splitting and rendering for all three platforms."""

    def cpu_ms(text: str) -> float:
        began, blocks = time.process_time(), parse(text)
        for limit, measure, render in _PLATFORMS:
            for part in split(blocks, limit, measure):
                render(part)
        return (time.process_time() - began) * 1000

    cpu_ms("".join(_text(shape, 100) for shape in reversed(_SHAPES)))  # Loads the libraries.
    return [Cost(shape, {size: cpu_ms(_text(shape, size)) for size in sizes}) for shape in _SHAPES]


async def whole_turns(home: Path, sizes: Sequence[int]) -> list[Cost]:
    """The daemon's CPU for a turn with such a reply, each in a new chat."""
    costs, chats = [], iter(OWNERS)
    async with started(sayso(pacing=False), home) as daemon:
        world = daemon.world
        await world.turn(next(chats))
        for what, world.chunk in (("A turn, in one piece", 2 * max(sizes)), ("A turn, in pieces of 16", 16)):
            costs.append(Cost(what, {}))
            for size in sizes:
                world.answer, before = _text("Paragraphs", size), daemon.cpu_seconds()
                await world.turn(next(chats))
                costs[-1].cpu_ms[size] = (daemon.cpu_seconds() - before) * 1000
    return costs
