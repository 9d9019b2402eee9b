"""Finds the strongest sandbox that works here, and works out what each call may reach."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from ...config.load import Config
from ..agents.spec import AgentSpec
from ..contracts.tools import Context, ToolError
from ..workspace.index.indexes import Indexes
from ..workspace.overflow import Overflow
from .bubblewrap import launching as bubblewrap
from .private import Private
from .probe import Probe
from .protection import protected
from .protection.referenced import referenced
from .protection.repositories import Repositories
from .resources.limits import CommandLimits
from .resources.watch import Watch
from .running import Launcher
from .seatbelt import launching as seatbelt
from .view import ROOTS_SECRETS, SYSTEM, Access, View, real

Kind = Literal["bubblewrap", "landlock", "seatbelt", "none"]

_NAMES: dict[Kind, str] = {
    "bubblewrap": "bubblewrap",
    "landlock": "Landlock, which is weaker",
    "seatbelt": "Seatbelt, which is weaker than bubblewrap",
    "none": "none, so commands ask",
}


@dataclass(frozen=True, slots=True)
class Backend:
    """The kind of sandbox that confines commands on this machine."""

    kind: Kind
    passed_over: tuple[str, ...] = ()
    """Why each stronger one is not in use."""

    def __str__(self) -> str:
        return _NAMES[self.kind] + (f" ({'; '.join(self.passed_over)})" if self.passed_over else "")


@dataclass
class Sandbox:
    """Says what each call may see and change, as a `View`, and how to start a command that is confined to that."""

    config: Config
    agents: Mapping[str, AgentSpec]
    readable: Iterable[Callable[[Context], Iterable[Path]]] = ()
    """Features add to this: more folders that a call's commands may read, even inside Sayso's home."""
    indexes: Indexes = field(default_factory=Indexes, init=False)
    _watch: Watch = field(default_factory=Watch, init=False)

    @cached_property
    def backend(self) -> Backend:
        """The strongest of the wanted backends that passes the probe. It blocks.

        `auto` leaves Seatbelt out, because that was never run on a Mac.
        """
        wanted, faults = self.config.settings.sandbox.backend, list[str]()
        if wanted == "none":
            return Backend("none")
        kinds: tuple[Kind, ...] = ("bubblewrap", "landlock") if wanted == "auto" else (wanted,)
        for kind in kinds:
            can_exist = kind == "seatbelt" or sys.platform.startswith("linux")
            fault = self.probe(kind).fault() if can_exist else "it needs Linux"
            if not fault:
                return Backend(kind, tuple(faults))
            faults.append(f"{kind}: {fault}")
        return Backend("none", tuple(faults))

    @cached_property
    def why_no_hosts(self) -> str:
        """Why a command can't be limited to hosts here, as a phrase. Empty if it can. It blocks."""
        kind = self.backend.kind
        if kind == "none":
            return "it has no sandbox"
        return self.probe(kind).fault_with_hosts()

    def probe(self, kind: Kind) -> Probe:
        """What tries this kind of sandbox on this machine."""
        return Probe(partial(self.launcher, kind=kind), lambda: self.bash, _present(SYSTEM, "read"), self.config.home)

    @cached_property
    def bash(self) -> str:
        found = shutil.which("bash", path=os.defpath) or shutil.which("bash", path=self.trusted_path(Path.cwd()))
        if not found:
            raise ToolError("bash is not installed.")
        return str(real(found))

    @cached_property
    def _bwrap(self) -> str:
        if not (found := shutil.which("bwrap", path=self.trusted_path(Path.cwd()))):
            raise OSError("bwrap is not installed")
        return found

    @cached_property
    def _sandbox_exec(self) -> str:
        found = seatbelt.find_program(self.trusted_path(Path.cwd()))
        if not found:
            raise OSError("it needs macOS's sandbox-exec")
        return found

    @property
    def path(self) -> str:
        """`PATH` without relative entries, which would let a file in the workspace pose as `ls`."""
        return ":".join(filter(os.path.isabs, self.config.env.get("PATH", os.defpath).split(":")))

    def trusted_path(self, workspace: Path) -> str:
        """`PATH` with the folders that commands can write to last, such as the workspace's own active venv."""
        shared = (agent.workspace for agent in self.agents.values() if agent.workspace)
        writable = set(map(real, (workspace, *shared, *self.config.settings.sandbox.writable)))

        def exposure(folder: str) -> int:
            return sum(Path(folder).is_relative_to(top) or real(folder).is_relative_to(top) for top in writable)

        return ":".join(sorted(self.path.split(":"), key=exposure))

    @property
    def user_home(self) -> Path:
        return real(self.config.env.get("HOME") or Path.home())

    @property
    def private(self) -> Private:
        return Private.of(self.config.home, self.agents.values(), self.user_home)

    @property
    def agent_dirs(self) -> list[Path]:
        return [real(agent.dir) for agent in self.agents.values() if agent.dir]

    def repositories(self, workspace: Path) -> list[Path]:
        """The `.git` of the workspace and of the folders directly in it. It blocks."""
        return [Path(git) for git in self.indexes.find(Repositories(workspace)) if os.path.exists(git)]

    def protected_paths(self, workspace: Path) -> list[Path]:
        """The paths that define the agents or their policy, whether or not they exist. It blocks."""
        folders, private = dict.fromkeys((workspace, *self.agent_dirs)), self.private
        brought_in = [path for folder in folders for path in referenced(folder, workspace, private)]
        return protected.protected_paths(workspace, self.agent_dirs, self.repositories(workspace), brought_in)

    def protection(self, workspace: Path) -> Callable[[Path], bool]:
        """Tells whether a real path in the workspace is protected. It blocks."""
        return protected.matcher(workspace, self.protected_paths(workspace))

    def files(self, context: Context) -> View:
        """What the file tools see of the real workspace."""
        return self.files_in(context.workspace)

    def files_in(self, workspace: Path) -> View:
        return self._masked(real(workspace), {}, "write")

    def commands(self, context: Context, *, write: bool, network: bool, lent_writable: bool = True) -> View:
        """What a sandboxed command sees. Without `lent_writable`, it can only read the paths of `sandbox.writable`."""
        settings = self.config.settings.sandbox
        access: Access = "write" if write else "read"
        workspace = real(context.workspace)
        # A path in the workspace is there already, and as a symlink it could lead anywhere.
        lent = [path for more in self.readable for path in more(context) if not path.is_relative_to(workspace)]
        layers = _present((*SYSTEM, *lent, *settings.read_only), "read")
        outside = [path for path in settings.writable if not real(path).is_relative_to(workspace)]
        layers |= _present(settings.writable, access) | ({} if lent_writable else _present(outside, "read"))
        shown = (*settings.read_only, *settings.writable, workspace)
        layers = self._masked(workspace, layers, access).layers
        return View(workspace, layers, network, self._in_home(shown), self._limits)

    def own_commands(self, workspace: Path, *, write: bool) -> View:
        """What a command of Sayso's own sees, such as its git."""
        layers = _present((*SYSTEM, *self.config.settings.sandbox.read_only), "read")
        return self._masked(workspace, layers, "write" if write else "read")

    def own_program(self, folder: Path, needed: Iterable[Path]) -> View:
        """What a program of Sayso's own sees that needs no workspace: the system, its folder and these paths."""
        return self._masked(folder, _present((*SYSTEM, *needed), "read"), "read")

    def overflow(self, context: Context) -> Overflow:
        return Overflow(context.workspace, self.config.home)

    def launcher(self, view: View, stack: ExitStack, kind: Kind | None = None) -> Launcher:
        """What confines a command to `view`. `stack` must stay open until the command has ended."""
        writable = [view.reach(path) for path, access in view.layers.items() if access == "write"]
        match kind or self.backend.kind:
            case "bubblewrap":
                launcher = bubblewrap.launcher(self._bwrap, view, self._limits, stack)
            case "landlock":
                from .landlock import launching as landlock

                launcher = landlock.launcher(view, stack)
            case "seatbelt":
                launcher = seatbelt.launcher(self._sandbox_exec, view, stack)
            case _:
                likely = (view.workspace, self.config.home, self.user_home, Path("/tmp"))
                return Launcher(writable=likely, watch=self._watch)
        return replace(launcher, writable=(*writable, *launcher.writable), limits=self._limits, watch=self._watch)

    @property
    def _limits(self) -> CommandLimits:
        settings = self.config.settings.sandbox
        return CommandLimits(settings.max_megabytes, settings.max_processes)

    def _in_home(self, shown: Iterable[Path]) -> dict[Path, Path]:
        """Programs look for `~/.gitconfig` or `~/.cache/pip` through `HOME`, not by their real paths."""
        homes = (self.user_home, Path(self.config.env.get("HOME") or self.user_home))
        links = {
            path.relative_to(home): real(path)
            for path in filter(os.path.exists, shown)
            for home in homes
            if home in path.parents and ".." not in path.parts
        }
        return {name: target for name, target in links.items() if links.keys().isdisjoint(name.parents)}

    def _masked(self, workspace: Path, layers: dict[Path, Access], access: Access) -> View:
        """A view of the workspace in which Sayso's own files, other agents' and the user's dotfiles are hidden."""
        home, user = real(self.config.home), self.user_home
        if workspace in (home, home / "instances"):
            raise ToolError("The workspace is Sayso's own home, which tools may not touch. Work in another folder.")
        view = View(workspace, layers | {workspace: access})
        masks = [home, real(home / "config.toml"), real(home / ".env"), real(home / "sayso.db")]
        others = [real(agent.workspace) for agent in self.agents.values() if agent.workspace]
        others += map(real, ROOTS_SECRETS if os.geteuid() == 0 else ())
        if view.access(user) != "hidden":
            others += map(real, user.glob(".*"))
        # A path that the config names outright is meant to be seen, unless it is Sayso's own.
        for path in sorted([*masks, *(other for other in others if other not in view.layers)]):
            if view.access(path) != "hidden" and os.path.exists(path):
                view.layers[path] = "hidden"
        return view


def _present(paths: Iterable[str | Path], access: Access) -> dict[Path, Access]:
    return {real(path): access for path in paths if os.path.exists(path)}
