"""Splits text in any script into search terms, so that every database matches the same way.

A term holds only ASCII letters and digits and non-ASCII characters: never a space or a query's syntax.
"""

import re
import unicodedata
from collections.abc import Iterator

from ..contracts.journal import Entry, Reply, Said

MAX_TEXT = 200_000
"""Characters of one message that are indexed."""
_LONGEST, _STEM = 64, 5

# Accents, Hebrew points, Arabic vowel signs and tatweel, and characters that only shape others.
_OPTIONAL = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u200c\u200d\ufe00-\ufe0f]")
_PLAIN = str.maketrans("ıłøđ", "ilod")
_HAN = "\u3400-\u9fff\U00020000-\U000323af"
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Hangul put no space after a word.
_UNSPACED = f"{_HAN}\u0e00-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7af"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves their vowel signs out.
_SYMBOLS = "\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff"
_TOKEN = f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC}])+|[{_SYMBOLS}])"


def searchable(entry: Entry) -> str:
    """What search sees of a journal entry: the words of people and of the agent, but no tool's output."""
    if isinstance(entry, Said):
        return "\n".join([entry.text, *(attachment.path for attachment in entry.attachments)])
    return entry.text if isinstance(entry, Reply) else ""


def terms(text: str, *, query: bool = False) -> list[str]:
    return list(dict.fromkeys(_terms(text[:MAX_TEXT], query)))


def _terms(text: str, query: bool) -> Iterator[str]:
    if text.isascii():  # The wide pattern takes milliseconds to compile.
        tokens = [("", word) for word in re.findall("[a-z0-9]+", text.lower())]
    else:
        bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
        tokens = re.findall(_TOKEN, unicodedata.normalize("NFC", bare))
    for run, word in tokens:
        if word:
            yield word[:_LONGEST]
            # A word's beginning stands for its other forms, in any language that inflects at the end.
            if len(word) > 3 and not any(map(str.isdigit, word)):
                yield word.removeprefix("ال").removesuffix("s")[:_STEM]
        else:
            yield from (run[start : start + 2] for start in range(max(1, len(run) - 1)))
            # Alone, a Han character means something; another script's letter would match everything.
            yield from re.findall(f"[{_HAN}]", run) if query else run
