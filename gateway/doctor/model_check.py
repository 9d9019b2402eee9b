"""Asks a model for a real tool call."""

import asyncio
import json
import time
from dataclasses import replace

from ...channels.protocol import Finding
from ...config.load import Config
from ...core.contracts.calls import ToolSpec
from ...core.contracts.models import ModelError, ModelRequest, UserMessage
from ...core.providers.embedded.weights import obtain, runnable
from ...core.providers.registry import Models

_SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
_REQUEST = ModelRequest(
    "You are being checked. Use the tool.",
    (ToolSpec("echo", "Send a word back.", _SCHEMA),),
    (UserMessage('Call the tool echo with the word "sayso".'),),
)
_FIXES = {
    "unavailable": "Check the network and model.base_url, and that the server is up.",
    "credit": "Add credit at the provider.",
}
_PATIENCE = 180


async def check_model(config: Config) -> list[Finding]:
    """The default model alone, with no retry and no fallback to hide a fault."""
    models = Models(config)
    if fault := models.fault():
        return [Finding(False, fault, "Run `sayso setup`, or mend [model] in config.toml.")]
    alone = config.settings.model.model_copy(update={"retries": 0, "fallbacks": ()})
    trial = Models(replace(config, settings=config.settings.model_copy(update={"model": alone})))
    try:
        first = await _try(trial, config)
    finally:
        await trial.close()
    others = {*models.offered()[1:], *(agent.model for agent in config.settings.agents.values() if agent.model)}
    faults = {name: fault for name in sorted(others) if (fault := models.fault(name))}
    return [first, *(Finding(False, f"{name}: {fault}", "Mend it in config.toml.") for name, fault in faults.items())]


async def _try(models: Models, config: Config) -> Finding:
    model, began = models.named(), time.monotonic()
    if model.provider_name == "embedded":
        try:
            runnable()
            await obtain(models.choice(), config, lambda question: False)
        except ModelError as error:
            return Finding(
                False, str(error), "`sayso run` offers to download a model, and `sayso setup` picks another."
            )
    try:
        async with asyncio.timeout(_PATIENCE):
            reply = await model.provider.complete(_REQUEST, lambda text: None)
    except TimeoutError:
        return Finding(False, f"{model.label} gave no answer in {_PATIENCE} seconds.", _FIXES["unavailable"])
    except ModelError as error:
        usual = "Check the key in .env, and the model's name against `sayso models`."
        return Finding(False, str(error), _FIXES.get(error.kind, usual))
    if any(call.name == "echo" and _has_word(call.arguments) for call in reply.calls):
        return Finding(True, f"{model.label} made a tool call in {time.monotonic() - began:.1f} s.")
    other = "action" if models.choice().tool_calls == "native" else "native"
    fix = f'Pick a model that can call tools, or try model.tool_calls = "{other}".'
    return Finding(False, f"{model.label} answered, but did not make the tool call that it was asked for.", fix)


def _has_word(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments)["word"], str)
    except (ValueError, KeyError, TypeError):
        return False
