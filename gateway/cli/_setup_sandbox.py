"""The part of `sayso setup` that offers Seatbelt on a Mac, once it has passed the probe there."""

import click

from ...channels.protocol import Finding
from ...config.edit import set_keys
from ...config.load import load
from ...core.sandbox.sandbox import Sandbox
from ..doctor.sandbox import has_seatbelt
from ._asking import SetupQuestions, heading
from ._findings import print_finding

_PASSED = (
    "Seatbelt, the sandbox of macOS, has passed a trial here: a command in it could not read a file outside it, write "
    "outside it or open a connection."
)
_OFFER = """\
With it, a command that only reads runs unasked, and the others can change only the workspace. Without it, every
command asks, and then runs with all of your rights. Sayso's use of Seatbelt was never run on a Mac before its release,
so a program may fail in it, and it may have gaps that the trial doesn't find."""


def set_up_sandbox(asking: SetupQuestions) -> None:
    """Only a person's yes turns Seatbelt on. To have no sandbox is no failure of the setup, since commands then ask."""
    config = load()
    sandbox, wanted = Sandbox(config, {}), config.settings.sandbox.backend
    if not has_seatbelt(sandbox):
        return
    heading("Sandbox")
    if fault := sandbox.probe("seatbelt").fault():
        print_finding(Finding(False, f"Seatbelt can't be trusted here: {fault}.", "Every command will ask."), "  ")
        return
    print_finding(Finding(True, _PASSED), "  ")
    click.echo(_OFFER)
    if not asking.interactive:
        if wanted != "seatbelt":
            click.echo('To use it, set sandbox.backend = "seatbelt" in config.toml.')
    elif click.confirm("Use Seatbelt?", default=wanted != "none"):
        set_keys(config.home, {"sandbox.backend": "seatbelt"})
    elif wanted == "seatbelt":
        set_keys(config.home, {"sandbox.backend": None})
