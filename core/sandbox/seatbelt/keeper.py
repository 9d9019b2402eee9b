"""A script: `keeper.py LIBRARIES SCRATCH PROGRAM...` runs the program, and clears up after it.

macOS has nothing that holds a command's processes together. So a keeper waits, outside the sandbox and the command's
session, until the command has ended or was killed. Then it kills what is left, and removes the scratch folder.
`LIBRARIES` is the folder that holds psutil.
"""

import contextlib
import os
import signal
import sys


def _kill_leftovers(session: int, scratch: str, libraries: str) -> None:
    """Kill those in the command's session, and those that have left it but still have its `HOME`."""
    sys.path.append(libraries)
    import psutil  # Only here, so that the command doesn't wait for it.

    keeper = psutil.Process()

    def is_left_over(process: psutil.Process) -> bool:
        try:
            if process.create_time() < keeper.create_time() - 1:
                return False
            return os.getsid(process.pid) == session or process.environ().get("HOME") == scratch
        except (OSError, psutil.Error):
            return False

    handled = {keeper}
    # One of them may start another before it is killed.
    while found := [process for process in psutil.process_iter() if process not in handled and is_left_over(process)]:
        handled.update(found)
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _keep(ended: int, session: int, scratch: str, libraries: str) -> None:
    import shutil

    os.read(ended, 1)
    _kill_leftovers(session, scratch, libraries)
    shutil.rmtree(scratch, ignore_errors=True)


def main() -> None:
    libraries, scratch, *argv = sys.argv[1:]
    # This process leads the command's session. If it leads none, no session has its id, and so no stranger is killed.
    session = os.getpid()
    ended, alive = os.pipe()
    if not os.fork():
        os.setsid()
        os.close(alive)
        _keep(ended, session, scratch, libraries)
        os._exit(0)
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    program = os.posix_spawn(argv[0], argv, os.environ, setsigdef=ignored_by_python)
    code = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
    os._exit(128 - code if code < 0 else code)


if __name__ == "__main__":
    main()
