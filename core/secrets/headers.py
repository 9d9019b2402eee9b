"""Finds what must not be shown of the HTTP headers that a config sets."""

import re
from collections.abc import Iterator, Mapping

from ...config.model import VARIABLE
from .recognising import is_secret_in_project

_SCHEME = re.compile(r"^(Bearer|Basic|Token|Key|Api-?Key)(\s+|$)", re.IGNORECASE)


def header_values(headers: Mapping[str, str], env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable's value and each part that the config spells out, with the name that its mask shows.

    A scheme such as `Bearer` is left off, since a server may quote the rest alone.
    """
    for header, written in headers.items():
        for position, part in enumerate(VARIABLE.split(written)):
            name, value = (part, env.get(part, "")) if position % 2 else (header.replace("-", "_"), part)
            if value := _SCHEME.sub("", value.strip(" ,;\r\n\t")):
                yield name, value


def header_secrets(headers: Mapping[str, str], env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Those to mask in any text. A title or a site's address that the config spells out may well stand in a chat."""
    for header, written in headers.items():
        is_credential = "authorization" in header.lower() or _SCHEME.match(written)
        for name, value in header_values({header: written}, env):
            if is_credential or name in VARIABLE.findall(written) or is_secret_in_project(name, value):
                yield name, value
