"""Settings for MCP servers."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from .fields import Duration, HomePath, Section

ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$", max_length=32)]


class McpServer(Section):
    """An MCP server. `${NAME}` in `args`, `env`, `url` and `headers` is replaced from the environment."""

    command: str = Field(default="", description="The program of a stdio server.")
    args: tuple[str, ...] = Field(default=(), description="Its arguments.")
    env: dict[str, str] = Field(default={}, description="Its variables, beside a few such as `PATH` and `HOME`.")
    cwd: HomePath | None = Field(default=None, description="Its working folder.")
    url: str = Field(default="", description="The endpoint of a streamable HTTP server.")
    headers: dict[str, str] = Field(default={}, description="Sent with each HTTP request.")
    type: Literal["stdio", "http", "streamable-http"] | None = Field(default=None, description="Accepted, not needed.")
    disabled: bool = Field(default=False, description="Leave it out.")
    description: str = Field(default="", max_length=200, description="Tells the model what the server is for.")
    agents: tuple[str, ...] | None = Field(default=None, description="The agents that may use it. Left out, all.")
    timeout: Duration = Field(default=120, description="The longest that its start, or one call, may take.")

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        return self
