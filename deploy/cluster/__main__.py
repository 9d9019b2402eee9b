"""`make cluster`: PostgreSQL, Temporal, two gateways and two workers on this machine, until Ctrl-C."""

import argparse
import asyncio
import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from deploy.cluster import servers
from sayso.config.edit import set_keys, set_secrets
from sayso.config.load import find_home

NAMES = ("worker1", "worker2", "gateway1", "gateway2")
AGAIN = 15
"""Seconds before a process that ended is started again: long enough to watch another take its place."""


def prepare(home, postgres, temporal):
    """The first time, the cluster's home gets the model and the tokens of the usual one."""
    home.mkdir(0o700, exist_ok=True)
    for name in ("config.toml", ".env"):
        if not (home / name).exists() and (find_home() / name).exists():
            shutil.copy(find_home() / name, home / name)
    set_keys(home, {"store.url": postgres.url(), "runtime.temporal": temporal.address})
    set_secrets(home, {"PGPASSWORD": postgres.password})


async def keep_running(name, home, up):
    command = [sys.executable, "-m", "sayso", "run", "--role", name[:-1]]
    env = {key: value for key, value in os.environ.items() if key != "PGPASSWORD"} | {"SAYSO_HOME": str(home)}
    pipes = {
        "stdin": asyncio.subprocess.DEVNULL,
        "stdout": asyncio.subprocess.PIPE,
        "stderr": asyncio.subprocess.STDOUT,
    }
    while True:
        process = await asyncio.create_subprocess_exec(*command, env=env, start_new_session=True, limit=2**24, **pipes)
        print(f"{name:8} | process {process.pid}", flush=True)
        try:
            async for line in process.stdout:
                print(f"{name:8} | {line.decode(errors='replace').rstrip()}", flush=True)
                if b"Sayso is running" in line:
                    up.set()
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()
        if not up.is_set():
            raise RuntimeError(f"{name} didn't start.")
        print(f"{name:8} | ended, and starts again in {AGAIN} s", flush=True)
        await asyncio.sleep(AGAIN)


async def run(folder):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    postgres, temporal = servers.Postgres(folder / "postgres"), servers.Temporal(folder / "temporal")
    try:
        prepare(home := folder / "home", await postgres.start(), await temporal.start())
        async with asyncio.TaskGroup() as group:
            for name in NAMES:  # One by one, so that a model is downloaded only once.
                group.create_task(keep_running(name, home, up := asyncio.Event()))
                await up.wait()
            print(
                f"The cluster is up. Try: SAYSO_HOME={home} {Path(sys.executable).with_name('sayso')} chat", flush=True
            )
    finally:
        temporal.stop()
        postgres.stop()


def main():
    parser = argparse.ArgumentParser(prog="make cluster", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cluster"), help="where all its state is kept")
    folder = parser.parse_args().folder.resolve()
    if not servers.find_postgres():
        sys.exit("PostgreSQL's server is not installed: apt install postgresql, or brew install postgresql.")
    if not servers.find_temporal():
        sys.exit("The `temporal` command is not on the PATH: brew install temporal, or conda-forge's temporalio-cli.")
    folder.mkdir(0o755, parents=True, exist_ok=True)
    if os.geteuid() == 0 and not all(path.stat().st_mode & 0o001 for path in (folder, *folder.parents)):
        sys.exit(f"PostgreSQL won't run as root, and others can't enter {folder}. Try ARGS='--folder /srv/sayso'.")
    try:
        asyncio.run(run(folder))
    except* (KeyboardInterrupt, asyncio.CancelledError):
        pass
    except* RuntimeError as failed:
        sys.exit(str(failed.exceptions[0]))


main()
