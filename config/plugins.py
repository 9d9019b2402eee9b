"""Settings for parts that other packages bring."""

import re
from urllib.parse import unquote

from pydantic import Field

from .fields import Section

PLUGIN_URL = r"^([a-z][a-z0-9+.-]*:.*)?$"
"""Matches nothing at all, or a URL whose scheme names a plug-in."""


def scheme_of(url: str) -> str:
    return url.partition(":")[0]


class StoreSettings(Section):
    """Where all state is kept."""

    url: str = Field(
        default="",
        pattern=PLUGIN_URL,
        description="`postgresql://user@host/database`, with the password in `PGPASSWORD`. `memory:` keeps "
        "nothing once the process ends. Any other scheme names a `sayso.stores` entry point. "
        "Left out, `sayso.db` in home.",
    )

    @property
    def in_memory(self) -> bool:
        return scheme_of(self.url) == "memory"

    @property
    def is_postgres(self) -> bool:
        return self.url.startswith(("postgresql:", "postgres:"))

    @property
    def password(self) -> str:
        """The one that is written in `url`, if any."""
        found = re.search(r"//[^:/]*:(.*)@", self.url) or re.search(r"[?&]password=([^&]*)", self.url)
        return unquote(found[1]) if found else ""
