"""`sayso models`: what a provider offers."""

import click

from ...config.load import load
from ...config.model import ModelChoice
from ...core.contracts.models import ModelError
from ...core.providers.facts import rates
from ...core.providers.listing import OfferedModel, list_models
from ...core.providers.presets import PRESETS
from ...core.providers.registry import Models
from ...core.providers.table import LIBRARY, Row, rows_of
from ..daemon.wiring import known_secrets
from ._shared import asynchronous, json_option, print_rows


@click.command("models")
@click.argument("provider", default="")
@json_option
@asynchronous
async def command(provider: str, as_json: bool) -> None:
    """List the models of PROVIDER, or of the configured one. PROVIDER may also be a name from `[models]`.

    Prices are US dollars for a million tokens.
    """
    config = load()
    known = (*PRESETS, *config.settings.models)
    if provider and provider not in known:
        raise click.ClickException(f"There is no provider {provider}; choose from {', '.join(known)}.")
    choice = Models(config).choice(provider)
    try:
        offers = await list_models(choice, config.env)
    except ModelError as error:
        raise click.ClickException(known_secrets(config).text(str(error))) from None
    listed = await rows_of(choice, [offer.name for offer in offers])
    rows = [_facts(offer, choice, listed.get(offer.name)) for offer in offers]
    if not as_json:
        rows = [{column: "" if value is None else value for column, value in row.items()} for row in rows]
    print_rows(rows, as_json=as_json, empty="The provider lists no models.")


def _facts(offer: OfferedModel, choice: ModelChoice, row: Row | None) -> dict[str, object]:
    """The config's window and price are those of the model it names."""
    own = choice if offer.name == choice.name else ModelChoice()
    windows = {"config": own.context_window, "provider": offer.context_window, LIBRARY: row and row.context_window}
    window_from = next((source for source, window in windows.items() if window), "")
    price = rates(own, row)
    return {
        "name": offer.name,
        "context_window": windows.get(window_from),
        "input_price": price and price.input,
        "output_price": price and price.output,
        "window_from": window_from or None,
        "price_from": price and ("config" if own.price else LIBRARY),
    }
