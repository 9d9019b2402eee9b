"""Settings for the browser."""

from pydantic import Field

from .fields import Duration, HomePath, Section
from .hosts import HostText


class BrowserSettings(Section):
    """The `browser` tool. It needs the extra `browser`, Chromium and bubblewrap."""

    enabled: bool = Field(default=True, description="Offer the tool where this machine has what it needs.")
    program: HomePath | None = Field(
        default=None, description="Chromium or Chrome. Left out, it is looked for on `PATH`."
    )
    hosts: tuple[HostText, ...] = Field(
        default=(), description="Hosts that every page may reach, even with what the agent has typed."
    )
    any_host_while_reading: bool = Field(
        default=False,
        description="Let a page reach every public host with no card, while it holds no login and nothing that the "
        "model composed or typed.",
    )
    idle: Duration = Field(default=300, description="A browser stops when it has not been used for this long.")
    idle_with_card: Duration = Field(
        default=4 * 3600, description="Takes the place of `idle` while a card waits for that browser."
    )
    max_running: int = Field(
        default=2, ge=1, description="How many browsers run at once. The one that has been idle longest makes room."
    )
    timeout: Duration = Field(default=30, description="The longest that a page may take to answer.")
    max_download_megabytes: int = Field(default=50, ge=1, le=200, description="The largest file that it downloads.")
