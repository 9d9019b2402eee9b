"""Shows where in a text the words of a search stand, as the index matched them."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from .terms import Sought, continues_a_word, folded

Pieces = list[tuple[str, bool]]
"""A text in parts, each with whether it is a word that was searched for."""

MAX_MARKS = 200
"""The most places at which one word is marked in one text."""
_LEAD = 40
"""Characters of a snippet before its first mark."""


def marked(text: str, words: Sequence[Sought]) -> Pieces:
    """The whole text."""
    return _pieces(text, _spans(text, words))


def snippet(text: str, words: Sequence[Sought], length: int) -> Pieces:
    """About `length` characters on one line, from where most of the words are. An ellipsis stands for what is cut."""
    start = _best_start(_spans(text, words), length, text) if len(text) > length else 0
    part = " ".join(text[start : start + length].split())
    return marked(f"{'…' if start else ''}{part}{'…' if start + length < len(text) else ''}", words)


def _best_start(spans: Sequence[tuple[int, int]], length: int, text: str) -> int:
    def words_in_view(place: int) -> int:
        last_end = spans[place][0] + length - _LEAD
        in_view = itertools.takewhile(lambda span: span[1] <= last_end, spans[place:])
        return len({text[start:end].casefold() for start, end in in_view})

    if not spans:
        return 0
    first_mark = spans[max(range(len(spans)), key=words_in_view)][0]
    if first_mark <= _LEAD:
        return 0
    space = re.search(r"\s", text[first_mark - _LEAD : first_mark])
    return first_mark - _LEAD + (space.end() if space else 0)


def _pieces(text: str, spans: Sequence[tuple[int, int]]) -> Pieces:
    edges = [0, *itertools.chain.from_iterable(spans), len(text)]
    parts = (text[start:end] for start, end in itertools.pairwise(edges))
    return [(part, place % 2 == 1) for place, part in enumerate(parts) if part]


def _spans(text: str, words: Sequence[Sought]) -> list[tuple[int, int]]:
    """The start and the end of each mark, in order. Marks that touch are one."""
    if not words:
        return []
    bare, starts = _bare(text)
    found = (span for word in words for span in itertools.islice(_places(bare, word), MAX_MARKS))
    spans: list[tuple[int, int]] = []
    for bare_start, bare_end in sorted(found):
        start = bisect.bisect_right(starts, bare_start) - 1
        end = bisect.bisect_left(starts, bare_end)
        end = bisect.bisect_right(starts, starts[end]) - 1  # Accents that stand after the last letter go with it.
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _bare(text: str) -> tuple[str, Sequence[int]]:
    """The text as search compares it, and where in that each of its characters starts. The last is where it ends."""
    if text.isascii():
        return text.lower(), range(len(text) + 1)
    forms = {character: unicodedata.normalize("NFC", folded(character)) for character in set(text)}
    parts = [forms[character] for character in text]
    return "".join(parts), list(itertools.accumulate(map(len, parts), initial=0))


def _places(bare: str, word: Sought) -> Iterator[tuple[int, int]]:
    stands_alone = not word.is_unspaced and continues_a_word(word.term[0])  # A symbol needs no space around it.
    start = bare.find(word.term)
    while start >= 0:
        end = start + len(word.term)
        if not stands_alone or (_starts_a_word(bare, start) and (word.is_prefix or _ends_a_word(bare, end))):
            yield start, end
        start = bare.find(word.term, start + 1)


def _starts_a_word(bare: str, start: int) -> bool:
    return start == 0 or not continues_a_word(bare[start - 1]) or bare.endswith("ال", 0, start)


def _ends_a_word(bare: str, end: int) -> bool:
    return end == len(bare) or not continues_a_word(bare[end])
