"""Finds the system's programs that mount a draft. They run outside the sandbox, so the user's `PATH` doesn't count."""

import shutil

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/run/current-system/sw/bin"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)
