"""Which addresses a fetch may reach, and which hosts a person has named."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

_CARRYING_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_PUBLIC_IPV6 = IPv6Network("2000::/3")
_LONGEST_HOST = 253  # DNS allows no more.
_HOST = re.compile(
    r"https?://(?:[^\s/@]{0,200}@)?(\[[\da-f:.]+\]|[\w.-]+)|(?<![\w./@-])((?:[\w-]{1,63}\.){1,8}[a-z]{2,24})\b"
)
# These endings are real top-level domains, which anyone can register under.
_FILE = re.compile(r"\.(md|py|sh|rs|pl|pm|ps|cc|so|mk|ml|tf|zip|mov|in|ac|am|rb|js|ts|txt|json|toml|ya?ml|pdf|log)$")


def reachable(address: str, allowed: Sequence[IPv4Network | IPv6Network] = ()) -> bool:
    """Whether the address is public, or in a network that the config allows."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(int(ip) & 0xFFFFFFFF) if any(ip in net for net in _CARRYING_IPV4) else ip.sixtofour
        ip = inner or ip
    public = ip.is_global and not ip.is_multicast and (ip.version == 4 or ip in _PUBLIC_IPV6)
    return public or any(ip in network for network in allowed)


def site(host: str) -> str:
    return host.lower().strip("[].").removeprefix("www.")


def named_sites(text: str) -> set[str]:
    """The hosts in someone's own words. Quoted and forwarded text is another's."""
    if text.startswith("[Forwarded]"):
        return set()
    own = "\n".join(line for line in text.lower().splitlines() if not line.startswith(">"))
    hosts = {site(linked or bare) for linked, bare in _HOST.findall(own) if linked or not _FILE.search(bare)}
    return {host for host in hosts if len(host) <= _LONGEST_HOST}
