"""Asks a model for a real tool call."""

import json
import time

from ...channels.protocol import Finding
from ...config.load import Config
from ...core.contracts.calls import ToolSpec
from ...core.contracts.models import ADVICE, ModelRequest, UserMessage
from ...core.providers.facts import is_window_a_guess, rates
from ...core.providers.presets import PRESETS
from ...core.providers.registry import Models
from .trial_model import ask, fix_for_no_call, models_alone, obstacle

_SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
_REQUEST = ModelRequest(
    "You are being checked. Use the tool.",
    (ToolSpec("echo", "Send a word back.", _SCHEMA),),
    (UserMessage('Call the tool echo with the word "sayso".'),),
)


async def check_model(config: Config) -> list[Finding]:
    """The default model alone, with no retry and no fallback to hide a fault."""
    models = Models(config)
    trial = models_alone(config)
    try:
        first = await obstacle(trial, config) or await _try(trial)
        facts = [await _facts(trial)] if first.ok else []
    finally:
        await trial.close()
    if models.fault():
        return [first]
    others = {*models.offered()[1:], *(agent.model for agent in config.settings.agents.values() if agent.model)}
    faults = {name: fault for name in sorted(others) if (fault := models.fault(name))}
    mends = [Finding(False, f"{name}: {fault}", "Mend it in config.toml.") for name, fault in faults.items()]
    return [first, *facts, *mends]


async def _facts(models: Models) -> Finding:
    """The model's window and price, where each comes from, and what to set where nobody knows."""
    model, choice, row = await models.looked_up(), models.choice(), await models.row()
    preset, advice = PRESETS.get(choice.provider), []
    if row and row.deprecated:
        advice.append("Its provider is retiring it; `sayso models` lists others.")
    if is_window_a_guess(choice, row):
        advice.append("Set model.context_window to its real window.")
    if preset and not (preset.local or preset.reports_cost or rates(choice, row)):
        advice.append("If it costs money, set model.price, or budgets in dollars can't count it.")
    window = f"Its window is {model.context_window:,} tokens ({await models.window_source()})."
    return Finding(True, f"{window} {await models.price_in_words()}", " ".join(advice))


async def _try(models: Models) -> Finding:
    model, began = models.named(), time.monotonic()
    reply = await ask(models, _REQUEST)
    if isinstance(reply, Finding):
        return reply
    if any(call.name == "echo" and _has_word(call.arguments) for call in reply.calls):
        made = f"{model.label} made a tool call in {time.monotonic() - began:.1f} s."
        return Finding(True, made, reply.opaque.get(ADVICE, ""))
    fix = fix_for_no_call(models)
    return Finding(False, f"{model.label} answered, but did not make the tool call that it was asked for.", fix)


def _has_word(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments)["word"], str)
    except (ValueError, KeyError, TypeError):
        return False
