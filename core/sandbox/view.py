"""Which paths can be read or changed: one answer for the file tools and for every backend."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..contracts.tools import ToolError
from .limits import CommandLimits

MAX_PATH = 4096
"""The most characters in a path. Linux takes no longer one."""

Access = Literal["read", "write", "hidden"]

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"),
    *("/nix/store", "/run/current-system/sw", "/home/linuxbrew/.linuxbrew", "/sys/devices/system/cpu"),
    "/etc/resolv.conf",  # Often a link into /run, which is otherwise out of sight.
)
"""The system's own folders, which every sandboxed command may read."""
ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
"""The system's secrets, which are hidden from commands.

File modes keep other users out of these, but not a daemon that runs as root.
"""


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


@dataclass(frozen=True, slots=True)
class View:
    """The file system as one call sees it: for each path, whether it can be read, can be written or is hidden."""

    workspace: Path
    layers: dict[Path, Access]
    """Real paths. The deepest one above a path decides, and a path under none is hidden."""
    network: bool = False
    home: Mapping[Path, Path] = field(default_factory=dict)
    """The links in a command's otherwise empty `HOME`, by relative name."""
    limits: CommandLimits | None = None
    """What a command may use. The file tools have none."""

    def access(self, path: Path) -> Access:
        return next((self.layers[above] for above in (path, *path.parents) if above in self.layers), "hidden")

    @property
    def hidden(self) -> frozenset[Path]:
        return frozenset(path for path, access in self.layers.items() if access == "hidden")

    def resolve(self, path: str) -> Path:
        """The real path, with symlinks followed, if a file tool may touch it."""
        if len(path) > MAX_PATH:
            raise ToolError(f"The path is over the limit of {MAX_PATH:,} characters.")
        if "\0" in path:
            raise ToolError("A path can't hold a NUL character.")
        target = real(self.workspace / path)
        if path.startswith("~/") or not target.is_relative_to(self.workspace):
            raise ToolError(f"{path} is outside the workspace.")
        if self.access(target) == "hidden":
            raise ToolError(f"{path} is off limits: it is Sayso's own, another agent's, or one of the user's dotfiles.")
        return target

    def name(self, path: Path) -> str:
        """How people and the model refer to a path."""
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)
