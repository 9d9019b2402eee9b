"""Stand-ins for the programs that list processes, which help them to read a `/proc` that is a copy."""

import shlex
import shutil

from ..view import real
from .proc import OWN
from .programs import SYSTEM_PATH

# `ps` must find itself in `/proc`, and `pgrep` passes over whatever has its own id. So each runs with an id that no
# process of the host has, and under that id is a link to itself.
_RUN = f"""
while true; do
  (
    own=$BASHPID
    [[ -e /proc/$own ]] && exit 125
    ln -sf {OWN}/$own /proc/$own && exec "$program" "$@"
  )
  code=$?
  ((code == 125)) || exit "$code"
done
"""
# Unless an option makes `top` read a process's `status`, it takes the owner of the folder for the process's user.
_FOR_TOP = """
more=(-U '!2147483646')
for word; do
  [[ $word =~ ^(-[a-zA-Z0-9]*[uU]|--filter) ]] && more=()
  [[ $word =~ ^(-[a-zA-Z0-9]*p|--pid) ]] && more=(-o RUID)
done
set -- "${more[@]}" "$@"
"""


def stand_ins() -> dict[str, str]:
    """The scripts, by the names of the programs that the host has."""
    scripts = {}
    for name in ("ps", "pgrep", "pidof", "top"):
        program = shutil.which(name, path=SYSTEM_PATH)
        if program and real(program).name != "busybox":
            options = _FOR_TOP if name == "top" else ""
            scripts[name] = f"#!/usr/bin/env bash\nprogram={shlex.quote(program)}{options}{_RUN}"
    return scripts
