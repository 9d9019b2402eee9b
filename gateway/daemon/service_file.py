"""The file that has systemd or launchd keep the daemon running, for one user."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .signals import DEADLINE

System = Literal["systemd", "launchd"]

_UNIT = """\
[Unit]
Description=Sayso
StartLimitIntervalSec=0

[Service]
ExecStart={command}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
Environment={environment}
Restart=on-failure
RestartSec=5
# 78 is a bad config, which a restart won't mend.
RestartPreventExitStatus=78
# Only the daemon gets SIGTERM, so that its running commands can finish.
KillMode=mixed
TimeoutStopSec={patience}
# A command that runs out of memory must not take the daemon with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True, slots=True)
class ServiceFile:
    """A unit or a plist as it should be, with the shell commands that the operator runs after each change to it."""

    path: Path
    text: str
    start: list[str]
    restart: list[str]
    """Starts the service from this file, although it may be running, or failing, from an earlier one."""
    stop: list[str]

    def is_stale(self) -> bool:
        """Whether the installed file runs the module that Sayso had before all its code moved inside `sayso`."""
        try:
            return re.search(rb"\bgateway\.cli\b", self.path.read_bytes()) is not None
        except OSError:
            return False


def service_file(system: System, home: Path, env: Mapping[str, str]) -> ServiceFile:
    """Each home has a service of its own. Of `env`, only `PATH` and `XDG_CONFIG_HOME` are read."""
    usual = home == (Path.home() / ".sayso").resolve()
    name = "sayso" if usual else f"sayso-{hashlib.sha256(bytes(home)).hexdigest()[:8]}"
    # -P keeps the working folder off the import path.
    command = [sys.executable, "-P", "-m", "sayso", "run"]
    variables = {"SAYSO_HOME": str(home), "PATH": env.get("PATH", os.defpath)}
    patience = int(DEADLINE) + 5
    if system == "launchd":
        path = Path.home() / "Library" / "LaunchAgents" / f"local.{name}.plist"
        job = {
            "Label": f"local.{name}",
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": patience,
        }
        start = f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}"
        stop = f"launchctl bootout gui/{os.getuid()}/local.{name}"
        return ServiceFile(path, plistlib.dumps(job).decode(), start=[start], restart=[stop, start], stop=[stop])
    path = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user" / f"{name}.service"
    text = _UNIT.format(
        command=" ".join(map(_quoted, command)),
        environment=" ".join(_quoted(f"{key}={value}") for key, value in variables.items()),
        patience=patience,
    )
    reread = "systemctl --user daemon-reload"
    linger = "loginctl enable-linger  # so that it runs while you are logged out"
    return ServiceFile(
        path,
        text,
        start=[reread, f"systemctl --user enable --now {name}", linger],
        restart=[reread, f"systemctl --user enable {name}", f"systemctl --user restart {name}", linger],
        stop=[f"systemctl --user stop {name}", reread],
    )


def _quoted(word: str) -> str:
    """As systemd.syntax(7) has it."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'
