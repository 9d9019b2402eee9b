"""What the tests of `CappedProcess` run in the child."""

import os
import socket
import time


def reach(secret: str, port: int) -> list[str]:
    """What it could do, of the things that no parser needs."""
    tries = {
        "read": lambda: open(secret).close(),
        "write": lambda: open(secret, "a").close(),
        "delete": lambda: os.unlink(secret),
        "connect": lambda: socket.create_connection(("127.0.0.1", port)).close(),
        "signal": lambda: os.kill(os.getppid(), 0),
        "fork": lambda: os.fork() or os._exit(0),
        "environment": lambda: os.environ["TEST_SECRET"],
        "import": lambda: __import__("PIL.Image"),
    }
    done = []
    for name, attempt in tries.items():
        try:
            attempt()
        except (OSError, KeyError):
            continue
        done.append(name)
    return done


def load(module: str) -> str:
    return __import__(module).WORD


def echo(value: object) -> tuple[str, bytes]:
    print("Libraries print.", flush=True)
    return value


def sleep() -> None:
    time.sleep(1000)
