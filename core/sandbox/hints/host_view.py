"""Tells the model when it needs a look at the host, and what such a look doesn't give."""

import re

from ..host_view.files import LOGS, syslogs_with_own_log


def _running(programs: str) -> re.Pattern[str]:
    """Finds one of these programs where a command begins."""
    return re.compile(rf"(?:^|[;&|(`\n]|\b(?:sudo|do|then|timeout \S+) )[ \t]*(?:/\w+)*/?\b(?:{programs})(?![\w./=-])")


_LOOKS = _running("ps|pgrep|pidof|pstree|top|df|findmnt|mount|journalctl|ss|netstat")
_NAMES_LOGS = re.compile(rf"(?<![\w./-]){LOGS}\b")
_NEEDS_HOST = _running("kill|pkill|killall|systemctl|service|docker|podman|sudo|ip|lsof|lsblk|dmesg")
_LISTS_THREADS = re.compile(r"\b(?:ps|top) (?:[^|;&\n]{0,200} )?-[a-zA-Z]*[LTH]")
_REFUSED_FILE = re.compile(r"(?<![\w.-])([\w.-]{1,255})['\u2019]?(?: for reading)?: Permission denied")
_STOPPED = re.compile(r"Read-only file system|Permission denied|not permitted|No such file|resolve host|connect to")


def hint_in_sandbox(command: str, *, can_look: bool) -> str:
    """For a plain sandboxed command, whose answer may pass for the host's. Empty if it doesn't seem to ask for that."""
    if not (_LOOKS.search(command) or _NAMES_LOGS.search(command)):
        return ""
    way = "host_view=true shows the host's, read-only" if can_look else "host=true asks to run it on the host"
    return f"[This is the sandbox, not the host: it doesn't have the host's processes, disks and logs. shell's {way}.]"


def hint_in_look(command: str, output: str) -> str:
    """For a command with `host_view`. It blocks."""
    refused = set(_REFUSED_FILE.findall(output))
    if refused and any(log.name in refused for log in syslogs_with_own_log()):
        return "[That log is hidden, since it has copies of Sayso's own. journalctl has the same lines without those.]"
    if _NEEDS_HOST.search(command) or _STOPPED.search(output):
        return (
            f"[host_view shows the host's processes, mounts and ports, {LOGS} and the config's sandbox.logs. It can "
            "change, signal and connect to nothing. host=true asks to run it outside the sandbox.]"
        )
    if _LISTS_THREADS.search(command):
        return "[host_view doesn't list threads. `ps -o nlwp` counts them, and host=true asks to see them.]"
    return ""
