"""Which addresses a fetch may reach."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

_CARRYING_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_PUBLIC_IPV6 = IPv6Network("2000::/3")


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
