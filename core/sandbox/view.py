"""Which paths can be read or changed: one answer for the file tools and for every backend."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..contracts.tools import ToolError
from .bridge import Bridge
from .resources.limits import CommandLimits

MAX_PATH = 4096
"""The most characters in a path. Linux takes no longer one."""
MAX_LINKS = 40
"""The most symlinks that Linux follows in one path."""

TMP = Path("/tmp")

Access = Literal["read", "write", "hidden"]

_OF_MACOS = (
    # Not all of /System, whose Volumes/Data is a second way to every file. The loader's cache is in a cryptex.
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/private/var/db/dyld"),
    *("/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/Perl", "/Library/Ruby"),
    *("/private/var/db/timezone", "/private/var/select"),
    # Apple's git and python3 are in the developer tools. Homebrew is in /opt or /usr.
    *("/Library/Developer", "/Applications/Xcode.app", "/private/var/db/xcode_select_link"),
    "/Library/Preferences/com.apple.dt.Xcode.plist",
)
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"),
    *("/nix/store", "/run/current-system/sw", "/home/linuxbrew/.linuxbrew", "/sys/devices/system/cpu"),
    "/etc/resolv.conf",  # Often a link into /run, which is otherwise out of sight.
    *(_OF_MACOS if sys.platform == "darwin" else ()),
)
"""The system's own folders, which every sandboxed command may read."""
ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
"""The system's secrets, which are hidden from commands.

File modes keep other users out of these, but not a daemon that runs as root.
"""


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _link_at(path: Path) -> Path | None:
    """Where a link leads. None if there is no link, or if it can't be read, as that of another's process can't."""
    try:
        return Path(os.readlink(path))
    except OSError:
        return None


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
    sources: Mapping[Path, Path] = field(default_factory=dict)
    """Folders that the call sees in place of others, by the paths at which it sees them: a draft, and its `/tmp`."""
    enter: Sequence[str] = ()
    """What must go before a command for those folders to be in its reach."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables that a command gets unless the config passes on others of the same name."""
    bridge: Bridge | None = None
    """The way to its proxy, for a command that has hosts."""
    shows_host: bool = False
    """The command also sees the machine's processes, disks and logs."""

    def access(self, path: Path) -> Access:
        return next((self.layers[above] for above in (path, *path.parents) if above in self.layers), "hidden")

    @property
    def hidden(self) -> frozenset[Path]:
        return frozenset(path for path, access in self.layers.items() if access == "hidden")

    @property
    def own_folders(self) -> dict[Path, Access]:
        """Layers for the folders that a draft puts in the place of others."""
        return dict.fromkeys(self.sources, "write")

    def reach(self, path: Path) -> Path:
        """Where the daemon finds what the call sees at this path. The path must hold no symlink, but for its end."""
        if not self.sources:
            return path
        in_workspace = path.is_relative_to(self.workspace)
        top = self.workspace if in_workspace else next((p for p in (path, *path.parents) if p in self.layers), None)
        return self.sources[top] / path.relative_to(top) if top and top in self.sources else path

    def real(self, path: str | Path) -> Path:
        """The path with its symlinks followed, as the call would follow them."""
        if not self.sources:
            return real(path)
        resolved, names, links = Path("/"), list(reversed(Path(path).parts[1:])), 0
        while names:
            name = names.pop()
            resolved = resolved.parent if name == ".." else resolved / name
            target = _link_at(self.reach(resolved)) if links < MAX_LINKS else None
            if target:
                links += 1
                resolved = Path("/") if target.is_absolute() else resolved.parent
                names += reversed(target.parts[target.is_absolute() :])
        return resolved

    def existing(self, path: str) -> Path | None:
        """The real path, if the call would find something there."""
        if not self.sources:
            return real(path) if os.path.exists(path) else None
        target = self.real(path)
        return target if os.path.exists(self.reach(target)) else None

    def resolve(self, path: str) -> Path:
        """The real path, with symlinks followed, if a file tool may touch it."""
        if len(path) > MAX_PATH:
            raise ToolError(f"The path is over the limit of {MAX_PATH:,} characters.")
        if "\0" in path:
            raise ToolError("A path can't hold a NUL character.")
        target = self.real(self.workspace / path)
        if path.startswith("~/") or not any(map(target.is_relative_to, (self.workspace, *self.sources))):
            raise ToolError(f"{path} is outside the workspace.")
        if self.access(target) == "hidden":
            raise ToolError(f"{path} is off limits: it is Sayso's own, another agent's, or one of the user's dotfiles.")
        return target

    def name(self, path: Path) -> str:
        """How people and the model refer to a path."""
        return str(path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path)
