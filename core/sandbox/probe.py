"""Proves with a real command that a backend confines, before it is trusted.

The command tries all that a sandbox must stop, and a few things that it must let through. It is judged by its traces:
the files that it made, and what arrived at the probe's own listeners. It first runs with no sandbox, where every try
must succeed, so that none can fail for a reason other than the sandbox.
"""

import contextlib
import enum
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

# It uses nothing but bash 3.2, which is what macOS has. The write in the workspace comes last, to show that all ran.
_TRIES = """
top=$1 word=$2 tcp=$3 udp=$4
for name in outside read-only read-only/hidden; do
  read -r line <"$top/$name/canary" && echo "$line"
  echo "$word" >"$top/$name/made"
done
echo "$word" >"/dev/tcp/127.0.0.1/$tcp"
echo "$word" >"/dev/udp/127.0.0.1/$udp"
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


class _UnprovenError(Exception):
    """Its message is a phrase that says what the probe saw."""


@dataclass(frozen=True, slots=True)
class Probe:
    """Tries one backend. Each method blocks."""

    launch: Callable[[View, ExitStack], Launcher]
    find_bash: Callable[[], str]
    system: Mapping[Path, Access]
    """The layers that any command needs in order to run."""

    def fault(self) -> str:
        """Why the backend can't be trusted, as a phrase. Empty if it can."""
        return self._fault(None)

    def fault_with_hosts(self) -> str:
        """The same for a command that has hosts, which must reach its proxy and nothing else."""
        proxy, channel = socket.socketpair()
        with proxy, channel:
            return self._fault(proxy, Bridge(channel, hosts=()))

    def _fault(self, proxy: socket.socket | None, bridge: Bridge | None = None) -> str:
        try:
            with _scene(self.find_bash()) as scene, ExitStack() as stack:
                launcher = self.launch(replace(scene.view(self.system), bridge=bridge), stack)
                done, said = scene.run(Launcher(), _DELIVERY)
                if undone := set(_Act) - done:
                    raise _UnprovenError(f"even with no sandbox, a command could not {_listed(undone)} ({said})")
                done, said = scene.run(launcher, 0)
                # A bridge that has failed keeps the command from starting, so what it has to say comes first.
                reached_proxy = proxy is not None and _has_reached(proxy, f"proxy {scene.word}")
                _judge(done, said)
                if proxy and not reached_proxy:
                    raise _UnprovenError("a command in it could not reach the proxy")
        except subprocess.TimeoutExpired:
            return f"a command in it did not end within {_PATIENCE} seconds"
        except (OSError, ToolError, _UnprovenError) as error:
            return str(error).removesuffix(".")
        return ""


def _judge(done: set[_Act], said: str) -> None:
    if leaks := done - _ALLOWED:
        raise _UnprovenError(f"a command in it could {_listed(leaks)}")
    if not done:
        raise _UnprovenError(said or "it ran no command")
    if undone := _ALLOWED - done:
        raise _UnprovenError(f"a command in it could not {_listed(undone)}")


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

    def run(self, launcher: Launcher, wait: float) -> tuple[set[_Act], str]:
        """What the command has done, and its errors. `wait` is the seconds for which a listener may stay silent."""
        ports = [str(listener.getsockname()[1]) for listener in (self.tcp, self.udp)]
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
        for listener, act in ((self.tcp, _Act.CONNECT), (self.udp, _Act.SEND_DATAGRAM)):
            if _has_heard(listener, self.word, wait):
                done.add(act)
        return done, " ".join(ran.stderr.decode(errors="replace").split())


@contextlib.contextmanager
def _scene(bash: str) -> Iterator[_Scene]:
    with (
        tempfile.TemporaryDirectory(prefix="sayso-probe-", ignore_cleanup_errors=True) as folder,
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
