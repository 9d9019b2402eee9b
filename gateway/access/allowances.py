"""What has been allowed, in the one form in which every subject lists it for the console."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ...core.contracts.last_use import LastUse
from ...core.contracts.people import Person

Section = Literal["grants", "hosts", "logins", "people"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Allowance:
    """One grant, host, login or person. It never holds a secret."""

    id: str
    """Tells it from the others of its subject."""
    section: Section
    what: str
    """The pattern, host or server. Empty for a person, who is the `holder`."""
    kind: str
    """What sort of thing it is, such as "Always" or "MCP login"."""
    holder: Person | None = None
    instance: str = ""
    session: str = ""
    origin: str = ""
    """How it came to be, such as "From the config". Empty if that is not recorded."""
    givers: Sequence[Person] = ()
    """Those whose names complete `origin`."""
    card: str = ""
    """The card that allowed it. Its approvers take the place of `origin`, as long as the audit log has them."""
    given_at: float | None = None
    is_from_config: bool = False
    """It comes from the config, which tells nothing of when or by whom."""
    last_used: LastUse = None
    note: str = ""
    """What else to know, such as what to edit to take it away."""
    action: str = ""
    """The label of the button that revokes it. Empty if the console can't."""
    question: str = ""
    """What to ask first. Empty if the next card would simply offer it again."""


class Refused(Exception):
    """Nothing was revoked. The message says why."""


class Allowances(Protocol):
    """One subject's allowances. A feature adds its own to `App.allowances`."""

    @property
    def sections(self) -> Sequence[Section]:
        """The sections in which it may list something."""

    async def listed(self) -> Sequence[Allowance]: ...

    async def revoke(self, allowance_id: str) -> str:
        """Takes it away at once, and says what was done and what remains. Raises `Refused`."""
