"""Marks the stored fields that are Sayso's own."""

from typing import Annotated

Verbatim = Annotated[str, "never masked"]
"""A name, an id or a setting that Sayso reads back. Secrets are masked in all other text before it is stored.

A mask in such a field would cut Sayso off from a chat, a tool or a time zone. Where a field's type can't say it, the
class has a `verbatim_parts` property that names such fields.
"""
