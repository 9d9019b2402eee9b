"""Turns a bubblewrap sandbox into a look at the host."""

import contextlib
import os
import shutil
import tarfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from ...contracts.tools import ToolError
from ..running import Launcher
from ..sandbox import Sandbox
from ..view import View, real
from . import proc, procps, relay
from .files import hosts_part, peoples_homes, roots_groups, with_logs
from .journalctl import journalctl
from .mounts import Mounts
from .programs import SYSTEM_PATH
from .threads import read_host

_BIN = "/proc/.bin"
"""The stand-ins, which come first in the command's `PATH`."""
_ENTER = f"""
PATH={SYSTEM_PATH} tar -xmo -C /proc -f "$1" || exit
PATH={SYSTEM_PATH} chmod a-w /proc/net /proc/sys /proc/[0-9]* || exit
shift
PATH={_BIN}:$PATH exec "$@"
"""


@dataclass(frozen=True, slots=True)
class _Packed:
    """The host as it was at one moment."""

    archive: int
    """The descriptor of the archive of `/proc`."""
    linked: Sequence[int]
    """The descriptors to which that has links."""
    closing: ExitStack


@dataclass(frozen=True)
class HostLook:
    """Gives a sandboxed command its look at the host."""

    sandbox: Sandbox

    @property
    def obstacle(self) -> str:
        """Why this machine can't give one, as a phrase. Empty if it can. It blocks."""
        if self.sandbox.backend.kind != "bubblewrap":
            return "only bubblewrap can hide the rest of the host from it"
        if os.uname().machine not in ("x86_64", "aarch64"):
            return "sockets can be refused only on x86-64 and ARM64"
        return "" if shutil.which("tar", path=SYSTEM_PATH) else "tar is not installed"

    def check_machine(self) -> None:
        """Raise `ToolError` if this machine can't give one. It blocks."""
        if self.obstacle:
            raise ToolError(f"This machine has no host_view: {self.obstacle}. host=true asks to run it on the host.")

    async def view(self, sandboxed: View) -> View:
        """What the command sees: all that it would anyway, and the logs."""
        logs = self.sandbox.config.settings.sandbox.logs
        view = await read_host("The host's logs and homes", lambda: with_logs(sandboxed, logs, self._private()))
        return replace(view, shows_host=True)

    @contextlib.asynccontextmanager
    async def launcher(self, confining: Launcher, view: View, mask: Callable[[str], str]) -> AsyncIterator[Launcher]:
        """The launcher for that view, with the host as it is now. The block must last as long as the command."""
        mounts = Mounts(hosts_part(view), await read_host("The host's homes", self._private))
        programs = {"df": mounts.df, "findmnt": mounts.findmnt, "mount": mounts.mount, "journalctl": journalctl}
        async with relay.relaying(programs, mask) as relayed, _packed(list(programs), relayed, mask) as host:
            enter = [self.sandbox.bash, "--norc", "-c", _ENTER, "host-view", f"/proc/self/fd/{host.archive}"]
            yield replace(
                confining,
                argv=[*_as_reader_of_logs(), *confining.argv, *enter],
                descriptors=[*confining.descriptors, *relayed.values(), host.archive, *host.linked],
                env={**confining.env, "PROC_ROOT": "/proc"},  # With this, `ss` reads the tables and asks no socket.
            )

    def _private(self) -> list[Path]:
        """People's homes, Sayso's home and the agents' folders. A part of Sayso's home may be a link to elsewhere."""
        home, agents = self.sandbox.config.home, self.sandbox.agents.values()
        of_agents = (folder for agent in agents for folder in (agent.dir, agent.workspace, agent.instances) if folder)
        return [*peoples_homes(), self.sandbox.user_home, *map(real, (home, *home.iterdir(), *of_agents))]


@contextlib.asynccontextmanager
async def _packed(
    programs: Sequence[str], relayed: Mapping[str, int], mask: Callable[[str], str]
) -> AsyncIterator[_Packed]:
    # A process that is stuck in the kernel can hold up whoever reads its arguments.
    packed = await read_host(
        "The host's processes", lambda: _pack(programs, relayed, mask), discard=lambda late: late.closing.close()
    )
    with packed.closing:
        yield packed


def _pack(programs: Sequence[str], relayed: Mapping[str, int], mask: Callable[[str], str]) -> _Packed:
    """Make the archive of `/proc`, which also brings the stand-ins. It blocks."""
    scripts = dict.fromkeys(programs, relay.STAND_IN) | procps.stand_ins()
    with ExitStack() as stack:
        file = stack.enter_context(open(os.memfd_create("host-view"), "wb"))
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar:
            archive = proc.Archive(tar)
            linked = proc.add_host(archive, mask, stack)
            for name, descriptor in relayed.items():
                archive.link(os.path.relpath(f"{relay.FOLDER}/{name}", "/proc"), f"{proc.HELD}/{descriptor}")
            for name, script in scripts.items():
                archive.add(os.path.relpath(f"{_BIN}/{name}", "/proc"), script, 0o555)
        file.flush()
        return _Packed(file.fileno(), linked, stack.pop_all())


def _as_reader_of_logs() -> list[str]:
    """What gives the look of a daemon that is root its groups."""
    setpriv = shutil.which("setpriv", path=SYSTEM_PATH)
    if os.geteuid() != 0 or not setpriv:
        return []
    return [setpriv, f"--groups={','.join(map(str, roots_groups()))}", "--"]
