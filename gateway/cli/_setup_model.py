"""The part of `sayso setup` that picks a model."""

import asyncio
import difflib
import re
from dataclasses import replace
from typing import Any

import click

from ...config.edit import set_keys, set_secrets
from ...config.load import Config, load, parse_settings
from ...core.contracts.models import ModelError
from ...core.providers.embedded.weights import runnable
from ...core.providers.listing import list_models
from ...core.providers.presets import PRESETS
from ...core.providers.registry import Models
from ..doctor.model_check import check_model
from ._asking import SetupQuestions, heading

_REMARKS = {
    "ollama": "a local Ollama server",
    "embedded": "a small model on this machine; no key",
    "openai-compatible": "any other server, by its URL",
}
_OWN_KEY = "MODEL_API_KEY"
_OF_ONE_PROVIDER = (
    "name",
    "base_url",
    "api_key_env",
    "api",
    "price",
    "context_window",
    "max_output",
    "tool_calls",
    "headers",
)


def set_up_model(
    asking: SetupQuestions, provider: str | None, name: str | None, url: str | None, key: str | None
) -> None:
    heading("Model")
    config = load()
    provider = provider or ("openai-compatible" if url and not config.settings.model.provider else None)
    while True:
        keys, secrets = _choose(asking, config, provider, name, url, key)
        trial = _with(config, keys, secrets)
        if trial.settings.model.provider == "embedded":
            _say_how_the_embedded_model_comes()
        elif asking.checks and not asking.report(trial, asyncio.run(check_model(trial))[:1]):
            if not asking.interactive:
                return
            if click.confirm("Try again? (No keeps these settings.)", default=True):
                config, provider, name, url, key = trial, None, None, None, None
                continue
        break
    chosen, before = trial.settings.model, load()
    set_secrets(before.home, {n: v for n, v in trial.env.items() if before.env.get(n) != v} | secrets)
    old = before.settings.model
    fields = ("provider", *_OF_ONE_PROVIDER)
    changed = {f: getattr(chosen, f) for f in fields if getattr(chosen, f) != getattr(old, f)}
    set_keys(before.home, {f"model.{f}": v if f in chosen.model_fields_set else None for f, v in changed.items()})


def _say_how_the_embedded_model_comes() -> None:
    """It is the default where no key is set, even in an install that can't run it."""
    try:
        runnable()
    except ModelError as error:
        click.secho(str(error), fg="yellow")
    else:
        click.echo("`sayso run` downloads it, after asking.")


def _choose(
    asking: SetupQuestions, config: Config, provider: str | None, name: str | None, url: str | None, key: str | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The whole of `[model]`, and the secrets that it needs."""
    current = Models(config).choice()
    provider = provider or (_pick_provider(current.provider) if asking.interactive else current.provider)
    keys = config.settings.model.model_dump(exclude_unset=True)
    if provider != current.provider:
        keys = {field: value for field, value in keys.items() if field not in _OF_ONE_PROVIDER}
    keys["provider"], secrets = provider, dict[str, str]()
    if not (preset := PRESETS.get(provider)):
        return keys | ({"name": name} if name else {}), secrets
    if url or provider in ("openai-compatible", "ollama"):
        keys["base_url"] = url or asking.url("The server's URL", keys.get("base_url") or preset.base_url)
    for variable in re.findall(r"{(\w+)}", "" if keys.get("base_url") else preset.base_url):
        secrets[variable] = asking.text(variable, config.env.get(variable, ""))
    if key or not preset.local:
        known = [keys["api_key_env"]] if keys.get("api_key_env") else preset.key_names or [_OWN_KEY]
        variable = next(filter(config.env.get, known), known[0])
        label = "API key" + ("" if preset.key_names else ", if it needs one")
        secrets[variable] = key or asking.secret(label, config.env.get(variable, ""))
        if secrets[variable] and not preset.key_names:
            keys["api_key_env"] = variable
    secrets = {variable: value for variable, value in secrets.items() if value}
    default = keys.get("name") or preset.model
    name = name or (_pick_name(asking, _with(config, keys, secrets), default) if asking.interactive else default)
    # With no name, the embedded model may give way to a smaller one that fits the machine.
    return keys | {"name": "" if provider == "embedded" and name == preset.model else name}, secrets


def _with(config: Config, keys: dict[str, Any], secrets: dict[str, str]) -> Config:
    given = {f"model.{field}": value for field, value in keys.items() if value != ""}
    model = parse_settings(config.home / "config.toml", "", given).model
    return replace(config, settings=config.settings.model_copy(update={"model": model}), env={**config.env, **secrets})


def _pick_provider(current: str) -> str:
    names = list(dict.fromkeys([*PRESETS, current]))
    for number, name in enumerate(names, 1):
        click.echo(f"  {number:2}. {name:18}{click.style(_REMARKS.get(name, ''), dim=True)}")

    def read(text: str) -> str:
        if (name := {str(n): name for n, name in enumerate(names, 1)}.get(text.strip(), text.strip().lower())) in names:
            return name
        raise click.BadParameter(f"Type a name from the list, or a number from 1 to {len(names)}.")

    return str(click.prompt("Provider", default=current, value_proc=read))


def _pick_name(asking: SetupQuestions, config: Config, default: str) -> str:
    try:
        offers = asyncio.run(list_models(Models(config).choice(), config.env)) if asking.checks else []
    except ModelError:  # Not every server lists its models, and the check that follows names any real fault.
        offers = []
    names = [offer.name for offer in offers]
    if names:
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        click.secho(f"It offers {', '.join(map(ascii, names[:8])).replace(chr(39), '')}{more}.", dim=True)
    name = asking.text("Model", default or next(iter(names), ""))
    near = [] if name in names else difflib.get_close_matches(name, names, 1, 0.8)
    if near and click.confirm(f"That is not on its list. Use {near[0]!a}?", default=True):
        return near[0]
    return name
