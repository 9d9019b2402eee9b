"""A seccomp program that says which sockets a command may have, since Landlock leaves UDP and Unix sockets open.

It looks only at a call's numbers and never at memory, which a command could change after the look.
"""

import errno
import os
import socket
import struct
from typing import NamedTuple


class _Machine(NamedTuple):
    """A kind of processor's audit architecture, and its numbers for system calls."""

    architecture: int
    socket: int
    socketpair: int
    connect: int
    bind: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    setsockopt: int
    seccomp: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 41, 53, 42, 49, 50, 44, 46, 307, 54, 317),
    "aarch64": _Machine(0xC00000B7, 198, 199, 203, 200, 201, 206, 211, 269, 208, 277),
}
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_SOCK_TYPE_MASK, _MSG_FASTOPEN, _SO_BINDTODEVICE, _SO_BINDTOIFINDEX, _NEW_LISTENER = 0xF, 0x20000000, 25, 62, 8

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_CALL, _ARCHITECTURE = 0, 4
_ARGUMENTS = (16, 24, 32, 40)
"""Where the lower half of each argument is. Those that matter here are `int`, so the kernel ignores the upper half."""

_Steps = list[tuple[int, int, int, int]]
"""Each has an operation, the steps to skip if its test holds and if it doesn't, and a value."""


def socket_filter(*, network: bool, proxy: bool = False) -> bytes:
    """With `network`, a command may open any socket but a Unix one, and otherwise none.

    With `proxy` instead, its TCP sockets come from the keeper, which must listen to this filter (`proxy_sockets.py`).
    """
    machine = _MACHINES.get(os.uname().machine)
    if not machine:
        raise OSError("it needs an x86-64 or ARM64 processor")
    family, kind = _ARGUMENTS[:2]
    # One of a pair of datagram sockets can still send to any address.
    pairs = [*_if_kind(kind, socket.SOCK_STREAM, _allow()), *_if_kind(kind, socket.SOCK_SEQPACKET, _allow())]
    if network:
        sockets = _if(_CALL, machine.socket, _if(family, socket.AF_UNIX, _refuse()))
    elif proxy:
        sockets = _only_to_proxy(machine)
    else:
        sockets = _if(_CALL, machine.socket, _refuse())
    native = [
        *_if(_CALL, _X32_CALLS, _refuse(), _IF_AT_LEAST),
        *_if(_CALL, _IO_URING_SETUP, _refuse()),  # A ring can open sockets too.
        *_if(_CALL, machine.socketpair, [*_if(family, socket.AF_UNIX, pairs), *_refuse()]),
        *sockets,
        *_allow(),
    ]
    steps = [*_if(_ARCHITECTURE, machine.architecture, native), *_refuse()]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _only_to_proxy(machine: _Machine) -> _Steps:
    """The keeper's sockets are connected to the proxy already. Nothing may then lead one anywhere else."""
    first, second, third, fourth = _ARGUMENTS
    tcp = [*_if(third, 0, _ask_keeper()), *_if(third, socket.IPPROTO_TCP, _ask_keeper())]
    no_server = _refuse(errno.ENETUNREACH)  # "Permission denied" would send the model looking for a file.
    no_fast_open = _refuse(errno.EOPNOTSUPP)  # It connects as it sends. A kernel that has it turned off says this.
    devices = [*_if(third, _SO_BINDTODEVICE, _refuse()), *_if(third, _SO_BINDTOIFINDEX, _refuse())]
    # A source route, or another device, could take a connection's packets off the loopback.
    options = [
        *_if(second, socket.IPPROTO_IP, [*_if(third, socket.IP_TOS, _allow()), *_refuse(errno.ENOPROTOOPT)]),
        *_if(second, socket.SOL_SOCKET, devices),
    ]
    return [
        *_if(
            _CALL, machine.socket, [*_if(first, socket.AF_INET, _if_kind(second, socket.SOCK_STREAM, tcp)), *_refuse()]
        ),
        *_if(_CALL, machine.connect, _ask_keeper()),
        *_if(_CALL, machine.bind, no_server),
        *_if(_CALL, machine.listen, no_server),
        *_if(_CALL, machine.sendto, _if(fourth, _MSG_FASTOPEN, no_fast_open, _IF_ANY_BIT)),
        *_if(_CALL, machine.sendmsg, _if(third, _MSG_FASTOPEN, no_fast_open, _IF_ANY_BIT)),
        *_if(_CALL, machine.sendmmsg, _if(fourth, _MSG_FASTOPEN, no_fast_open, _IF_ANY_BIT)),
        *_if(_CALL, machine.setsockopt, options),
        # Before Linux 6.12 a command can kill the keeper. A listener of its own could then let these calls through.
        *_if(_CALL, machine.seccomp, _if(second, _NEW_LISTENER, _refuse(), _IF_ANY_BIT)),
    ]


def _if(field: int, value: int, then: _Steps, test: int = _IF_EQUAL) -> _Steps:
    """Unless `then` returns, the steps that follow run in either case."""
    return [(_LOAD, 0, 0, field), (test, 0, len(then), value), *then]


def _if_kind(field: int, kind: int, then: _Steps) -> _Steps:
    """A socket's type comes with flags, which are left out."""
    return [(_LOAD, 0, 0, field), (_AND, 0, 0, _SOCK_TYPE_MASK), (_IF_EQUAL, 0, len(then), kind), *then]


def _allow() -> _Steps:
    return [(_RETURN, 0, 0, 0x7FFF0000)]


def _ask_keeper() -> _Steps:
    """The kernel doesn't run such a call. It fails if the keeper has gone."""
    return [(_RETURN, 0, 0, 0x7FC00000)]


def _refuse(error: int = errno.EACCES) -> _Steps:
    return [(_RETURN, 0, 0, 0x00050000 | error)]
