"""A card's background: what set the work off, the agent's words on why, and a link to the thread.

None of it decides anything, so the call gets its room first. It is others' text, which must not pass for Sayso's.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Self

from ....channels.document import CARD_MARK, Block, Span, paragraph
from ....channels.markdown.blocks import parse
from ....channels.protocol import Limits
from ....core.agents.headlines import MAX_HEADLINE
from ....core.contracts.cards import Card
from ....core.contracts.people import Address, Directory, reader_of
from ....core.policy.quorum import Approvers
from ....core.text.cuts import both_ends
from ....core.text.invisible import visible
from ....core.text.markup import clip

_LENGTHS = (1200, 900, 600, 400, 250, 150)
"""The characters of the agent's words that a chat may get. A card takes the first that fits."""
_IN_OWN_CHAT = 400
"""The most of them where the chat has just had them as a message."""
_LINES = 12
_ROOM_FOR_LINK = 200
"""Kept free even while there is no link, so that a card has the same shape once there is one."""


@dataclass(frozen=True, slots=True)
class Background:
    """As much of a card's background as one reader may see."""

    headline: str = ""
    explanation: str = ""
    """Markdown."""
    is_earlier: bool = False
    """The words may be about another call."""
    longest: int = _LENGTHS[0]
    link: str | None = None
    """None if the card can have none here. Empty if it has none now."""
    remark: str = ""
    """Sayso's own sentence on why there is no explanation."""

    @classmethod
    def of(cls, card: Card) -> Self:
        """For a reader who may see all of it."""
        headline = card.wait.turn.lineage.headline
        is_unexplained = bool(headline) and not card.explanation and card.wait.turn.driver == "model"
        remark = "The agent gave no reason." if is_unexplained else ""
        return cls(headline, card.explanation, card.explanation_is_earlier, remark=remark)

    def whole(self) -> list[Block]:
        """For a page, which has room for everything."""
        return self._blocks(_plain(self.explanation), MAX_HEADLINE)

    def fitted(self, limits: Limits, room: int) -> list[Block]:
        """The longest version that takes no more than `room`."""
        words = _few_lines(_plain(self.explanation))
        for length in (length for length in _LENGTHS if length <= self.longest):
            blocks = self._blocks(both_ends(words, length), min(length, MAX_HEADLINE))
            if sum(map(limits.measure, blocks)) <= room:
                return blocks
        return []

    def least_size(self, limits: Limits) -> int:
        """The room that the shortest version needs."""
        shortest = both_ends(_few_lines(_plain(self.explanation)), _LENGTHS[-1])
        blocks = replace(self, link=None)._blocks(shortest, _LENGTHS[-1])
        return sum(map(limits.measure, blocks)) + (0 if self.link is None else _ROOM_FOR_LINK)

    def _blocks(self, words: str, headline_length: int) -> list[Block]:
        blocks = []
        if self.headline:
            headline = clip(visible(self.headline), headline_length).replace(CARD_MARK, "🔒")
            blocks.append(paragraph(f"Set off by “{headline}”", tight=True))
        if self.link:
            blocks.append(paragraph(Span("Open the conversation", url=self.link), tight=True))
        if self.remark:
            blocks.append(paragraph(self.remark, tight=True))
        if words:
            lead = "The agent gave no reason for this. Earlier it wrote:" if self.is_earlier else "The agent says:"
            blocks += [paragraph(lead, tight=True), replace(paragraph(words, tight=True), quoted=True)]
        return blocks


async def background_in(
    address: Address, card: Card, directory: Directory, link_to: Callable[[Address], Awaitable[str]]
) -> Background:
    """What this chat may see. A private chat's words go only to that chat and to the approvers' own."""
    background = Background.of(card)
    if address == card.origin:
        return background if card.wait.turn.quiet else replace(background, longest=_IN_OWN_CHAT)
    if not (card.is_private or (card.origin and card.origin.private)):  # An earlier release's card has only the latter.
        return replace(background, link=await link_to(card.origin) if card.origin else None)
    if await _is_an_approvers_own(address, card, directory):
        return background
    if not (background.explanation or background.headline):
        return Background()
    return Background(remark=f"The agent's words are private. For them, send me /approvals {card.short_id} in a DM.")


async def _is_an_approvers_own(address: Address, card: Card, directory: Directory) -> bool:
    """`approvals.send_to` can name anyone's private chat, so having the card is no proof."""
    reader = reader_of(address)
    if reader is None:
        return False
    reader = await directory.current(reader)
    if reader.role == "stranger":  # Someone whom a rule names may have their access from a group, unseen from here.
        reader = replace(reader, role="member")
    return Approvers(directory, card.requester, card.verdict.needs).entitled(reader)


def _plain(markdown: str) -> str:
    """With no code block that could pass for the call, no bold that could pass for a warning, and no hidden address."""
    lines = (line.rstrip() for block in parse(visible(markdown)) for line in block.plain.splitlines())
    return "\n".join(line for line in lines if line)


def _few_lines(text: str) -> str:
    """Runs the later lines together, so that many short ones can't push the call out of sight."""
    lines = text.split("\n", _LINES - 1)
    return "\n".join([*lines[:-1], " ".join(lines[-1].split())])
