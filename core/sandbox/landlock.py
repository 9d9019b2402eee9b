"""Confines a command with Landlock, which needs no system package but can only add rights to a folder."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import py_landlock as ll
from py_landlock.abi import get_supported_fs, get_supported_scope

from . import nofollow, preallocation
from .running import Launcher
from .scratch import Folder
from .view import View, real

_OLDEST_ABI = 3  # Before it, any file could be truncated.
_FS = ll.AccessFs
_READ = _FS.READ_FILE | _FS.READ_DIR | _FS.EXECUTE
_WRITE = ~(_FS.MAKE_CHAR | _FS.MAKE_BLOCK | _FS.IOCTL_DEV)
_OF_FILES = _FS.READ_FILE | _FS.WRITE_FILE | _FS.EXECUTE | _FS.TRUNCATE
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def launcher(view: View, stack: ExitStack) -> Launcher:
    try:
        if (abi := ll.get_abi_version()) < _OLDEST_ABI:
            raise OSError("it needs Linux 6.2 or later")
        attributes = ll.RulesetAttr(handled_access_fs=get_supported_fs(abi), scoped=get_supported_scope(abi))
        ruleset = ll.create_ruleset(attributes)
    except ll.LandlockError as error:
        raise OSError(str(error)) from error
    stack.callback(os.close, ruleset)
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-", ignore_cleanup_errors=True))
    for name, target in view.home.items():
        Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
        Path(scratch, name).symlink_to(target)
    rules = [(real(scratch), _WRITE), (Path("/proc"), _READ), *((Path(device), _WRITE) for device in _DEVICES)]
    for path, access in view.layers.items():
        if access != "hidden":
            rules += _around(path, _WRITE if access == "write" else _READ, view)
    for path, rights in rules:
        # A symlink gets no rule of its own: its target's rights apply.
        with suppress(OSError), nofollow.handle(path) as descriptor:
            allowed = rights if stat.S_ISDIR(os.fstat(descriptor).st_mode) else rights & _OF_FILES
            ll.add_rule(ruleset, ll.PathBeneathAttr(allowed_access=allowed, parent_fd=descriptor))
    enter = [sys.executable, "-I", "-S", str(Path(__file__).with_name("enter_landlock.py"))]
    argv = [*enter, str(ruleset), str(int(view.network)), preallocation.program().hex(), scratch]
    return Launcher(argv, [ruleset], {"HOME": scratch, "TMPDIR": scratch}, Folder(real(scratch)), [real(scratch)])


def _around(path: Path, rights: ll.AccessFs, view: View) -> Iterator[tuple[Path, ll.AccessFs]]:
    """Rights reach everything below a folder, so one that holds a hidden path is granted entry by entry."""
    below = [hidden for hidden in view.hidden if hidden.is_relative_to(path)]
    if not below:
        yield path, rights
    elif path not in below:
        if path == view.workspace:
            yield path, _FS.READ_DIR
        holders = {hidden.relative_to(path).parts[0] for hidden in below}
        for entry in path.iterdir():
            yield from _around(entry, rights, view) if entry.name in holders else [(entry, rights)]
