"""Splits text in any script into search terms, so that every database matches the same way.

A term holds only ASCII letters and digits and non-ASCII characters: never a space or a query's syntax.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ..contracts.journal import Entry, Reply, Said

MAX_TEXT = 200_000
"""Characters of one message that are indexed."""
MAX_QUERY = 200
"""Characters of a search of all sessions."""
_LONGEST, _STEM = 64, 5
_SHORTEST_PREFIX = 3

# Accents, Hebrew points, Arabic vowel signs and tatweel, and characters that only shape others.
_OPTIONAL = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u200c\u200d\ufe00-\ufe0f]")
_PLAIN = str.maketrans("ıłøđ", "ilod")
_HAN = "\u3400-\u9fff\U00020000-\U000323af"
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Hangul put no space after a word.
_UNSPACED = f"{_HAN}\u0e00-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7af"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves their vowel signs out.
_SYMBOLS = "\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff"
_LETTER = f"[^\\W_{_UNSPACED}]|[{_INDIC}]"
_TOKEN = f"([{_UNSPACED}]+)|((?:{_LETTER})+|[{_SYMBOLS}])"


class Sought(NamedTuple):
    """A term that a message must have."""

    term: str
    is_prefix: bool
    """Any term that starts with it will do."""
    is_unspaced: bool = False
    """It is of a script that has no spaces, so it may stand anywhere in a run of letters."""


def searchable(entry: Entry) -> str:
    """What search sees of a journal entry: the words of people and of the agent, but no tool's output."""
    if isinstance(entry, Said):
        return "\n".join([entry.text, *(attachment.path for attachment in entry.attachments)])
    return entry.text if isinstance(entry, Reply) else ""


def terms_of(entry: Entry) -> str:
    """The entry's terms as they are stored, with spaces between them."""
    return " ".join(terms(searchable(entry)))


def terms(text: str, *, query: bool = False) -> list[str]:
    return list(dict.fromkeys(_terms(text[:MAX_TEXT], query)))


def sought(query: str) -> list[Sought]:
    """What a search for all of the query's words looks for. A word also stands for those that start with it.

    In something like an address or a file's name, only the last part does: `ada@example.org` is not Adam's.
    """
    found = []
    for tokens in map(_tokens, query.split()):
        for place, (run, word) in enumerate(tokens, 1):
            if word:
                found.append(Sought(word[:_LONGEST], is_prefix=place == len(tokens) and len(word) >= _SHORTEST_PREFIX))
            else:
                found += [Sought(pair, is_prefix=False, is_unspaced=True) for pair in _pairs(run)]
    return list(dict.fromkeys(found))


def folded(text: str) -> str:
    """The text without the case and the accents that search ignores. Its characters are decomposed."""
    return _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)


def continues_a_word(character: str) -> bool:
    """Whether no word of a script with spaces can start or end beside this character."""
    if character.isascii():
        return character.isalnum()
    return bool(re.match(_LETTER, character))


def _tokens(text: str) -> list[tuple[str, str]]:
    """Each is a run of letters in a script without spaces, or else a word."""
    if text.isascii():  # The wide pattern takes milliseconds to compile.
        return [("", word) for word in re.findall("[a-z0-9]+", text.lower())]
    return re.findall(_TOKEN, unicodedata.normalize("NFC", folded(text)))


def _pairs(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(max(1, len(run) - 1)))


def _terms(text: str, query: bool) -> Iterator[str]:
    for run, word in _tokens(text):
        if word:
            yield word[:_LONGEST]
            # A word's beginning stands for its other forms, in any language that inflects at the end.
            if len(word) > 3 and not any(map(str.isdigit, word)):
                yield word.removeprefix("ال").removesuffix("s")[:_STEM]
        else:
            yield from _pairs(run)
            # Alone, a Han character means something; another script's letter would match everything.
            yield from re.findall(f"[{_HAN}]", run) if query else run
