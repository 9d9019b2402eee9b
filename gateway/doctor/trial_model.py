"""Calls the default model for a check: alone, with no retry and no fallback to hide a fault."""

import asyncio
from dataclasses import replace

from ...channels.protocol import Finding
from ...config.load import Config
from ...core.contracts.journal import Reply
from ...core.contracts.models import ModelError, ModelRequest
from ...core.providers.embedded.weights import obtain, runnable
from ...core.providers.registry import Models

_FIXES = {
    "unavailable": "Check the network and model.base_url, and that the server is up.",
    "credit": "Add credit at the provider.",
    "allowance": "Move to a larger plan at the provider, or name another model in model.fallbacks.",
}
_USUAL_FIX = "Check the key in .env, and the model's name against `sayso models`."
_PATIENCE = 180


def models_alone(config: Config) -> Models:
    """The caller closes them."""
    alone = config.settings.model.model_copy(update={"retries": 0, "fallbacks": ()})
    return Models(replace(config, settings=config.settings.model_copy(update={"model": alone})))


async def obstacle(models: Models, config: Config) -> Finding | None:
    """What keeps the model from being called at all. It downloads nothing."""
    if fault := models.fault():
        return Finding(False, fault, "Run `sayso setup`, or mend [model] in config.toml.")
    if models.named().provider_name == "embedded":
        try:
            runnable()
            await obtain(models.choice(), config, lambda question: False)
        except ModelError as error:
            fix = "`sayso run` offers to download a model, and `sayso setup` picks another."
            return Finding(False, str(error), fix)
    return None


async def ask(models: Models, request: ModelRequest) -> Reply | Finding:
    """The model's reply, or else why there is none."""
    model = models.named()
    try:
        async with asyncio.timeout(_PATIENCE):
            return await model.provider.complete(request, lambda text: None)
    except TimeoutError:
        return Finding(False, f"{model.label} gave no answer in {_PATIENCE} seconds.", _FIXES["unavailable"])
    except ModelError as error:
        fix = "Mend [model] in config.toml." if error.advice else _FIXES.get(error.kind, _USUAL_FIX)
        return Finding(False, str(error), fix)


def fix_for_no_call(models: Models) -> str:
    other = "action" if models.choice().tool_calls == "native" else "native"
    return f'Pick a model that can call tools, or try model.tool_calls = "{other}".'
