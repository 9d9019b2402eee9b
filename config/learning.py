"""Settings for memory, recall and the background review."""

from pydantic import Field

from .fields import Section, Url
from .plugins import PLUGIN_URL


class MemorySettings(Section):
    """What the agent remembers. Both files are in every prompt that may see them."""

    max_chars: int = Field(default=4000, ge=100, le=200_000, description="The size cap of an instance's `MEMORY.md`.")
    user_max_chars: int = Field(default=2000, ge=100, le=200_000, description="The size cap of a person's `USER.md`.")


class RecallSettings(Section):
    """Search by meaning: at an endpoint, or else locally with the `recall` extra."""

    enabled: bool = Field(default=True, description="Off: `session_search` matches only by words.")
    base_url: Url | None = Field(default=None, description="A server with OpenAI's `/embeddings`.")
    api_key_env: str = Field(default="", description="The environment variable that holds its key.")
    model: str = Field(
        default="",
        description="At an endpoint, the model's name (`text-embedding-3-small`). Locally, a repository or a folder "
        "with `tokenizer.json` and `onnx/model_quantized.onnx` (`Xenova/all-MiniLM-L6-v2`).",
    )
    min_similarity: float = Field(default=0.25, ge=0, le=1, description="The least cosine that counts as a match.")
    index: str = Field(
        default="",
        pattern=PLUGIN_URL,
        description="A vector index from another package, as `NAME://…`, where `NAME` is a `sayso.vectors` entry "
        "point. Left out, the vectors are in the store.",
    )


class ReviewSettings(Section):
    """The background review, which saves memories and proposes skills from recent turns."""

    enabled: bool = Field(default=True, description="Off: the agent learns only in ordinary turns and by `/learn`.")
    turns: int = Field(default=10, ge=1, le=1000, description="A person's turns in a chat between two reviews.")
