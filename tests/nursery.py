"""A nursery is a process that has done Sayso's imports, and forks to run each `sayso` command that it is asked for.

Imports are most of what a start costs, and the tests start Sayso about a thousand times. Each command is still a
process of its own, with its own environment, folder, streams, signals and exit code. What it shares with the nursery
is what an interpreter fixes as it starts: the modules, the locale, the seed of `hash`, and what /proc shows as its
command line and environment. It also holds more memory than a real start would, and frees none as it exits.
"""

import asyncio
import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
INTERPRETER_ENV = {"LANG": "C.UTF-8", "PYTHONPATH": str(SOURCE)}
"""What a nursery's interpreter starts with. A command that needs other values can't be forked from it."""

_LIBRARIES = ("anyio._backends._asyncio", "httpcore", "jsonschema", "mcp")
"""Libraries that are imported only inside functions, and that many tests reach."""
_EXTRAS = ("asyncpg", "gguf", "numpy", "pytest", "temporalio")
"""Libraries that a nursery does without. Few commands reach them, and some start threads, which a fork loses."""


@contextlib.contextmanager
def nursery():
    """Runs a nursery, and gives the address for `fork`. It imports nothing until the first command arrives."""
    with tempfile.TemporaryDirectory(prefix="nursery") as folder, socket.socket(socket.AF_UNIX) as listener:
        address = f"{folder}/socket"
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        options = {"env": INTERPRETER_ENV, "stdin": subprocess.PIPE, "pass_fds": [listener.fileno()]}
        with subprocess.Popen(command, **options):  # Leaving closes its input, which ends it.
            listener.close()  # So that a nursery that has died refuses connections, and nobody waits for it.
            yield address


def can_fork(env, packages):
    """Whether this environment sets an interpreter up as a nursery's is, apart from these folders of packages."""
    read_at_start = {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "SSL_"))}
    return read_at_start == INTERPRETER_ENV | {"PYTHONPATH": os.pathsep.join([str(SOURCE), *packages])}


class Forked:
    """A command that a nursery runs, with the members of `asyncio.subprocess.Process` that tests use."""

    def __init__(self, pid, reader, writer):
        self.pid, self.returncode = pid, None
        self._ending = asyncio.create_task(self._await_exit_code(reader, writer))

    async def _await_exit_code(self, reader, writer):
        with contextlib.closing(writer):
            self.returncode = await _read_number(reader)

    async def wait(self):
        await asyncio.shield(self._ending)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def fork(address, arguments, *, env, cwd, streams, first=None):
    """Start `sayso` with these arguments. `streams` are three open files, and `first` is a script to run before it."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"\n"], [stream.fileno() for stream in streams])
    order = {"arguments": list(arguments), "env": env, "cwd": cwd, "first": first}
    connection.sendall(json.dumps(order, default=os.fspath).encode() + b"\n")
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    try:
        return Forked(await _read_number(reader), reader, writer)
    except BaseException:
        writer.close()
        raise


async def _read_number(reader):
    line = await reader.readline()
    assert line, "The nursery has ended. Its error is in pytest's own output."
    return int(line)


def _import_everything():
    import sayso

    sys.modules.update(dict.fromkeys(_EXTRAS))
    modules = [module.name for module in pkgutil.walk_packages(sayso.__path__, "sayso.")]
    modules.remove("sayso.__main__")
    for name in (*modules, *_LIBRARIES):
        with contextlib.suppress(ImportError):  # A command that needs this module imports it by itself.
            importlib.import_module(name)
    for name in _EXTRAS:
        del sys.modules[name]


def _fill_caches():
    """Build the schemas, which each command would otherwise do at their first use."""
    from pydantic import BaseModel

    from sayso.core.store.codec import Codec

    unbuilt = [BaseModel]
    while unbuilt:
        model = unbuilt.pop()
        unbuilt += model.__subclasses__()
        if model.__module__.startswith("sayso."):
            model.model_rebuild()
    for found in gc.get_objects():
        if type(found) is Codec:
            found._adapter  # noqa: B018


def _serve(listener):
    """Fork for each connection, and tell it the child's id and later its exit code.

    Returns the order and its streams in each child. In the nursery it returns None, once its input is closed.
    """
    children = {}
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready, _, _ = select.select([sys.stdin, listener, woken, *children], [], [])
        for connection in children.keys() & ready:  # Whoever asked for this child has gone.
            os.kill(children.pop(connection), signal.SIGKILL)
            connection.close()
        if sys.stdin in ready:
            for pid in children.values():
                os.kill(pid, signal.SIGKILL)
            return None
        if woken in ready:
            woken.recv(4096)
            _report_exits(children)
        if listener in ready:
            connection, _ = listener.accept()
            _, streams, _, _ = socket.recv_fds(connection, 1, 3)
            with connection.makefile("rb") as lines:
                order = json.loads(lines.readline())
            pid = os.fork()
            if pid == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (listener, woken, wake, connection, *children):
                    inherited.close()
                return order, streams
            for stream in streams:
                os.close(stream)
            children[connection] = pid
            _tell(connection, pid)


def _report_exits(children):
    connections = {pid: connection for connection, pid in children.items()}
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if pid in connections:
                with connections[pid] as connection:
                    del children[connection]
                    _tell(connection, os.waitstatus_to_exitcode(status))


def _tell(connection, number):
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"%d\n" % number)


def _become(order, streams):
    """Turn this child into `python -m sayso`."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember what the nursery's streams were, such as a terminal or a file that can seek.
    sys.stdin = sys.__stdin__ = _reopened(sys.stdin, "r")
    sys.stdout = sys.__stdout__ = _reopened(sys.stdout, "w")
    sys.stderr = sys.__stderr__ = _reopened(sys.stderr, "w", buffering=1)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    time.tzset()
    tempfile.tempdir = None
    sys.path[:1] = [os.getcwd(), *os.environ["PYTHONPATH"].split(os.pathsep)]
    sys.argv[1:] = order["arguments"]
    if order["first"]:
        exec(compile(Path(order["first"]).read_text(), order["first"], "exec"), {})
    runpy.run_module("sayso", run_name="__main__", alter_sys=True)


def _reopened(stream, mode, buffering=-1):
    return open(stream.fileno(), mode, buffering, stream.encoding, stream.errors, newline="\n", closefd=False)


def _leave(exit_codes):
    """End an ordinary exit, once threads are joined, without freeing each object that the nursery made."""
    if exit_codes and isinstance(exit_codes[0], int):
        with contextlib.suppress(OSError, ValueError):  # The interpreter then meets the same error, and reports it.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(exit_codes[0])


def _main():
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for pytest, which then closes this process's input.
    listener = socket.socket(fileno=int(sys.argv[1]))
    ready, _, _ = select.select([sys.stdin, listener], [], [])
    if sys.stdin in ready:
        return
    exit_codes = []
    atexit.register(_leave, exit_codes)  # Before the libraries register theirs, so that it runs after them.
    gc.disable()
    _import_everything()
    _fill_caches()
    gc.collect()
    gc.enable()
    child = _serve(listener)
    if child:
        try:
            _become(*child)
        except SystemExit as ending:
            exit_codes.append(ending.code)
            raise


if __name__ == "__main__":
    _main()
