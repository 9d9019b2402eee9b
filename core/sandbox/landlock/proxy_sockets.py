"""Gives a command under Landlock sockets that are connected to its proxy already.

Landlock's own rule names a port and not an address. So the kernel runs neither the command's `socket` nor its `connect`
(`socket_filter.py`), and asks the keeper, which answers here. The keeper never lets such a call go on, and never
connects to an address that the command gave, so nothing that the command says or changes can lead elsewhere.

`enter.py` loads this file, only for a command with hosts. It too imports as little as it can.
"""

import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import select
import struct

_MACHINES = {"x86_64": (317, 41), "aarch64": (277, 198)}
"""The numbers of `seccomp` and `socket`."""
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _ADD_AND_RETURN = 0xC0502100, 0xC0182101, 0x40182103, 2
_REQUEST = struct.Struct("QI4xi12x6Q")
"""A request's id, the thread that made it, the call's number and its arguments."""

_PATIENCE = 2
"""The seconds that a new socket waits for its other end, or for room at the proxy."""
_BUSY = "another program already answers for Sayso's system calls, as in LXD or WSL with mirrored networking"

_libc, _long = ctypes.CDLL(None, use_errno=True), ctypes.c_long


class ProxySockets:
    """Made before the keeper forks. The command's process then calls `install`, and the keeper `start`."""

    def __init__(self, channel: int, listener: int) -> None:
        """`channel` is the bridge's. `listener` is on the loopback, at the port that the command has for its proxy."""
        for descriptor in (channel, listener):
            os.set_inheritable(descriptor, False)
        self._channel, self._listener = _socket.socket(fileno=channel), _socket.socket(fileno=listener)
        self._channel.setblocking(False)
        self._proxy_is_full = False
        self._address: tuple[str, int] = self._listener.getsockname()
        self._keepers_end, self._commands_end = _socket.socketpair()
        self._seccomp_call, self._socket_call = _MACHINES[os.uname().machine]

    def install(self, program: bytes) -> None:
        """Put this process under the filter, and send the keeper the descriptor on which the kernel will ask it."""
        # With the second flag, a signal doesn't interrupt a call that the keeper has begun to answer.
        flags = _NEW_LISTENER | _WAIT_KILLABLE_RECV
        requests = _libc.syscall(_long(self._seccomp_call), _long(_SET_MODE_FILTER), _long(flags), program)
        if requests < 0:
            error = ctypes.get_errno()
            reason = _BUSY if error == errno.EBUSY else f"seccomp can't pass calls to Sayso: {os.strerror(error)}"
            self._channel.send(reason.encode())
            raise OSError(error, reason)
        _send_descriptor(self._commands_end, requests)
        os.close(requests)

    def start(self) -> None:
        """Answer in a thread, so that no wait for the proxy keeps the keeper from ending the command."""
        self._commands_end.close()
        try:
            _thread.start_new_thread(self._serve, ())
        except RuntimeError:  # The user has too many threads. The command's calls fail, and the keeper goes on.
            self._keepers_end.close()

    def _serve(self) -> None:
        _, attached, _, _ = self._keepers_end.recvmsg(1, _socket.CMSG_SPACE(4))
        if not attached:
            return
        (requests,) = struct.unpack("i", attached[0][2])
        waiting = select.poll()
        waiting.register(requests, select.POLLIN)
        waiting.register(self._listener, select.POLLIN)
        try:
            while True:
                for descriptor, events in waiting.poll():
                    if not events & select.POLLIN:
                        return  # The command's last process has gone.
                    if descriptor == requests:
                        self._answer(requests)
                        break  # That may have emptied the listener.
                    self._accept().close()  # Some other program has found the port.
        finally:
            os.close(requests)  # The command's calls now fail, where they would wait for ever.

    def _answer(self, requests: int) -> None:
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(requests, _RECEIVE, request)
        except (FileNotFoundError, InterruptedError):  # The caller was interrupted or killed meanwhile.
            return
        key, thread, call, *arguments = _REQUEST.unpack(request)
        if call == self._socket_call:
            try:
                return self._give_socket(requests, key, flags=arguments[1])
            except OSError as failure:
                error = failure.errno or errno.EIO
        else:
            error = errno.ENETUNREACH if self._dials_elsewhere(thread, pointer=arguments[1]) else 0
        try:
            fcntl.ioctl(requests, _SEND, bytearray(struct.pack("QqiI", key, 0, -error, 0)))
        except FileNotFoundError:
            return

    def _give_socket(self, requests: int, key: int, flags: int) -> None:
        """Make a connection, and give one end to the proxy and the other to the command, as its call's result."""
        client = _socket.socket()
        try:
            client.connect(self._address)
            self._send_other_end(client)
            client.setblocking(not flags & _socket.SOCK_NONBLOCK)
            closing = os.O_CLOEXEC if flags & _socket.SOCK_CLOEXEC else 0
            addition = struct.pack("QIIII", key, _ADD_AND_RETURN, client.fileno(), 0, closing)
            fcntl.ioctl(requests, _ADD_DESCRIPTOR, bytearray(addition))
        finally:
            client.close()

    def _send_other_end(self, client: _socket.socket) -> None:
        """Other programs can connect to the listener too, and none of them may get to the proxy."""
        while True:
            server = self._accept()
            try:
                if _peer(server) == client.getsockname():
                    return self._send_to_proxy(server)
            finally:
                server.close()

    def _send_to_proxy(self, server: _socket.socket) -> None:
        """Sockets queue in the channel while the proxy has all that it takes. When that is full too, they fail.

        The first of them waits, in case the proxy is merely behind. A program that waited for each could never finish
        with those that it has.
        """
        sent = _send_descriptor(self._channel, server.fileno())
        if not sent and not self._proxy_is_full:
            _wait(self._channel, select.POLLOUT)
            sent = _send_descriptor(self._channel, server.fileno())
        self._proxy_is_full = not sent
        if not sent:
            raise _error(errno.EMFILE)

    def _accept(self) -> _socket.socket:
        """`_socket` has no public `accept`, and `socket` takes several milliseconds to import."""
        if not _wait(self._listener, select.POLLIN):
            raise _error(errno.ETIMEDOUT)
        descriptor = _libc.accept(self._listener.fileno(), None, None)
        if descriptor < 0:
            raise _error(ctypes.get_errno())
        return _socket.socket(fileno=descriptor)

    def _dials_elsewhere(self, thread: int, pointer: int) -> bool:
        """Whether a `connect` names anything but the proxy. Such a program should fail, and not talk to the proxy.

        The boundary doesn't rest on this. Where the kernel keeps the command's memory closed, every call succeeds.
        """
        try:
            with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
                named = os.pread(memory.fileno(), 8, pointer)
        except (OSError, OverflowError):
            return False
        host, port = self._address
        return named != struct.pack("H", _socket.AF_INET) + port.to_bytes(2, "big") + _socket.inet_aton(host)


def _peer(server: _socket.socket) -> object:
    """None if the connection has been reset. A new one may have its port by now."""
    try:
        return server.getpeername()
    except OSError:
        return None


def _send_descriptor(channel: _socket.socket, descriptor: int) -> bool:
    """False if the channel is full."""
    try:
        channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", descriptor))])
    except BlockingIOError:
        return False
    return True


def _wait(end: _socket.socket, event: int) -> bool:
    """Whether the event came in time."""
    waiting = select.poll()
    waiting.register(end, event)
    return bool(waiting.poll(_PATIENCE * 1000))


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
