"""Asks a provider which models it offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...config.model import ModelChoice
from ...config.network import Network
from ..contracts.models import ModelError
from .connection import ProviderConnection
from .endpoint import locate
from .presets import DEMONSTRATION, PRESETS

_WINDOW_FIELDS = ("context_window", "context_length", "max_input_tokens", "max_model_len")
_PAGE, _MAX_PAGES = 100, 20


@dataclass(frozen=True, slots=True)
class OfferedModel:
    """A model in a provider's list."""

    name: str
    context_window: int | None = None


async def list_models(choice: ModelChoice, env: Mapping[str, str]) -> list[OfferedModel]:
    """Raises `ModelError`."""
    if choice.provider == "embedded":
        return [OfferedModel(name) for name in dict.fromkeys((choice.name, PRESETS["embedded"].model, DEMONSTRATION))]
    if choice.provider not in PRESETS:
        raise ModelError(f"Only these providers list their models: {', '.join(PRESETS)}.")
    endpoint = locate(choice.model_copy(update={"name": ""}), env)
    url = endpoint.url("models") + ("?limit=1000" if endpoint.api == "messages" else "")
    urls = [url]
    if choice.provider == "workersai":  # Its list is only in the native API, in pages.
        search = endpoint.base_url.rstrip("/").removesuffix("/v1") + "/models/search?task=Text%20Generation"
        urls = [f"{search}&per_page={_PAGE}&page={page}" for page in range(1, _MAX_PAGES + 1)]
    offers: list[OfferedModel] = []
    connection = ProviderConnection(endpoint, Network(env))
    try:
        for url in urls:
            body = await connection.get(url)
            rows = body.get("data") or body.get("result") or [] if isinstance(body, dict) else body
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise ModelError(f"{url} is not a list of models.")
            offers += (_offer(choice.provider, row) for row in rows)
            if len(rows) < _PAGE:
                break
    finally:
        await connection.close()
    return sorted(offers, key=lambda offer: offer.name)


def _offer(provider: str, row: dict[str, Any]) -> OfferedModel:
    name = row.get({"akvan": "slug", "workersai": "name"}.get(provider, "id"))
    window = next(filter(None, map(row.get, _WINDOW_FIELDS)), None)
    return OfferedModel(str(name).removeprefix("models/" if provider == "gemini" else ""), window)
