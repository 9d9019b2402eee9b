"""The characters that a model can't tell from plain ones, can't see at all, or can't type."""

import re
import unicodedata

import regex

SPACES = " \t\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
UNSEEN = (
    "\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069"
    "\ufe0e\ufe0f\ufeff"
)
"""These take no room: soft hyphens, joiners, marks of direction and of emoji style."""
_LOOKALIKES = {
    " ": SPACES[1:],
    "": UNSEEN,
    "'": "\u2018\u2019\u201a\u201b\u02bc\u2032",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "\ufffd": "".join(map(chr, range(0xDC80, 0xDD00))),  # Stray bytes, in a file or in its name.
}
_PLAIN = {char: plain for plain, chars in _LOOKALIKES.items() for char in chars}
_ANY = re.compile(f"[{''.join(_PLAIN)}]")
_HEAP = regex.compile(r"\p{M}{100}")
"""More accents than any letter has. The time to normalize them grows with the square of their number."""
_NAMED = 5


def fold(text: str) -> str:
    """The text as a model would type it. Two texts that differ only in ways that it can't see have the same fold."""
    if text.isascii():
        return text.replace("\t", " ")
    while found := _ANY.search(text):  # One pass for each kind is many times quicker than `translate`.
        text = text.replace(found[0], _PLAIN[found[0]])
    return text if _HEAP.search(text) else unicodedata.normalize("NFC", text)


def spelt(char: str) -> str:
    """A character in words, such as `U+00A0 no-break space`."""
    if "\udc80" <= char <= "\udcff":
        return f"the stray byte 0x{ord(char) - 0xDC00:02X}"
    if words := {" ": "a space", "\t": "a tab", "\n": "a line break"}.get(char):
        return words
    if char.isascii() and char.isprintable():
        return f"`{char}`"
    return f"U+{ord(char):04X} {unicodedata.name(char, '').lower()}".rstrip()


def hidden_in(text: str) -> str:
    """Words for what a model can't see in the text. Empty if there is nothing."""
    kinds = [spelt(char) for char in dict.fromkeys(text) if char in _PLAIN]
    if not unicodedata.is_normalized("NFC", text):
        kinds.append("letters in decomposed form (NFD)")
    return ", ".join(kinds[:_NAMED]) + (" and more" if len(kinds) > _NAMED else "")
