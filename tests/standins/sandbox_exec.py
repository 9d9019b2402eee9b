"""A strict stand-in for macOS's `sandbox-exec`, as a script for Linux.

It parses the profile, refuses what SBPL doesn't have, and has bubblewrap enforce what the rules say about files and the
network. As on a Mac, the command shares the machine's processes. It can't show what a real Mac makes of the profile.
"""

import contextlib
import getopt
import os
import re
import select
import shlex
import socket
import subprocess
import sys
import threading
from pathlib import Path

OPERATIONS = {
    *("default", "signal", "pseudo-tty", "mach-lookup", "ipc-posix-sem", "sysctl-read", "system-fcntl"),
    *("process-exec", "process-fork", "process-info*", "system-socket"),
    *("file-read*", "file-read-data", "file-read-metadata", "file-clone", "file-link", "file-ioctl"),
    *("file-write*", "file-write-data", "file-write-unlink", "network-bind", "network-inbound", "network-outbound"),
}
TOKEN = re.compile(r'\s+|;[^\n]*|(#?"[^"\\]*"|[()]|[\w*-]+)')
LISTEN = """
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as outside, socket.create_server(("127.0.0.1", int(sys.argv[2]))) as inside:
    socket.send_fds(outside, [b"."], [inside.fileno()])
os.execv(sys.argv[3], sys.argv[3:])
"""


def install(folder, edit=""):
    """Make the program in `folder`. `edit` is a sed script for each argument, to make a Mac that ignores some rule."""
    folder.mkdir(exist_ok=True)
    run = shlex.join([sys.executable, "-I", "-S", __file__])
    edited = f'mapfile -d "" all < <(printf "%s\\0" "$@" | sed -zE {shlex.quote(edit)}); set -- "${{all[@]}}"\n'
    (folder / "sandbox-exec").write_text(f'#!/bin/bash\n{edited if edit else ""}exec {run} "$@"\n')
    (folder / "sandbox-exec").chmod(0o755)
    return folder


class Text(str):
    """A string of the profile, as against a symbol."""

    __slots__ = ()


def parse(text, parameters):
    stack, position = [[]], 0
    while position < len(text):
        match = TOKEN.match(text, position)
        if not match:
            raise ValueError(f"syntax error at {text[position:][:20]!r}")
        position, token = match.end(), match[1]
        if token == "(":
            stack.append([])
        elif token == ")":
            form = stack.pop()
            stack[-1].append(Text(parameters[form[1]]) if form[0] == "param" else form)
        elif token:
            stack[-1].append(Text(token.lstrip("#")[1:-1]) if token.endswith('"') else token)
    (forms,) = stack
    return forms


def check(condition):
    match condition:
        case ["subpath" | "literal", Text(path)] if path.startswith("/") and path == os.path.normpath(path):
            pass
        case ["regex" | "extension" | "global-name" | "sysctl-name" | "sysctl-name-prefix", Text()]:
            pass
        case ["target", "self" | "same-sandbox"] | ["socket-domain", "AF_UNIX" | "AF_SYSTEM"]:
            pass
        case ["socket-protocol" | "fcntl-command", *numbers] if numbers and all(map(str.isdecimal, numbers)):
            pass
        case ["remote" | "local", "ip" | "tcp" | "tcp4", Text(address)]:
            if not re.fullmatch(r"(\*|localhost):(\*|\d+)", address):
                raise ValueError("host must be * or localhost in network address")
        case ["remote" | "local", "unix-socket", *inner] | ["require-all", *inner]:
            for each in inner:
                check(each)
        case _:
            raise ValueError(f"invalid filter: {condition}")


class Profile:
    def __init__(self, arguments):
        options, self.command = getopt.getopt(arguments, "p:D:")
        parameters = dict(value.split("=", 1) for option, value in options if option == "-D")
        (self.text,) = (value for option, value in options if option == "-p")
        version, *forms = parse(self.text, parameters)
        if version != ["version", "1"]:
            raise ValueError("no version specified")
        self.rules = []
        for action, *rest in forms:
            operations = [part for part in rest if isinstance(part, str)]
            conditions = rest[len(operations) :]
            if action not in ("allow", "deny") or not operations or not OPERATIONS.issuperset(operations):
                raise ValueError(f"unbound variable in: {action} {operations}")
            for condition in conditions:
                check(condition)
            self.rules.append((action == "allow", operations, conditions))

    def allows(self, operation, path=""):
        """The last rule that matches decides: of the operation's own, else of its family's, else of the default's."""
        for name in (operation, operation.rpartition("-")[0] + "*", "default"):
            for allowed, operations, conditions in reversed(self.rules):
                if name in operations and (not conditions or any(matches(each, path) for each in conditions)):
                    return allowed
        return False

    def named(self, *kinds):
        return [each for _, _, conditions in self.rules for each in conditions if each[0] in kinds]

    def reaches(self):
        """The addresses to which a connection is allowed."""
        rules = (conditions for allowed, names, conditions in self.rules if allowed and "network-outbound" in names)
        return [each[2] for conditions in rules for each in conditions if each[0] == "remote" and "unix" not in each[1]]


def matches(condition, path):
    kind, named, *_ = condition
    return (kind == "literal" and named == str(path)) or (kind == "subpath" and Path(path).is_relative_to(named))


def mounts(profile):
    """A path with a link in it gets none, because a rule that names one never matches."""
    argv, sealed = [], ["/"]
    for path in sorted({Path(each[1]) for each in profile.named("subpath", "literal")} - {Path("/")}):
        if not path.exists() or path != path.resolve() or path.parts[1] == "dev":
            continue
        if profile.allows("file-read-data", path):
            argv += ["--bind" if profile.allows("file-write-data", path) else "--ro-bind", path, path]
        elif path.is_dir():
            argv += ["--tmpfs", path]
            sealed.append(path)
        else:
            argv += ["--ro-bind", os.devnull, path]
    for link in filter(Path.is_symlink, Path("/").iterdir()):
        argv += ["--symlink", link.readlink(), link]
    return [*argv, "--dev", "/dev", *(part for path in sealed for part in ("--remount-ro", path))]


def relay(outside, port, command):
    """Join the port inside the sandbox to the machine's own, until all that the command has sent is through."""

    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    listener = socket.socket(fileno=socket.recv_fds(outside, 1, 1)[1][0])
    sending = []
    while command.poll() is None or select.select([listener], [], [], 0)[0]:
        if select.select([listener], [], [], 0.01)[0]:
            client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=copy, args=(server, client), daemon=True).start()
            sending.append(threading.Thread(target=copy, args=(client, server), daemon=True))
            sending[-1].start()
    for thread in sending:
        thread.join()


def main():
    try:
        profile = Profile(sys.argv[1:])
    except (ValueError, LookupError, getopt.GetoptError) as error:
        print(f"sandbox-exec: {error}", file=sys.stderr)
        return 65
    if not (profile.allows("process-exec") and profile.allows("file-read-data", "/")):
        print("sandbox-exec: execvp() failed: Operation not permitted", file=sys.stderr)
        return 71
    argv = ["bwrap", "--cap-drop", "ALL", *mounts(profile), "--", *profile.command]
    own_network = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--"]
    if "*:*" in profile.reaches():
        return subprocess.call(argv)
    if not profile.reaches():
        return subprocess.call([*own_network, *argv])
    (port,) = (address.removeprefix("localhost:") for address in profile.reaches())
    outside, inside = socket.socketpair()
    listen = [sys.executable, "-I", "-S", "-c", LISTEN, str(inside.fileno()), port, "/usr/bin/env"]
    with inside:
        command = subprocess.Popen([*own_network, *listen, *argv], pass_fds=[inside.fileno()])
    relay(outside, int(port), command)
    return command.wait()


if __name__ == "__main__":
    sys.exit(main())
