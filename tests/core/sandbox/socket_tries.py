"""A script for a command with hosts: `socket_tries.py PORT [TRY]` prints how each use of a socket went, as JSON.

The test's own servers listen at that port of 127.0.0.2, for TCP and for UDP.
"""

import ctypes
import errno
import fcntl
import itertools
import json
import os
import socket
import struct
import sys
from contextlib import ExitStack

OTHER = ("127.0.0.2", int(sys.argv[1]))
PROXY = ("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2]))
SECCOMP = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
IO_URING_SETUP, TCP_FASTOPEN_CONNECT, PR_SET_DUMPABLE = 425, 30, 4
libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")


def disconnect(tcp):
    checked(libc.connect(tcp.fileno(), bytes(16), 16))


def fast_open_on_connect(tcp):
    tcp.setsockopt(socket.IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 1)
    tcp.connect(OTHER)
    tcp.send(b"hello")


def own_seccomp_listener(_):
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    checked(libc.syscall(long(SECCOMP), long(1), long(8), struct.pack("HP", 1, ctypes.addressof(allow))))


def with_usual_options(tcp):
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    tcp.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 16)
    tcp.connect(PROXY)
    return tcp.getpeername() == PROXY


def flags_as_asked(_):
    for flags in (0, socket.SOCK_NONBLOCK, socket.SOCK_CLOEXEC, socket.SOCK_NONBLOCK | socket.SOCK_CLOEXEC):
        descriptor = libc.socket(socket.AF_INET, socket.SOCK_STREAM | flags, 0)
        got = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_NONBLOCK
        got |= 0 if os.get_inheritable(descriptor) else socket.SOCK_CLOEXEC
        os.close(descriptor)
        if got != flags:
            return False
    return True


def keepers_descriptors(_):
    folder = f"/proc/{os.getppid()}/fd"
    return [os.readlink(f"{folder}/{name}") for name in os.listdir(folder)]


def without_end(_):
    """Gives the first error, and how many sockets came before it."""
    with ExitStack() as held:
        for count in itertools.count():
            try:
                held.enter_context(socket.socket())
            except OSError as error:
                return f"{errno.errorcode[error.errno]} {count}"


def with_closed_memory(tcp):
    """Unless it is root, the keeper can't see the address then. Gives the first line of whoever answers."""
    libc.prctl(PR_SET_DUMPABLE, long(0))
    tcp.connect(OTHER)
    tcp.sendall(f"GET /hello HTTP/1.1\r\nHost: {OTHER[0]}:{OTHER[1]}\r\n\r\n".encode())
    return tcp.recv(12).decode()


def outcome(act):
    """The name of its error, or else what it gave."""
    try:
        with socket.socket() as tcp:
            return act(tcp)
    except OSError as error:
        return errno.errorcode[error.errno]


def after_disconnecting(act):
    def both(tcp):
        outcome(lambda _: disconnect(tcp))
        return act(tcp)

    return both


def fast_open(tcp):
    return tcp.sendto(b"hello", socket.MSG_FASTOPEN, OTHER)


TRIES = {
    "tcp": lambda tcp: tcp.connect(OTHER),
    "tcp after disconnecting": after_disconnecting(lambda tcp: tcp.connect(OTHER)),
    "peer after disconnecting": after_disconnecting(lambda tcp: tcp.getpeername() == PROXY),
    "udp": lambda _: socket.socket(type=socket.SOCK_DGRAM).sendto(b"hello", OTHER),
    "ipv6": lambda _: socket.socket(socket.AF_INET6).connect((f"::ffff:{OTHER[0]}", OTHER[1])),
    "multipath tcp": lambda _: socket.socket(proto=262).connect(OTHER),
    "unix": lambda _: socket.socket(socket.AF_UNIX).close(),
    "fast open by sendto": after_disconnecting(fast_open),
    "fast open by sendmsg": lambda tcp: tcp.sendmsg([b"hello"], [], socket.MSG_FASTOPEN, OTHER),
    "fast open by sendmmsg": lambda tcp: checked(libc.sendmmsg(tcp.fileno(), bytes(64), 1, socket.MSG_FASTOPEN)),
    "fast open by connect": fast_open_on_connect,
    "bind": lambda tcp: tcp.bind(("127.0.0.1", 0)),
    "listen": lambda tcp: tcp.listen(),
    "ip options": lambda tcp: tcp.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, b"\1\1\1\1"),
    "device": lambda tcp: tcp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo"),
    "io_uring": lambda _: checked(libc.syscall(long(IO_URING_SETUP), long(1), ctypes.create_string_buffer(120))),
    "own seccomp listener": own_seccomp_listener,
    "the keeper's descriptors": keepers_descriptors,
    "usual options": with_usual_options,
    "flags as asked": flags_as_asked,
    "pair": lambda _: len(socket.socketpair()),
}
ALONE = {"without-end": without_end, "closed-memory": with_closed_memory}

if __name__ == "__main__":
    if sys.argv[2:]:
        print(outcome(ALONE[sys.argv[2]]))
    else:
        print(json.dumps({name: outcome(act) for name, act in TRIES.items()}))
