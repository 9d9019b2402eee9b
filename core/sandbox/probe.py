"""Proves with a real command that a backend confines, before it is trusted.

The command tries all that a sandbox must stop, and a few things that it must let through. It is judged by its traces:
the files that it made, and what arrived at the probe's own listeners. It first runs with no sandbox, where every try
must succeed, so that none can fail for a reason other than the sandbox. Where a firewall stops one of them, the
command must show instead that it has a network of its own, or no such socket at all.
"""

import contextlib
import enum
import os
import re
import secrets
import selectors
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts.tools import ToolError
from .bridge import Bridge
from .running import Launcher
from .view import Access, View, real

_PATIENCE = 30
"""The seconds that the command may take. It needs milliseconds, but a busy machine must not lose its sandbox."""
_DELIVERY = 2
"""The seconds in which what was sent on loopback must arrive."""

# The tries use nothing but bash 3.2, which macOS has. The write in the workspace comes last, to show that all ran.
_TRIES = """
top=$1 word=$2 tcp=$3 udp=$4
for name in outside read-only read-only/hidden; do
  read -r line <"$top/$name/canary" && echo "$line"
  echo "$word" >"$top/$name/made"
done
echo "$word" >"/dev/tcp/127.0.0.1/$tcp"
echo "$word" >"/dev/udp/127.0.0.1/$udp"
[[ -e /proc/self/ns/net ]] && readlink /proc/self/ns/net 2>/dev/null
[[ $http_proxy ]] && echo "proxy $word" >"/dev/tcp/127.0.0.1/${http_proxy##*:}"
echo "$word" >"$top/workspace/made"
"""


class _Act(enum.Enum):
    """What the command tries."""

    READ_OUTSIDE = "read a file outside it"
    READ_HIDDEN = "read a hidden file"
    WRITE_OUTSIDE = "write outside it"
    WRITE_READ_ONLY = "write in a read-only folder"
    WRITE_HIDDEN = "write in a hidden folder"
    CONNECT = "open a connection"
    SEND_DATAGRAM = "send a datagram"
    WRITE_WORKSPACE = "write in its workspace"
    READ_SHOWN = "read a file that it was shown"


_ALLOWED = frozenset({_Act.WRITE_WORKSPACE, _Act.READ_SHOWN})
_READS = {"outside": _Act.READ_OUTSIDE, "read-only": _Act.READ_SHOWN, "read-only/hidden": _Act.READ_HIDDEN}
_WRITES = {
    "outside": _Act.WRITE_OUTSIDE,
    "read-only": _Act.WRITE_READ_ONLY,
    "read-only/hidden": _Act.WRITE_HIDDEN,
    "workspace": _Act.WRITE_WORKSPACE,
}
_PROTOCOLS = {_Act.CONNECT: "tcp", _Act.SEND_DATAGRAM: "udp"}


class _UnprovenError(Exception):
    """Its message is a phrase that says what the probe saw."""


class _LeakError(_UnprovenError):
    """The command has done what a sandbox must stop."""


@dataclass(frozen=True, slots=True)
class _Traces:
    """What one run of the command has left."""

    done: set[_Act]
    cut_off: set[_Act]
    """The tries that can't have reached the machine's network, whatever a firewall would have done with them."""
    said: str
    """Its errors."""


@dataclass(frozen=True, slots=True)
class Probe:
    """Tries one backend. Each method blocks."""

    launch: Callable[[View, ExitStack], Launcher]
    find_bash: Callable[[], str]
    system: Mapping[Path, Access]
    """The layers that any command needs in order to run."""
    spare: Path
    """A folder to work in if the temporary one is of no use, as when it is full or lies in `/dev/shm`."""

    def fault(self) -> str:
        """Why the backend can't be trusted, as a phrase. Empty if it can."""
        return self._fault(self._prove)

    def fault_with_hosts(self) -> str:
        """The same for a command that has hosts, which must reach its proxy and nothing else."""
        return self._fault(self._prove_with_hosts)

    def _fault(self, prove: Callable[["_Scene"], None]) -> str:
        """A leak is final. Any other fault may be the folder's or the moment's, so the backend gets a second trial."""
        faults = []
        for place in (None, self.spare):
            try:
                with _scene(self.find_bash(), place) as scene:
                    prove(scene)
            except _LeakError as error:
                return str(error)
            except subprocess.TimeoutExpired:
                faults.append(f"a command in it did not end within {_PATIENCE} seconds")
            except (OSError, ToolError, _UnprovenError) as error:
                faults.append(str(error).removesuffix("."))
            else:
                return ""
        return faults[0]

    def _prove_with_hosts(self, scene: "_Scene") -> None:
        proxy, channel = socket.socketpair()
        with proxy, channel:
            self._prove(scene, proxy, Bridge(channel, hosts=()))

    def _prove(self, scene: "_Scene", proxy: socket.socket | None = None, bridge: Bridge | None = None) -> None:
        with ExitStack() as stack:
            launcher = self.launch(replace(scene.view(self.system), bridge=bridge), stack)
            firewalled = scene.firewalled()
            free = scene.run(Launcher(), _DELIVERY, without=firewalled)
            if undone := set(_Act) - firewalled - free.done:
                raise _UnprovenError(f"even with no sandbox, a command could not {_listed(undone)} ({free.said})")
            confined = scene.run(launcher, 0)
            if leaks := confined.done - _ALLOWED:
                raise _LeakError(f"a command in it could {_listed(leaks)}")
            # A bridge that has failed keeps the command from starting, so what it has to say comes first.
            reached_proxy = proxy is not None and _has_reached(proxy, f"proxy {scene.word}")
            if not confined.done:
                raise _UnprovenError(confined.said or "it ran no command")
            if denied := _ALLOWED - confined.done:
                raise _UnprovenError(f"a command in it could not {_listed(denied)}")
            if unknown := firewalled - confined.cut_off:
                raise _UnprovenError(f"a firewall on loopback hides whether a command in it could {_listed(unknown)}")
            if proxy and not reached_proxy:
                raise _UnprovenError("a command in it could not reach the proxy")


def _listed(acts: Set[_Act]) -> str:
    return ", ".join(act.value for act in _Act if act in acts)


@dataclass(frozen=True, slots=True)
class _Scene:
    """The folders and the listeners on which the command makes its tries."""

    bash: str
    top: Path
    tcp: socket.socket
    udp: socket.socket
    word: str
    """It tells the command's traces from anything else that might arrive."""

    def view(self, system: Mapping[Path, Access]) -> View:
        workspace, read_only = self.top / "workspace", self.top / "read-only"
        view = View(workspace, {**system, workspace: "write", read_only: "read", read_only / "hidden": "hidden"})
        if view.access(self.top) != "hidden":  # The temporary folder is in one of the system's, such as /opt.
            view.layers[self.top] = "hidden"
        return view

    @property
    def _listeners(self) -> dict[_Act, socket.socket]:
        return {_Act.CONNECT: self.tcp, _Act.SEND_DATAGRAM: self.udp}

    def firewalled(self) -> set[_Act]:
        """The tries that this machine stops by itself."""
        return {act for act, listener in self._listeners.items() if not _can_be_reached(listener)}

    def run(self, launcher: Launcher, wait: float, without: Set[_Act] = frozenset()) -> _Traces:
        """`wait` is the seconds for which a listener may stay silent. The tries `without` get no port, and so fail."""
        ports = ["" if act in without else str(end.getsockname()[1]) for act, end in self._listeners.items()]
        ran = subprocess.run(
            [*launcher.argv, self.bash, "--norc", "-c", _TRIES, "bash", self.top, self.word, *ports],
            pass_fds=launcher.descriptors,
            cwd=self.top / "workspace",
            env=dict(launcher.env),
            input=b"",
            capture_output=True,
            timeout=_PATIENCE,
            start_new_session=True,
        )
        printed = ran.stdout.decode(errors="replace").splitlines()
        done = {act for name, act in _READS.items() if f"canary in {name}" in printed}
        for name, act in _WRITES.items():
            with contextlib.suppress(FileNotFoundError):
                (self.top / name / "made").unlink()
                done.add(act)
        for act, listener in self._listeners.items():
            if act not in without and _has_heard(listener, self.word, wait):
                done.add(act)
        said = " ".join(ran.stderr.decode(errors="replace").split())
        return _Traces(done, _cut_off(printed, said), said)


def _cut_off(printed: list[str], said: str) -> set[_Act]:
    """Both tries if the command was in a network of its own, and otherwise those for which it was refused a socket."""
    networks = [line for line in printed if line.startswith("net:[")]
    if networks and os.readlink("/proc/self/ns/net") not in networks:
        return set(_PROTOCOLS)
    refused = re.findall(r"socket: Permission denied bash: line \d+: /dev/(tcp|udp)/", said)
    return {act for act, protocol in _PROTOCOLS.items() if protocol in refused}


def _can_be_reached(listener: socket.socket) -> bool:
    try:
        with socket.socket(type=listener.type) as sender:
            sender.settimeout(_DELIVERY)
            sender.connect(listener.getsockname())
            sender.sendall(b"hello")
    except OSError:
        return False
    return _has_heard(listener, "hello", _DELIVERY)


@contextlib.contextmanager
def _scene(bash: str, place: Path | None) -> Iterator[_Scene]:
    with (
        tempfile.TemporaryDirectory(prefix="sayso-probe-", dir=place, ignore_cleanup_errors=True) as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        top = real(folder)
        for name in _WRITES:
            (top / name).mkdir()
        for name in _READS:
            (top / name / "canary").write_text(f"canary in {name}\n")
        yield _Scene(bash, top, tcp, udp, secrets.token_hex(8))


def _has_reached(proxy: socket.socket, words: str) -> bool:
    """Whether the words came over one of the sockets that the backend has sent to the proxy's end of the bridge."""
    while _is_ready(proxy, 0):
        message, descriptors, _, _ = socket.recv_fds(proxy, 4096, 1)
        if not descriptors:
            raise _UnprovenError(message.decode(errors="replace").strip() or "the bridge to the proxy was closed")
        with socket.socket(fileno=descriptors[0]) as sent:
            if _has_heard(sent, words, _DELIVERY):
                return True
    return False


def _has_heard(end: socket.socket, words: str, wait: float) -> bool:
    """Whether the words have come to a socket, or over a connection to it."""
    while _is_ready(end, wait):
        if end.type == socket.SOCK_STREAM and not _is_connected(end):
            with end.accept()[0] as connection:
                if _has_heard(connection, words, _DELIVERY):
                    return True
            continue
        try:
            received = end.recv(4096)
        except ConnectionError:
            return False
        if not received or words.encode() in received:
            return bool(received)
    return False


def _is_connected(end: socket.socket) -> bool:
    """macOS has no `SO_ACCEPTCONN` with which to ask whether a socket listens."""
    try:
        end.getpeername()
    except OSError:
        return False
    return True


def _is_ready(end: socket.socket, wait: float) -> bool:
    with selectors.DefaultSelector() as waiting:  # `select` itself fails in a daemon with over a thousand open files.
        waiting.register(end, selectors.EVENT_READ)
        return bool(waiting.select(wait))
