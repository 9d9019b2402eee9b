"""Makes invisible characters show, wherever a person must see exactly what a text holds."""

import unicodedata


def visible(text: str) -> str:
    """Spells out the characters that could hide or reorder what a person approves."""
    return "".join(
        c if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf", "Zl", "Zp") else f"\\u{ord(c):04x}"
        for c in text
    )
