"""Settings for the web tools."""

from typing import Literal, Self

from pydantic import Field, IPvAnyNetwork, model_validator

from .fields import Duration, Section, Url


class WebSettings(Section):
    """`web_fetch` and `web_search`."""

    allow_networks: tuple[IPvAnyNetwork, ...] = Field(
        default=(), description="Private addresses that `web_fetch` may reach, such as `10.1.0.0/16`."
    )
    names_to_proxy: Literal["none", "https", "all"] = Field(
        default="https",
        description="For which URLs `web_fetch` lets [a proxy](proxy.md#private-addresses) look the name up.",
    )
    timeout: Duration = Field(default=30, description="The longest that a fetch or a search may take.")
    search: Literal["searxng", "brave"] | None = Field(default=None, description="Turns `web_search` on.")
    search_url: Url | None = Field(default=None, description="The SearXNG server, or a replacement for Brave's API.")
    search_key_env: str = Field(default="BRAVE_API_KEY", description="The variable that holds Brave's key.")

    @model_validator(mode="after")
    def _searchable(self) -> Self:
        if self.search == "searxng" and not self.search_url:
            raise ValueError("SearXNG needs search_url")
        return self
