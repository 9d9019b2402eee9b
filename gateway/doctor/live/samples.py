"""What the live check writes in a chat."""

from ....channels.document import CARD_MARK, Block, bold, paragraph
from ....channels.markdown.blocks import parse
from ....channels.protocol import Limits, Part
from ....channels.split import split
from ....core.contracts.outgoing import Button

OPENING = "This is `sayso doctor --live`. It sends a few messages and a card, and then removes them."
STREAMED = "This reply is streamed: it grows word by word, as a model's answer does. "
STREAM_ENDING = "This reply was streamed, and is now **finished**."
FILE_NAME = "sayso-check.txt"
FILE_DATA = b"This file was sent by sayso doctor --live.\n"
FILE_CAPTION = "A **file**, with a caption."

_MOST = 100_000
"""The most characters in a sample, on a platform whose messages hold more than anyone would want to be sent."""
_FORMATTED = """\
# A long reply

It has **bold**, *italic*, ~~struck~~ and `code` text, and [a link](https://example.org/). \
These stay as they are: 2*3*4 = 24, pkg/__init__.py, <b> & 你好 🙂.

- A list
  - with an inner item

> A quote

| Step | Shows |
|---|---|
| Table | Aligned columns |

```python
print("A block of code")
```
"""
_FILLER = "This paragraph is here to make the reply too long for one message, so that it has to be split. " * 4


def long_reply(limits: Limits) -> str:
    """Markdown with every kind of formatting, which is just too long for one message."""
    paragraphs, size = [_FORMATTED], _size(parse(_FORMATTED), limits)
    while size <= limits.text and len(paragraphs) * len(_FILLER) < _MOST:
        paragraphs.append(f"**Paragraph {len(paragraphs)}.** {_FILLER}")
        size += _size(parse(paragraphs[-1]), limits)
    return "\n\n".join([*paragraphs, "The long reply ends here."])


def full_message(limits: Limits) -> Part:
    """As much as one message holds, with emoji, which a platform may count as more than they seem."""
    line = "An edit can fill a whole message ✅, as that of a long card does. "
    filler = line * (min(limits.text, _MOST) // len(line) + 1)
    blocks = parse(f"{OPENING} This message has been **edited**. {filler}")
    return Part(split(blocks, limits.text, limits.measure)[0])


def card(card_id: str, seconds: int) -> Part:
    """A card that is drawn as a real one is, and stands for no call."""
    question = paragraph(
        "Do the messages above look right? Approve if they do, and deny if they don't. "
        f"Nothing runs either way. This waits for {seconds} seconds."
    )
    buttons = (Button("Approve", f"check:{card_id}:yes", "primary"), Button("Deny", f"check:{card_id}:no", "danger"))
    return Part((_title(card_id), question), buttons, card_id)


def tapped_card(card_id: str) -> Part:
    return Part((_title(card_id), paragraph("✅ The tap arrived.")), (), card_id)


def _title(card_id: str) -> Block:
    return paragraph(f"{CARD_MARK} ", bold("A check of Sayso's cards"), f" · {card_id[-6:]}")


def _size(blocks: list[Block], limits: Limits) -> int:
    return sum(map(limits.measure, blocks))
