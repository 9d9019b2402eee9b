"""The marks of the words that come with a message and are not its sender's own."""

FORWARDED = "[Forwarded"
FROM_AN_APP = "[From the app"
"""Each of these two starts the line of a message from which on the words are another's."""


def quote_heading(is_attached: bool) -> str:
    """What stands over a message's quote."""
    return "[Shown with their message]" if is_attached else "[In reply to]"
