"""`sayso models`: what a provider offers."""

import click

from ...config.load import load
from ...core.contracts.models import ModelError
from ...core.providers.listing import list_models
from ...core.providers.presets import PRESETS
from ...core.providers.registry import Models
from ..daemon.wiring import known_secrets
from ._shared import asynchronous, json_option, print_rows


@click.command("models")
@click.argument("provider", default="")
@json_option
@asynchronous
async def command(provider: str, as_json: bool) -> None:
    """List the models of PROVIDER, or of the configured one. PROVIDER may also be a name from `[models]`."""
    config = load()
    known = (*PRESETS, *config.settings.models)
    if provider and provider not in known:
        raise click.ClickException(f"There is no provider {provider}; choose from {', '.join(known)}.")
    try:
        offers = await list_models(Models(config).choice(provider), config.env)
    except ModelError as error:
        raise click.ClickException(known_secrets(config).text(str(error))) from None
    unknown = None if as_json else ""
    rows = [{"name": offer.name, "context_window": offer.context_window or unknown} for offer in offers]
    print_rows(rows, as_json=as_json, empty="The provider lists no models.")
