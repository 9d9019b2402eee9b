"""A visit: the pages that share one window, and what the daemon knows of them."""

from dataclasses import dataclass, field

import httpx

from ...config.hosts import Host
from ..contracts.ids import new_id
from .replies import PageText, Storage


@dataclass(slots=True)
class Visit:
    """It begins when another site is opened, with nothing left of the last one.

    While it holds nothing that the model composed and no login, its pages may reach any public host. From then on it is
    *limited*, to the site and the hosts that someone approved.
    """

    sites: set[str]
    """The site that was opened, and those that were acted on since."""
    approved: set[Host] | None
    """The hosts to which it is limited. None if it is not."""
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
    id: str = field(default_factory=new_id)

    @property
    def is_limited(self) -> bool:
        return self.approved is not None

    def limit(self, hosts: set[Host]) -> None:
        """Limit it, to these hosts and those that were approved before."""
        self.approved = (self.approved or set()) | hosts
