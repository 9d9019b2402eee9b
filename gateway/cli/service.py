"""`sayso service`: running the daemon in the background."""

import os
import signal
import sys

import click

from ...config.load import Config, ConfigError, load, overridden
from ...config.network import VARIABLES
from ...core.providers.registry import Models
from ..daemon.service_file import System, service_file
from ..daemon.wiring import known_secrets
from ..http.endpoint import find_daemon

_system_option = click.option(
    "--system",
    type=click.Choice(["systemd", "launchd"]),
    default="launchd" if sys.platform == "darwin" else "systemd",
    help="By default launchd on macOS, and systemd elsewhere.",
)


@click.group("service")
def command() -> None:
    """Run the daemon as a service of your user."""


@command.command()
@_system_option
@click.option("--print", "only_print", is_flag=True, help="Print the file, and write nothing.")
def install(system: System, only_print: bool) -> None:
    """Write a systemd unit or a launchd plist for this home, and print the commands that start it."""
    config = load()
    made = service_file(system, config.home, config.env)
    if only_print:
        click.echo(made.text, nl=False)
        return click.echo(_unseen(config), nl=False, err=True)
    if made.path.exists():
        report = [f"Replaced {made.path}. To run it from the new file, now and at every boot:", *made.restart]
    else:
        report = [f"Wrote {made.path}. To start it, now and at every boot:", *made.start]
    made.path.parent.mkdir(parents=True, exist_ok=True)
    made.path.write_text(made.text, encoding="utf-8")
    click.echo("\n  ".join(report))
    click.echo(_unseen(config), nl=False)


def _unseen(config: Config) -> str:
    """A line that names the keys, proxies and roots that only this shell has, or nothing if there are none."""
    masked = known_secrets(config).text
    exported = {*config.env} - config.secret_names | {*overridden(config.home)}
    names = sorted(name for name in exported if name in VARIABLES or masked(config.env[name]) != config.env[name])
    if not names:
        return ""
    return f"The service won't see {', '.join(names)}. Put what it needs in {config.home / '.env'}.\n"


@command.command()
@_system_option
def uninstall(system: System) -> None:
    """Remove that file, and print the commands that stop the service. Sayso's home stays."""
    config = load()
    made = service_file(system, config.home, config.env)
    if not made.path.exists():
        raise click.ClickException(f"There is no {made.path}.")
    made.path.unlink()
    (made.path.parent / "default.target.wants" / made.path.name).unlink(missing_ok=True)
    click.echo("\n  ".join([f"Removed {made.path}. To stop it:", *made.stop]))


@command.command()
def reload() -> None:
    """Check the config, and have the running daemon take it up, however it was started."""
    config = load()
    if fault := Models(config).fault():
        raise ConfigError(fault)
    if not (daemon := find_daemon(config.home)):
        raise click.ClickException(f"No daemon is running alone on {config.home}. In a cluster, restart each process.")
    os.kill(daemon.pid, signal.SIGHUP)
    click.echo(f"The config is good, and process {daemon.pid} is reloading. `sayso logs` shows when it has.")
