"""Settings for the HTTP server."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from .fields import Duration, Section


def host_and_port(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536) or "/" in host:
        raise ValueError(f'{listen!r} is not an address and a port; write it like "127.0.0.1:8642"')
    return host.strip("[]"), int(port)


def _listen(value: str) -> str:
    host_and_port(value)
    return value


def _public_url(value: str) -> str:
    if value and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~%-]*)?", value, re.IGNORECASE):
        raise ValueError(f'{value!r} is not a plain web address; write it like "https://sayso.example.com"')
    return value.rstrip("/")


class HttpSettings(Section):
    """The console, the API and webhooks. The bearer token is `SAYSO_HTTP_TOKEN`, else the file `http-token` in home."""

    listen: Annotated[str, AfterValidator(_listen)] = Field(
        default="127.0.0.1:8642", description="The address and port."
    )
    max_body: int = Field(default=2_000_000, ge=1000, description="The largest request body, in bytes.")
    wait: Duration = Field(default=300, description="How long a request waits for its answer before it gives 202.")
    console: bool = Field(default=True, description="Serve the web console.")
    public_url: Annotated[str, AfterValidator(_public_url)] = Field(
        default="", description="Where browsers reach this server, such as a reverse proxy. Sign-in links use it."
    )
    link_expires: Duration = Field(default=900, description="How long an unused sign-in link works.")
    signin_expires: Duration = Field(default=14 * 86400, description="How long a browser stays signed in.")

    @property
    def public_console(self) -> str:
        """The address of the console's page, for links in chats. Empty without `public_url`, or if it is off."""
        return f"{self.public_url}/console/" if self.public_url and self.console else ""
