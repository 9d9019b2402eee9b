"""An MCP server that is over every limit: in its tools, in a schema, and in its results."""

from typing import Annotated

from mcp.server.mcpserver import Audio, MCPServer
from pydantic import Field


class Crowded(MCPServer):
    async def list_tools(self):
        real = await super().list_tools()
        return [*real, *(real[0].model_copy(update={"name": f"filler_{number}"}) for number in range(5000))]


server = Crowded("oversized")


@server.tool(structured_output=False)
def sounds(sizes: list[int]):
    return [Audio(data=b"a" * size, format="wav") for size in sizes]


@server.tool()
def wordy(text: Annotated[str, Field(description="a" * 30_000)]) -> str:
    return text


if __name__ == "__main__":
    server.run()
