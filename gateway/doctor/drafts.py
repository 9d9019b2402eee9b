"""Says whether each agent's workspace has drafts, and if not, how to get them on this machine."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import assert_never

from ...channels.protocol import Finding
from ...config.agents import AgentSettings
from ...config.load import Config
from ...core.drafts.layer.programs import find_program
from ...core.drafts.layer.support import Obstacle, find_obstacle, obstacle_in
from ...core.sandbox.sandbox import Sandbox
from ...core.sandbox.view import real

_CHATS_NAMED = 3
_SWITCHES = {"user.max_user_namespaces": 15000, "kernel.unprivileged_userns_clone": 1}
"""The settings of the kernel that switch user namespaces off with a 0, each with a value that switches them on."""
_DOCKERS_OPTIONS = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))


@dataclass(frozen=True, slots=True)
class Machine:
    """What the advice depends on, beside the obstacle."""

    is_linux: bool = True
    bwrap: str | None = "/usr/bin/bwrap"
    unshare: str | None = "/usr/bin/unshare"
    in_container: bool = False
    apparmor_restricts: bool = False
    """Only a program with an AppArmor profile can use a user namespace, as in Ubuntu from 24.04."""
    switched_off: tuple[str, ...] = ()
    """Those of the `_SWITCHES` that are off."""

    @classmethod
    def this_one(cls, sandbox: Sandbox) -> "Machine":
        bwrap, unshare = shutil.which("bwrap", path=sandbox.trusted_path(Path.cwd())), find_program("unshare")
        return cls(
            is_linux=sys.platform.startswith("linux"),
            bwrap=bwrap and str(real(bwrap)),
            unshare=unshare and str(real(unshare)),
            in_container=any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))),
            apparmor_restricts=_kernel_setting("kernel.apparmor_restrict_unprivileged_userns") == "1",
            switched_off=tuple(name for name in _SWITCHES if _kernel_setting(name) == "0"),
        )


def check_drafts(config: Config) -> list[Finding]:
    """To have no drafts is no fault, since each step then asks. It blocks."""
    mode = config.settings.approvals.mode
    if mode not in ("draft", "auto"):
        return [Finding(True, f'There are none, because approvals.mode is "{mode}".')]
    sandbox = Sandbox(config, {})
    machine = Machine.this_one(sandbox)
    working: list[str] = []
    hindered: dict[tuple[str, str], list[str]] = {}
    for name, agent in ({"main": AgentSettings()} | config.settings.agents).items():
        instances = real(config.home / "instances" / name)
        workspace = real(agent.workspace) if agent.workspace else instances / "workspace"
        obstacle = find_obstacle(sandbox, workspace)
        if obstacle:
            found = [(name, workspace, obstacle)]
        else:
            working.append(name)
            found = [] if agent.workspace else _hindered_chats(name, instances)
        for who, folder, obstacle in found:
            fix = advice(obstacle, folder, machine, config.settings.sandbox.backend)
            hindered.setdefault((obstacle.phrase, fix), []).append(who)
    findings = [Finding(True, f"They work for: {', '.join(working)}.")] if working else []
    for (phrase, fix), names in hindered.items():
        findings.append(Finding(True, f"There are none for {', '.join(names)}: {phrase}.", fix))
    return findings


def advice(obstacle: Obstacle, workspace: Path, machine: Machine, backend: str = "auto") -> str:
    """A `Finding`'s fix. `backend` is the setting `sandbox.backend`."""
    match obstacle.cause:
        case "sandbox":
            return _get_bubblewrap(machine, backend)
        case "refused":
            return _allow_namespaces(machine, [machine.unshare])
        case "no_program":
            return _fix("Install util-linux. On Debian or Ubuntu:", "sudo apt install util-linux mount")
        case "old_kernel":
            return "Upgrade the kernel to 5.11 or later, as in Debian 12 or Ubuntu 22.04."
        case "home_disk" if machine.in_container:
            return "Keep Sayso's home in a volume on a local disk, as with `docker run -v sayso:/data`."
        case "home_disk":
            return "Move Sayso's home to a local disk with ext4, XFS or Btrfs, and name it in SAYSO_HOME."
        case "network_volume":
            return "Move the workspace to a local disk. A clone there can push to the volume."
        case "mount_inside":
            return "Mount it outside the workspace, and lend it to commands with sandbox.read_only or sandbox.writable."
        case "others_file":
            return _fix(
                "A draft can change only the files of Sayso's user and main group. Run Sayso as their owner. Or, if "
                "nobody else needs to own them, hand them over:",
                f"sudo chown -hR {os.geteuid()}:{os.getegid()} {shlex.quote(str(workspace))}",
            )
        case _:
            assert_never(obstacle.cause)


def _hindered_chats(agent: str, instances: Path) -> list[tuple[str, Path, Obstacle]]:
    """The first few workspaces of an agent's chats that have an obstacle of their own."""
    checked = ((workspace, obstacle_in(workspace)) for workspace in sorted(instances.glob("*/workspace")))
    found = ((f"one chat of {agent}", workspace, obstacle) for workspace, obstacle in checked if obstacle)
    return list(islice(found, _CHATS_NAMED))


def _get_bubblewrap(machine: Machine, backend: str) -> str:
    if not machine.is_linux:
        return "Only Linux has drafts. To get them on this machine, run Sayso in a Linux virtual machine."
    if backend not in ("auto", "bubblewrap"):
        return f'Remove sandbox.backend = "{backend}" from the config.'
    if machine.bwrap is None:
        return _fix("Install bubblewrap, and run this again. On Debian or Ubuntu:", "sudo apt install bubblewrap")
    return _allow_namespaces(machine, [machine.bwrap, machine.unshare])


def _allow_namespaces(machine: Machine, programs: list[str | None]) -> str:
    """`programs` have to make a user namespace. `nsenter` only joins one, which AppArmor doesn't restrict."""
    if machine.switched_off:
        settings = " ".join(f"{name}={_SWITCHES[name]}" for name in machine.switched_off)
        return _fix(
            f"User namespaces are switched off. Switch them on{' on the host' if machine.in_container else ''}:",
            f"printf '%s\\n' {settings} | sudo tee /etc/sysctl.d/99-sayso.conf",
            "sudo sysctl -p /etc/sysctl.d/99-sayso.conf",
        )
    if machine.in_container:
        return (
            f"A container forbids user namespaces by default. Run Sayso on the host, or add `{_DOCKERS_OPTIONS}` to "
            "`docker run`, which makes the container's own walls weaker. This has not been tried in Docker."
        )
    if machine.apparmor_restricts:
        profiles = [
            f"'profile sayso-{Path(program).name} {program} flags=(unconfined) {{ userns, }}'"
            for program in programs
            if program
        ]
        return _fix(
            "AppArmor restricts user namespaces. These commands exempt only what Sayso needs, though for all of the "
            "machine's users. Then restart Sayso. This has not been tried on Ubuntu itself.",
            f"printf '%s\\n' 'abi <abi/4.0>,' {' '.join(profiles)} | sudo tee /etc/apparmor.d/sayso",
            "sudo apparmor_parser -r /etc/apparmor.d/sayso",
        )
    return _fix(
        "Something forbids a user namespace or an overlay in it, such as SELinux, a container, or a service's "
        "RestrictNamespaces=. These show whether the first works, and what the kernel refused:",
        "unshare --user --map-root-user --mount true",
        "sudo dmesg | tail",
    )


def _fix(sentence: str, *commands: str) -> str:
    return "\n$ ".join([sentence, *commands])


def _kernel_setting(name: str) -> str:
    """Empty if this kernel has none of that name."""
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return ""
