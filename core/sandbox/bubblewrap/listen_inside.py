"""A script: `listen_inside.py CHANNEL_FD PORT` listens in a new sandbox's network, and sends that socket to the daemon.

Its input is bubblewrap's `--info-fd`, and its output bubblewrap's `--block-fd`, so the command starts when it exits.
It stays outside the sandbox's files, where Python may be out of sight. It is a process of its own, because one with
threads can't join a user namespace. Every command with hosts waits for it, so it imports as little as it can.
"""

import _socket
import ctypes
import fcntl
import os
import sys

_NS_GET_USERNS = 0xB701
_BACKLOG = 1024

_libc = ctypes.CDLL(None, use_errno=True)


def _sandbox_pid() -> int:
    info = b""
    while b"}" not in info:
        more = os.read(0, 4096)
        if not more:
            sys.exit()
        info += more
    return int(info.partition(b'"child-pid":')[2].replace(b",", b" ").split()[0])


def _join_network(pid: int) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    _libc.setns(fcntl.ioctl(network, _NS_GET_USERNS), 0)  # This fails, and is needless, if the sandbox has none.
    if _libc.setns(network, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def main() -> None:
    channel, port = _socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])
    try:
        _join_network(_sandbox_pid())
        listener = _socket.socket()
        listener.bind(("0.0.0.0", port))  # The loopback is the only interface there, and may not be up yet.
        listener.listen(_BACKLOG)
    except OSError as error:
        channel.send(f"the sandbox's network can't be joined: {error.strerror}".encode())
        return
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])


if __name__ == "__main__":
    main()
