"""A seccomp program that says which sockets a command may have.

Landlock leaves UDP and Unix sockets open, and a look at the host could connect to a socket among the logs. The program
reads only a call's numbers and never memory, which a command could change afterwards.
"""

import errno
import socket

from . import seccomp
from .seccomp import ANY_BIT, ARCHITECTURE, ARGUMENTS, AT_LEAST, CALL, Steps, allow, ask_listener, refuse, when

_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_SOCK_TYPE_MASK, _MSG_FASTOPEN, _SO_BINDTODEVICE, _SO_BINDTOIFINDEX, _NEW_LISTENER = 0xF, 0x20000000, 25, 62, 8


def socket_filter(*, network: bool, proxy: bool = False) -> bytes:
    """With `network`, a command may open any socket but a Unix one, and otherwise none.

    With `proxy` instead, its TCP sockets come from the keeper, which must listen to this filter
    (`landlock/proxy_sockets.py`).
    """
    machine = seccomp.this_machine()
    if not machine:
        raise OSError("it needs an x86-64 or ARM64 processor")
    family, kind = ARGUMENTS[:2]
    # One of a pair of datagram sockets can still send to any address.
    pairs = [*_when_kind(kind, socket.SOCK_STREAM, allow()), *_when_kind(kind, socket.SOCK_SEQPACKET, allow())]
    if network:
        sockets = when(CALL, machine.socket, when(family, socket.AF_UNIX, refuse()))
    elif proxy:
        sockets = _only_to_proxy(machine)
    else:
        sockets = when(CALL, machine.socket, refuse())
    native = [
        *when(CALL, _X32_CALLS, refuse(), AT_LEAST),
        *when(CALL, _IO_URING_SETUP, refuse()),  # A ring can open sockets too.
        *when(CALL, machine.socketpair, [*when(family, socket.AF_UNIX, pairs), *refuse()]),
        *sockets,
        *allow(),
    ]
    steps = [*when(ARCHITECTURE, machine.architecture, native), *refuse()]
    return seccomp.packed(steps)


def _only_to_proxy(machine: seccomp.Machine) -> Steps:
    """The keeper's sockets are connected to the proxy already. Nothing may then lead one anywhere else."""
    first, second, third, fourth = ARGUMENTS
    tcp = [*when(third, 0, ask_listener()), *when(third, socket.IPPROTO_TCP, ask_listener())]
    no_server = refuse(errno.ENETUNREACH)  # "Permission denied" would send the model looking for a file.
    no_fast_open = refuse(errno.EOPNOTSUPP)  # It connects as it sends. A kernel that has it turned off says this.
    devices = [*when(third, _SO_BINDTODEVICE, refuse()), *when(third, _SO_BINDTOIFINDEX, refuse())]
    # A source route, or another device, could take a connection's packets off the loopback.
    options = [
        *when(second, socket.IPPROTO_IP, [*when(third, socket.IP_TOS, allow()), *refuse(errno.ENOPROTOOPT)]),
        *when(second, socket.SOL_SOCKET, devices),
    ]
    return [
        *when(
            CALL, machine.socket, [*when(first, socket.AF_INET, _when_kind(second, socket.SOCK_STREAM, tcp)), *refuse()]
        ),
        *when(CALL, machine.connect, ask_listener()),
        *when(CALL, machine.bind, no_server),
        *when(CALL, machine.listen, no_server),
        *when(CALL, machine.sendto, when(fourth, _MSG_FASTOPEN, no_fast_open, ANY_BIT)),
        *when(CALL, machine.sendmsg, when(third, _MSG_FASTOPEN, no_fast_open, ANY_BIT)),
        *when(CALL, machine.sendmmsg, when(fourth, _MSG_FASTOPEN, no_fast_open, ANY_BIT)),
        *when(CALL, machine.setsockopt, options),
        # Before Linux 6.12 a command can kill the keeper. A listener of its own could then let these calls through.
        *when(CALL, machine.seccomp, when(second, _NEW_LISTENER, refuse(), ANY_BIT)),
    ]


def _when_kind(field: int, kind: int, then: Steps) -> Steps:
    """A socket's type comes with flags, which are left out."""
    return seccomp.when_masked(field, _SOCK_TYPE_MASK, kind, then)
