"""Fills a real folder to be a command's `HOME` and `TMPDIR`, for the backends that can't mount one."""

from pathlib import Path

from .view import View


def fill_home(folder: Path, view: View, proxy_port: int | None) -> dict[str, str]:
    """Make the view's links and its bridge's files in this empty folder, and give the command's variables."""
    for name, target in view.home.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    env = {"HOME": str(folder), "TMPDIR": str(folder)}
    if not view.bridge:
        return env
    assert proxy_port
    files, variables = view.bridge.furnish(str(folder), proxy_port)
    for file_name, data in files.items():
        with open(folder / file_name, "xb") as file:
            file.write(data)
    return env | variables
