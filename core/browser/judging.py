"""What every call's assessment has in common: the names that grants and rules go by, and the hosts on its card."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

from ...config.hosts import Host
from ..contracts.tools import Assessment, CommandPart, PreviewSection
from ..contracts.ways import HOSTS

_OTHERS_LOGINS = "It uses a browser profile in which someone else may have logged in."


def part(right: Literal["read", "act", "logins", "save"], subject: str) -> CommandPart:
    """One word, such as `act:example.org`, so that a grant for it covers no other right and no other site."""
    return CommandPart((f"{right}:{subject}",), read_only=False)


def with_hosts(assessment: Assessment, named: Collection[str], site: str) -> Assessment:
    """The hosts that a call asks for are ways out of the sandbox, as a command's are."""
    if not named:
        return assessment
    warning = f"Approving lets {site} reach {', '.join(named)}, now and later, also with what is typed there."
    return replace(assessment, warnings=(*assessment.warnings, warning), widens=tuple(HOSTS + host for host in named))


def with_others_logins(assessment: Assessment, sites: Iterable[str]) -> Assessment:
    """The assessment, for a requester who may not use the profile unasked."""
    return replace(
        assessment,
        action="ask",
        reason=_OTHERS_LOGINS,
        warnings=(*assessment.warnings, _OTHERS_LOGINS),
        parts=(*(assessment.parts or ()), *(part("logins", site) for site in sorted(sites))),
    )


def listed(hosts: Collection[Host]) -> str:
    """The hosts that a card approves for the page, as the end of its text."""
    heading = "The page uses these hosts too. Approving lets it pass this on to them, now and later"
    return f"\n\n{PreviewSection(heading, tuple(sorted(map(str, hosts))))}" if hosts else ""


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
