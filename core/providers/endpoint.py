"""A model's settings, completed from its preset and the environment."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ...config.model import VARIABLE, Api, ModelChoice, fits_a_header
from ..contracts.models import ModelError
from ..secrets.headers import header_values
from ..secrets.masking import SHORTEST, Secrets
from ..secrets.recognising import is_common
from .facts import context_window
from .presets import PRESETS, Preset
from .table import Row


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a model is served and how to call it: its URL, its key and its settings."""

    choice: ModelChoice
    """With its provider and name filled in."""
    base_url: str
    key: str = field(repr=False)
    key_name: str = ""
    own_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of the `headers` setting and of the preset, filled in. Their names are in title case."""
    header_values: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """What must not be shown of the `headers` setting, each after the name that its mask shows."""
    row: Row | None = None
    """What the table says of the model, once it has been looked up."""

    @property
    def preset(self) -> Preset:
        return PRESETS[self.choice.provider]

    @property
    def api(self) -> Api:
        return self.choice.api or self.preset.api

    @property
    def label(self) -> str:
        return f"{self.choice.provider}:{self.choice.name}"

    @property
    def title(self) -> str:
        """How a sentence names it."""
        if self.choice.provider == "embedded":
            return f"{self.choice.name} on this machine"
        return f"{self.choice.name or 'list'} at {urlsplit(self.base_url).netloc.rpartition('@')[2]}"

    @property
    def max_output(self) -> int | None:
        """The limit to send, if any."""
        needed = self.preset.max_output or (8192 if self.api == "messages" else None)
        return self.choice.max_output or (needed and min(needed, context_window(self.choice, self.row) // 4))

    @property
    def timeout(self) -> float:
        return self.choice.timeout or (900 if self.preset.local else 300)

    @property
    def headers(self) -> dict[str, str]:
        if self.api == "messages":
            usual = {"Anthropic-Version": "2023-06-01"} | ({"X-Api-Key": self.key} if self.key else {})
        else:
            usual = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        return {**usual, **self.own_headers}

    def masked(self, text: str) -> str:
        """A server's words, which may quote what it was sent, with the key and the headers' values left out."""
        secrets = Secrets({self.key_name or "KEY": self.key})
        secrets.add_all(self.header_values)
        text = secrets.text(text)
        for name, value in self.header_values:
            if len(value) < SHORTEST and value[0].isalnum() and not is_common(value):  # Only as a word of its own.
                text = re.sub(rf"(?<!\w)(?<!\[secret:){re.escape(value)}(?!\w)", f"[secret:{name}]", text)
        return text

    def url(self, path: str) -> str:
        base, mark, query = self.base_url.partition("?")
        base = base.rstrip("/")
        if self.api == "messages" and not base.endswith("/v1"):
            base += "/v1"
        return f"{base}/{path}{self.preset.path_suffix}{mark}{query}"


def with_keys(env: Mapping[str, str]) -> list[str]:
    """The hosted providers that the environment is enough for."""
    return [
        name
        for name, preset in PRESETS.items()
        if not preset.local and any(map(env.get, preset.key_names)) and all(map(env.get, _variables(preset.base_url)))
    ]


def completed(choice: ModelChoice, env: Mapping[str, str]) -> ModelChoice:
    """`choice` with a provider, and with the provider's own model if it names none."""
    provider = choice.provider or ("openai-compatible" if choice.base_url else (*with_keys(env), "embedded")[0])
    name = choice.name or PRESETS.get(provider, Preset()).model
    return choice.model_copy(update={"provider": provider, "name": name})


def locate(choice: ModelChoice, env: Mapping[str, str]) -> Endpoint:
    """Raises `ModelError` if a setting or a variable is missing."""
    preset = PRESETS[choice.provider]
    names = (choice.api_key_env,) if choice.api_key_env else preset.key_names
    key_name = next(filter(env.get, names), "")
    key = env.get(key_name, "").strip()
    missing = [] if choice.base_url else [name for name in _variables(preset.base_url) if not env.get(name)]
    if names and not key and (choice.api_key_env or not preset.local):
        missing.insert(0, names[0])
    missing += [name for name in dict.fromkeys(choice.header_variables) if not env.get(name, "").strip()]
    if missing:
        raise ModelError(f"The provider {choice.provider} needs {' and '.join(missing)}, in .env or the environment.")
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{key_name} holds a character that no key has; copy the key again.")
    if not (base_url := choice.base_url or preset.base_url.format_map(env)):
        raise ModelError(f"The provider {choice.provider} needs a base_url in config.toml.")
    return Endpoint(
        choice, base_url, key, key_name, _own_headers(choice, env), tuple(header_values(choice.headers, env))
    )


def _own_headers(choice: ModelChoice, env: Mapping[str, str]) -> dict[str, str]:
    of_preset = PRESETS[choice.provider].header_variables
    written = {header: f"${{{name}}}" for header, name in of_preset.items() if env.get(name, "").strip()}
    headers = {}
    for header, value in (written | choice.headers).items():
        headers[header.title()] = filled = VARIABLE.sub(lambda variable: env[variable[1]].strip(), value)
        if not fits_a_header(filled):
            names = " or ".join(VARIABLE.findall(value))
            raise ModelError(f"{names} holds what the header {header} can't carry; copy the value again.")
    return headers


def _variables(template: str) -> list[str]:
    return [name for _, name, _, _ in string.Formatter().parse(template) if name]


def most_images(choice: ModelChoice) -> int:
    """How many images one request to this model may hold."""
    usual = Preset().images
    by_preset = PRESETS[choice.provider].images if choice.provider in PRESETS else usual
    return by_preset if choice.images is None else (by_preset or usual) * choice.images
