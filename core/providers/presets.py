"""What sets each provider apart, as rows of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...config.model import Api

DEMONSTRATION = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""The embedded model where the default doesn't fit or can't be had."""


@dataclass(frozen=True, slots=True)
class Preset:
    """The defaults and the quirks of one known provider."""

    base_url: str = ""
    """`{NAME}` stands for a variable of the environment."""
    key_names: tuple[str, ...] = ()
    model: str = ""
    """The model to use when none is named."""
    api: Api = "chat"
    seller: str = ""
    """The provider's id in the table of prices and windows."""
    open_weights: str = ""
    """Models whose names start so are in that table, though at another URL they are likely someone's own copy."""
    reports_cost: bool = False
    context_window: int = 128_000
    """For a model that the table doesn't have."""
    max_output: int | None = None
    """Set where the provider needs a limit, or where its own is too low."""
    max_output_field: str = "max_tokens"
    images: int = 20
    """How many one request may hold."""
    local: bool = False
    """It needs no key, and may take long over a prompt."""
    path_suffix: str = ""
    reasoning_fields: tuple[str, ...] = ("reasoning_content", "reasoning_details")
    """The fields that go back to the model that wrote them."""
    foreign_reply: Mapping[str, Any] = field(default_factory=dict)
    """Fields that every assistant message must have, for those that came without."""
    foreign_call: Mapping[str, Any] = field(default_factory=dict)
    """The same, for the first call of a message."""
    no_reasoning: Mapping[str, Any] = field(default_factory=dict)
    """What turns reasoning off, where the effort `none` doesn't."""
    cache_marks_for: str = ""
    """Models whose names start so cache only what is marked."""
    efforts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The only levels of reasoning that models take, by how their names start."""
    header_variables: Mapping[str, str] = field(default_factory=dict)
    """Headers that some accounts need, each with the variable that holds its value."""


# With no provider configured, the first whose key is in the environment is used.
PRESETS: Mapping[str, Preset] = {
    "anthropic": Preset(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "claude-sonnet-5-5",
        api="messages",
        seller="anthropic",
        context_window=200_000,
        max_output=16_384,
        header_variables={"anthropic-workspace-id": "ANTHROPIC_WORKSPACE_ID"},
    ),
    "openai": Preset(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "gpt-6.1-terra",
        api="responses",
        max_output_field="max_completion_tokens",
        seller="openai",
        open_weights="gpt-oss",
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        "anthropic/claude-sonnet-5.5",
        seller="openrouter",
        reports_cost=True,
        reasoning_fields=("reasoning_details",),
        cache_marks_for="anthropic/",
    ),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-3.8-flash",
        seller="google",
        open_weights="gemma",
        foreign_call={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    ),
    "deepseek": Preset(
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        "deepseek-flash",
        seller="deepseek",
        open_weights="deepseek-r1",
        images=0,
        foreign_reply={"reasoning_content": " "},
        no_reasoning={"thinking": {"type": "disabled"}},
        efforts={"": ("low", "high", "max")},
    ),
    "groq": Preset(
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        "openai/gpt-oss-120b",
        seller="groq",
        max_output=8192,
        images=4,
        reasoning_fields=(),
        efforts={"openai/gpt-oss": ("low", "medium", "high")},
    ),
    "akvan": Preset(
        "https://agent.akvan.ai/api/agent/v1",
        ("AKVAN_API_KEY",),
        "openai/gpt-4o-mini",
        reports_cost=True,
        path_suffix="/",
    ),
    "workersai": Preset(
        "https://api.cloudflare.com/client/v4/accounts/{CLOUDFLARE_ACCOUNT_ID}/ai/v1",
        ("CLOUDFLARE_API_TOKEN", "CLOUDFLARE_API_KEY"),
        "@cf/openai/gpt-oss-120b",
        seller="cloudflare",
        context_window=24_000,
        max_output=4096,
        images=0,
        reasoning_fields=(),
    ),
    "ollama": Preset(
        "http://localhost:11434/v1",
        ("OLLAMA_API_KEY",),
        context_window=32_768,
        local=True,
        reasoning_fields=("reasoning",),
    ),
    "embedded": Preset(model="Qwen/Qwen3-4B-GGUF", context_window=16_384, max_output=4096, images=0, local=True),
    "openai-compatible": Preset(),
}
