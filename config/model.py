"""Settings for models."""

import re
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from .fields import Duration, Section, Url

Api = Literal["chat", "responses", "messages"]

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""What stands for a variable's value in a header."""
MAX_HEADERS, MAX_HEADER_LENGTH = 50, 8000
_HEADERS_OF_THE_CLIENT = ("host", "content-length", "content-type", "transfer-encoding", "connection")


class Price(Section):
    """US dollars for a million tokens. Used where the provider reports no cost, in place of the list price."""

    input: float = Field(ge=0, description="Input tokens that are not cached.")
    output: float = Field(ge=0, description="Output tokens, reasoning included.")
    cache_read: float | None = Field(default=None, ge=0, description="Tokens read from the cache. Left out, as input.")
    cache_write: float | None = Field(default=None, ge=0, description="Tokens written to it. Left out, as input.")


class ModelChoice(Section):
    """A model that `/model`, an agent, `fallbacks` or `cheap` can name."""

    provider: str = Field(
        default="",
        description="`openai`, `anthropic`, `openrouter`, `deepseek`, `groq`, `ollama`, `workersai`, `gemini`, "
        "`akvan`, `embedded`, `openai-compatible`, or an installed provider. Left out, `openai-compatible` if there "
        "is a `base_url`, else the first whose key is in the environment, else `embedded`.",
    )
    name: str = Field(
        default="",
        description="The model's name at the provider. For `embedded`, a Hugging Face repository or a GGUF file.",
    )
    base_url: Url | None = Field(default=None, description="The provider's URL. Presets know theirs.")
    api_key_env: str = Field(default="", description="The variable that holds the key. Presets know theirs.")
    api: Api | None = Field(
        default=None, description="The wire format: Chat Completions, Responses or Messages. Presets know theirs."
    )
    tool_calls: Literal["native", "action"] = Field(
        default="native", description="`action` reads `<action>` tags from the text, for models with no tool calling."
    )
    context_window: int | None = Field(
        default=None, ge=512, description="Tokens that the model takes, in and out. Left out, its listed window."
    )
    max_output: int | None = Field(default=None, ge=1, description="Tokens in one reply.")
    temperature: float | None = Field(default=None, ge=0, le=2, description="Left out, the provider's default.")
    reasoning: str = Field(default="", description="The reasoning effort, such as `none`, `low` or `high`.")
    images: bool | None = Field(default=None, description="Whether the model takes images. Presets have a default.")
    price: Price | None = None
    timeout: Duration | None = Field(
        default=None, description="How long a reply may make no progress: 5 minutes, or 15 for a local model."
    )
    retries: int = Field(default=3, ge=0, le=20, description="Further tries when the model is down or busy.")
    extra: dict[str, JsonValue] = Field(default={}, description="Fields added to the body of every request.")
    headers: dict[str, str] = Field(
        default={},
        repr=False,
        description="HTTP headers sent with every request. `${NAME}` in a value is that variable's, from `.env` or "
        "the environment.",
    )

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        """No message quotes a value, which may be a secret."""
        if len(headers) > MAX_HEADERS:
            raise ValueError(f"there may be at most {MAX_HEADERS} headers")
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name):
                raise ValueError("a header's name has up to 100 letters, digits, dots, hyphens and underscores")
            if name.lower() in _HEADERS_OF_THE_CLIENT:
                raise ValueError(f"Sayso sets the header {name} itself")
            if not fits_a_header(value):
                raise ValueError(f"the header {name} takes one line of up to {MAX_HEADER_LENGTH:,} ASCII characters")
        return headers

    @property
    def header_variables(self) -> list[str]:
        return [name for value in self.headers.values() for name in VARIABLE.findall(value)]


class ModelSettings(ModelChoice):
    """The model that answers."""

    fallbacks: tuple[str, ...] = Field(
        default=(),
        description="Models that take over, in order, when one is down: names from `[models]`, or `provider:model`.",
    )
    cheap: str = Field(default="", description="A cheaper model for summaries and review, named in the same way.")


def fits_a_header(value: str) -> bool:
    return value.isascii() and value.isprintable() and len(value) <= MAX_HEADER_LENGTH
