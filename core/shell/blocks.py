"""The few commands that never run, in any mode. This catches accidents; the sandbox is the boundary."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePath

from .syntax import Script

_DISK = re.compile(r"/dev/((s|h|v|xv)d[a-z]|nvme\d|mmcblk\d|md\d|dm-\d|r?disk|mapper/|root$|k?mem$)")
_SYSTEM = re.compile(r"/(bin|boot|dev|etc|home|lib|lib64|root|sbin|usr|var|Users|System)?")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME(:?[?-][^}]*)?\})(?=/|$)")
_WRITES_ITS_ARGUMENTS = re.compile(r"mkfs(\..+)?|mke2fs|mkswap|mkdosfs|newfs.*|wipefs|blkdiscard|shred|tee")
_PARTITIONERS = ("fdisk", "sfdisk", "cfdisk", "gdisk", "sgdisk", "parted")
_STOPS = ("shutdown", "reboot", "halt", "poweroff")

WIPE = "it would wipe the system or a home folder"
DISK = "it would format or overwrite a disk"
FORK_BOMB = "it is a fork bomb"
SHUTDOWN = "it would shut the machine down"


def hard_block(script: Script, folder: PurePath, home: PurePath) -> str:
    """Why the script must never run, if it starts in `folder`. Empty if it may."""
    if script.forks_itself:
        return FORK_BOMB
    for direction, target in script.redirections:
        if direction == ">" and (_is_disk(target.text) or target.text == "/proc/sysrq-trigger"):
            return DISK if _is_disk(target.text) else SHUTDOWN
    here = before = str(folder)
    for words in script.commands:
        name, arguments = posixpath.basename(words[0].text), [word.text for word in words[1:]]
        operands = [argument for argument in arguments if not argument.startswith("-")]
        if name == "cd" and "-" in arguments:
            here, before = before, here
        elif name == "cd":
            destination = operands[0] if operands else "~"
            here, before = _absolute(destination, here, home), here
        for wiped in (_absolute(path, here, home) for path in _wiped(name, arguments, operands)):
            if _SYSTEM.fullmatch(wiped) or home.is_relative_to(wiped):
                return WIPE
        if _writes_disk(name, arguments, operands):
            return DISK
        if _shuts_down(name, arguments, operands):
            return SHUTDOWN
    return ""


def _absolute(path: str, here: str, home: PurePath) -> str:
    """The path from the root, with `~` expanded. Everything in a folder, as in `folder/*`, counts as the folder."""
    whole = re.sub(r"(/\.?\*+)+/*$", "/", posixpath.join(here, _HOME.sub(lambda _: str(home), path)))
    return "/" + posixpath.normpath(whole).lstrip("/")


def _is_disk(path: str) -> bool:
    return bool(_DISK.match(posixpath.normpath(path)))


def _wiped(name: str, arguments: Sequence[str], operands: Sequence[str]) -> Sequence[str]:
    """The paths under which the command deletes everything."""
    if name == "rm" and any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r\w*", argument) for argument in arguments):
        return [operand for operand in operands if operand]
    narrowed = any(re.fullmatch(r"-(i?(name|path|regex)|[acm](time|min)|newer|size|empty|user)", a) for a in arguments)
    deletes = name == "find" and bool({"-delete", "rm"} & set(arguments))
    return operands[:1] if deletes and not narrowed else ()


def _writes_disk(name: str, arguments: Sequence[str], operands: Sequence[str]) -> bool:
    if name == "dd":
        return any(argument.startswith("of=") and _is_disk(argument[3:]) for argument in arguments)
    if name == "diskutil":
        return any(re.match("erase|zero|random|secureErase|partition|reformat", verb) for verb in operands[:1])
    if name in _PARTITIONERS:
        return any(map(_is_disk, operands)) and not {"-l", "--list", "-p", "print", "--dump"} & set(arguments)
    if name == "cp":
        return any(map(_is_disk, operands[-1:]))
    if _WRITES_ITS_ARGUMENTS.fullmatch(name):
        return any(map(_is_disk, operands))
    return False


def _shuts_down(name: str, arguments: Sequence[str], operands: Sequence[str]) -> bool:
    if name in ("systemctl", "loginctl"):
        return any(verb in (*_STOPS, "kexec", "soft-reboot") for verb in operands[:1])
    if name in ("init", "telinit"):
        return list(operands) in (["0"], ["6"])
    return name in _STOPS and not {"-c", "--help", "--show"} & set(arguments)
