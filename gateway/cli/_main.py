"""The entry point. A subcommand's module is imported only when it runs."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import click

from ...config.load import ConfigError, find_home
from ...core.contracts.store import StoreError
from ...core.store.unreadable import Unreadable
from ..daemon.lock import HomeBusy
from ..daemon.version import version
from ..data.swap import is_half_swapped, swap_in


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f".{cmd_name}", __package__).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if is_half_swapped(home := find_home()):
                click.echo(f"Finished a restore that was cut off. What it replaced is in {swap_in(home)}.", err=True)
            return super().invoke(ctx)
        except ConfigError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(78)  # EX_CONFIG, so that a service manager can tell that restarting won't help.
        except (StoreError, Unreadable, HomeBusy) as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(
                f"{error.filename}: {error.strerror}." if error.filename else str(error)
            ) from None


def _print_version(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if not asked or ctx.resilient_parsing:
        return
    click.echo(f"sayso, version {version()}")
    ctx.exit()


@click.group(cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)
def main() -> None:
    """One AI agent in your chats. Nothing risky happens without someone's say-so."""
