"""Settings for voice notes."""

from pydantic import Field

from .fields import Section, Url


class VoiceSettings(Section):
    """How voice notes are transcribed: by an endpoint, or else locally with the `voice` extra."""

    base_url: Url | None = Field(default=None, description="A server with OpenAI's `/audio/transcriptions`.")
    api_key_env: str = Field(default="", description="The environment variable that holds its key.")
    model: str = Field(
        default="",
        description="At an endpoint, the model's name (`gpt-transcribe`). Locally, a repository with Whisper in ONNX.",
    )
    language: str = Field(default="", pattern="^([a-z]{2,3})?$", description="A code such as `de`. Empty: detected.")
