"""Writes a `View` as a profile in SBPL, the language of `sandbox-exec`.

Of the rules for an operation, the last that matches decides. Rules see a path with its links followed, such as
`/private/tmp` for `/tmp`, which is how a view's layers are written too.
"""

from dataclasses import dataclass, field
from pathlib import Path

from ..view import View

_READ = "file-read* file-clone"
_WRITE = "file-write* file-link"

_ALWAYS = """\
(version 1)
(deny default)

; The default leaves these open. Through the first, a command could read the daemon's environment. The others copy or
; change a file without opening it for that: 80 is F_MAKECOMPRESSED, and 110 is F_TRANSFEREXTENTS.
(deny process-info*)
(deny file-link file-clone)
(deny system-fcntl (fcntl-command 80 110))

(allow process-exec process-fork)
(allow process-info* (target self))
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow ipc-posix-sem)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated")
  (sysctl-name "vm.loadavg"))

; Users' names. No other service is open, since one could act for the command: start an app, or read the keychain.
; With no service to name the user's temporary folder, `mktemp` and the like take TMPDIR.
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))

; Following a link, such as /etc or /var, takes its metadata. The loader opens the root folder.
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))

; Only the terminals that the command has opened itself have the extension.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl
  (literal "/dev/ptmx")
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))

(allow system-socket (socket-domain AF_UNIX))
"""

_NETWORK = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup
  (global-name "com.apple.dnssd.service") (global-name "com.apple.networkd") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SystemConfiguration.configd"))
"""
"""What `network=true` adds. `hosts` has none of it: the resolver and the service that checks certificates would both
reach other hosts on the command's behalf.
"""


@dataclass
class _Profile:
    """Rules, and the paths that they name. A path is a parameter, so that no character in it can be read as SBPL."""

    rules: list[str]
    parameters: dict[Path, str] = field(default_factory=dict)

    def parameter(self, path: Path) -> str:
        name = self.parameters.setdefault(path, f"PATH_{len(self.parameters)}")
        return f'(param "{name}")'


def arguments(view: View, scratch: Path, proxy_port: int | None) -> list[str]:
    """The options with which `sandbox-exec` confines a command to the view, its scratch folder and the proxy."""
    profile = _Profile([_ALWAYS])
    view = View(view.workspace, view.layers | {scratch: "write"}, view.network)
    for path, access in sorted(view.layers.items()):  # A folder comes before what is in it, so the deepest decides.
        below = f"(subpath {profile.parameter(path)})"
        profile.rules.append(f"({'deny' if access == 'hidden' else 'allow'} {_READ} {below})")
        profile.rules.append(f"({'allow' if access == 'write' else 'deny'} {_WRITE} {below})")
    for path in _pinned(view):
        profile.rules.append(f"(deny file-write-unlink (literal {profile.parameter(path)}))")
    own_sockets = f"unix-socket (subpath {profile.parameter(scratch)})"
    profile.rules.append(f"(allow network-bind network-inbound (local {own_sockets}))")
    profile.rules.append(f"(allow network-outbound (remote {own_sockets}))")
    if view.network:
        profile.rules.append(_NETWORK)
    elif proxy_port:  # SBPL takes no address here but `localhost`.
        profile.rules.append(f'(allow network-outbound (remote tcp4 "localhost:{proxy_port}"))')
    definitions = [f"-D{name}={path}" for path, name in profile.parameters.items()]
    return ["-p", "\n".join(profile.rules), *definitions]


def _pinned(view: View) -> list[Path]:
    """The writable paths that may be neither renamed nor removed: the layers, and the folders above them.

    Renaming a folder would carry a hidden path out from under its rule. And a link in the place of the workspace would
    lead the next command anywhere.
    """
    paths = {path for layer in view.layers for path in (layer, *layer.parents)}
    return sorted(path for path in paths if view.access(path) == "write")
