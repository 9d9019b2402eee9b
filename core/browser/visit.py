"""A visit: the pages that share one window, and what the daemon knows of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import httpx

from ...config.hosts import Host
from ..contracts.ids import new_id
from .replies import PageText, Storage


@dataclass(slots=True)
class Visit:
    """It begins when another site is opened, with nothing left of the last one.

    While it holds nothing that the model composed and no login, its pages also reach the site's subdomains, and its
    address may redirect to another site. From then on it is *limited*, to the site and the hosts that someone approved,
    because a subdomain or a redirect's target may be a stranger's.
    """

    sites: set[str]
    """The site that was opened, and those that were acted on since."""
    hosts: set[Host] = field(default_factory=set)
    """What its pages reach without a call naming it."""
    is_limited: bool = False
    named: set[Host] = field(default_factory=set)
    """The hosts that its calls have named."""
    loaded_from: set[Host] = field(default_factory=set)
    """The hosts that it had reached, while it was not limited, when the last call ended."""
    profile_id: str = ""
    """Set once it uses the instance's profile."""
    stored: Storage = field(default_factory=Storage)
    """What it last read from the profile or wrote there."""
    page: PageText = field(default_factory=PageText)
    url: httpx.URL | None = None
    """That of `page`, if it is on the web."""
    contents: dict[str, list[str]] = field(default_factory=dict)
    """For the arguments of each call that waits to act, the digests that the page's content has had."""
    noted: dict[Host | str, float] = field(default_factory=dict)
    """When the profile was last told of its use of each host and site."""
    id: str = field(default_factory=new_id)

    def limit(self, sites: Iterable[str], hosts: set[Host]) -> None:
        """Limit it to these sites and hosts, beside those to which it was limited before."""
        if not self.is_limited:
            self.sites, self.hosts, self.is_limited = set(), set(), True
        self.sites.update(sites)
        self.hosts |= hosts
