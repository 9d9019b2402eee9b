"""Settings for models."""

from typing import Literal

from pydantic import Field, JsonValue

from .fields import Duration, Section, Url

Api = Literal["chat", "responses", "messages"]


class Price(Section):
    """US dollars for a million tokens. Used where the provider reports no cost."""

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
    context_window: int | None = Field(default=None, ge=512, description="Tokens that the model takes, in and out.")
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


class ModelSettings(ModelChoice):
    """The model that answers."""

    fallbacks: tuple[str, ...] = Field(
        default=(),
        description="Models that take over, in order, when one is down: names from `[models]`, or `provider:model`.",
    )
    cheap: str = Field(default="", description="A cheaper model for summaries and review, named in the same way.")
