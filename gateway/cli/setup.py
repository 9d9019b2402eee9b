"""`sayso setup`: from nothing to a config, a model, a bot and its owner."""

import logging

import click

from ...channels.platforms import PLATFORMS
from ...config.edit import set_keys, set_secrets
from ...config.fields import qualified_id
from ...config.load import load, overridden
from ...core.secrets.masking import Secrets
from ..daemon.logs import start_logging
from ..http.endpoint import find_daemon
from ._asking import SetupQuestions, heading
from ._setup_model import set_up_model
from ._setup_platform import platform_options, set_up_platform
from ._setup_sandbox import set_up_sandbox
from ._setup_search import ENGINES, set_up_search
from ._shared import yes_option


@click.command("setup")
@click.option("--provider", metavar="NAME", help="Such as anthropic, openai, ollama or openai-compatible.")
@click.option("--model", metavar="NAME", help="By default, the provider's usual one.")
@click.option("--base-url", metavar="URL", help="The model server, where the provider doesn't imply it.")
@click.option("--api-key", metavar="KEY", help="By default, the provider's variable, such as OPENAI_API_KEY.")
@platform_options
@click.option("--search", type=click.Choice(ENGINES), help="The search engine. Brave's key comes from BRAVE_API_KEY.")
@click.option("--search-url", metavar="URL", help="The SearXNG server.")
@click.option("--owner", "owners", type=qualified_id, metavar="ID", multiple=True, help="Add an owner, unpaired.")
@click.option("--no-check", is_flag=True, help="Contact no provider and no platform.")
@yes_option
def command(
    provider: str | None,
    model: str | None,
    base_url: str | None,
    api_key: str | None,
    search: str | None,
    search_url: str | None,
    owners: tuple[str, ...],
    no_check: bool,
    yes: bool,
    **of_platforms: str | None,
) -> None:
    """Pick a model and a search engine, add chat platforms and pair their owner. Run it again to change any of them."""
    home, asking = load().home, SetupQuestions(interactive=not yes, checks=not no_check)
    start_logging(Secrets(), logging.CRITICAL)
    click.echo(f"Setting up Sayso in {home}." + ("" if yes else " Enter takes what is in [brackets]."))
    set_secrets(home, {})
    set_keys(home, {"access.owners": list(owners)} if owners else {})
    set_up_model(asking, provider, model, base_url, api_key and api_key.strip())
    given = {name.upper(): value.strip() for name, value in of_platforms.items() if value}
    for platform in PLATFORMS.values():
        set_up_platform(asking, platform, given)
    set_up_sandbox(asking)
    set_up_search(asking, search, search_url)
    if asking.failed:
        raise click.ClickException("What failed its check was not saved. --no-check saves it anyway.")
    heading("Done")
    click.echo("Settings are in config.toml, and secrets in .env.")
    for name in overridden(home):
        click.secho(f"{name} in your environment differs from .env, and wins. Unset it.", fg="yellow")
    if find_daemon(home):
        click.echo("  sayso service reload    has the running daemon take them up")
    else:
        click.echo("  sayso run               starts Sayso\n  sayso service install   keeps it running")
    click.echo("  sayso doctor            checks everything")
