"""Keeps the proxies of all commands together from using up the daemon's open files."""

import resource
import socket

SHARE = 0.75
"""Once the daemon has this part of its limit of open files in use, no proxy opens another connection."""
SHORTAGE = "The daemon has too many files open, so the proxy took no more connections for a while."


def has_some_to_spare() -> bool:
    """The system gives out the lowest free number, so a high one shows how many are in use."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        with socket.socket() as newest:
            return limit == resource.RLIM_INFINITY or newest.fileno() < limit * SHARE
    except OSError:
        return False
