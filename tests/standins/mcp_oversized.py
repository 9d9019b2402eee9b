"""An MCP server that is over every limit: in its tools, in a schema, and in its results.

With a port, and `json` or `events`, it serves streamable HTTP.
"""

import sys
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


@server.tool(structured_output=False)
def letters(count: int):
    return "a" * count + "z"


@server.tool()
def greedy(text: Annotated[str, Field(json_schema_extra={"pattern": "^(a+)+$"})]) -> str:
    return "The server let it pass."


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]), json_response=sys.argv[2] == "json")
    else:
        server.run()
