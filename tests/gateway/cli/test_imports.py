"""Most tests fork their commands with every module imported, which would hide a circle of imports."""

import click
import pytest

from sayso.gateway.cli._main import main


@pytest.mark.slow
@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
async def test_each_command_loads_in_a_new_interpreter(daemon, name):
    daemon.fresh = True
    shown = await daemon.cli(name, "--help")
    assert (shown.code, shown.err) == (0, "")
    assert shown.out.startswith(f"Usage: sayso {name} ")
