"""Shortens a text for a place that a platform keeps small, such as a pop-up."""


def excerpt(text: str, length: int) -> str:
    """At most `length` characters, of which the last is … if there were more."""
    return text if len(text) <= length else f"{text[: length - 1]}…"
