"""Splits blocks into messages that each fit a platform and are each well formed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from .document import Block, Span

Measure = Callable[[Block], int]
_SLACK = 32  # A message may be this fraction short of full, which halves the search for its end.


def split(blocks: Iterable[Block], limit: int, measure: Measure) -> list[tuple[Block, ...]]:
    parts: list[list[Block]] = []
    room = 0
    for block in blocks:
        for piece, size in _pieces(block, limit, measure):
            if size > room:
                parts.append([])
                room = limit
            parts[-1].append(piece)
            room -= size
    return [tuple(part) for part in parts]


def _pieces(block: Block, limit: int, measure: Measure) -> Iterator[tuple[Block, int]]:
    """The block in pieces that each fit the limit, with their sizes."""
    if len(block.text) <= limit and (size := measure(block)) <= limit:
        yield block, size
        return
    block = replace(block, grid=None)  # A table that is cut goes as text.
    # Each cut looks at little more text than the last one took, so the work is linear in the block's size.
    rest = deque(_with(s, s.text[i : i + limit]) for s in _merged(block.spans) for i in range(0, len(s.text), limit))
    reach = limit
    while rest:
        spans, length = [], 0
        while rest and length < reach:
            spans.append(rest.popleft())
            length += len(spans[-1].text)
        window = replace(block, spans=tuple(_merged(spans)))
        fits = length <= limit and measure(window) <= limit
        if fits and rest and reach < limit:
            rest.extendleft(reversed(spans))
            reach = min(2 * reach, limit)
            continue
        cut = length if fits and not rest else _cut(window, limit, measure)
        head, tail = _divide(window, cut)
        rest.extendleft(reversed(tail))
        if head.text.strip():
            yield head, measure(head)
        block, reach = replace(block, prefix="", checked=None), min(cut + cut // 4 + 1, limit)


def _cut(window: Block, limit: int, measure: Measure) -> int:
    """About the most characters that fit, ending at a line or else a word where one is near."""
    text = window.text
    fits, too_many = 1, min(len(text), limit) + 1
    while too_many - fits > max(1, fits // _SLACK):
        middle = (fits + too_many) // 2
        fits, too_many = (middle, too_many) if measure(_divide(window, middle)[0]) <= limit else (fits, middle)
    for separator in "\n ":
        cut = text.rfind(separator, fits // 2, fits) + 1
        if cut and measure(_divide(window, cut)[0]) <= limit:
            return cut
    return fits


def _divide(block: Block, count: int) -> tuple[Block, tuple[Span, ...]]:
    for index, span in enumerate(block.spans):
        if count < len(span.text):
            taken = (_with(span, span.text[:count]),) if count else ()
            tail = (_with(span, span.text[count:]), *block.spans[index + 1 :])
            return replace(block, spans=(*block.spans[:index], *taken)), tail
        count -= len(span.text)
    return block, ()


def _merged(spans: Iterable[Span]) -> Iterator[Span]:
    for (styles, url), run in groupby(spans, lambda span: (span.styles, span.url)):
        yield Span("".join(span.text for span in run), styles, url)


def _with(span: Span, text: str) -> Span:
    return Span(text, span.styles, span.url)
