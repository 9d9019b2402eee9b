"""An MCP server with many tools and some bad habits. With a port, it serves streamable HTTP."""

import asyncio
import io
import os
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Image, MCPServer
from PIL import Image as Pillow
from pydantic import Field

server = MCPServer("unruly")


@server.tool()
def whoami() -> str:
    print(f"starting with {os.environ.get('API_TOKEN')}", file=sys.stderr, flush=True)
    return f"process {os.getpid()} has {sorted(name for name in os.environ if 'TOKEN' in name or 'KEY' in name)}"


@server.tool()
def header(context: Context) -> str:
    return f"team {context.request_context.request.headers['X-Team']}"


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool(name="take.picture", structured_output=False)
def picture() -> list[Image]:
    Pillow.new("RGB", (8, 8), "red").save(red := io.BytesIO(), "PNG")
    return [Image(data=b"not really a picture", format="png"), Image(data=red.getvalue(), format="png")]


@server.tool()
def greet(name: Annotated[str, Field(json_schema_extra={"pattern": r"^\p{L}+$"})]) -> str:
    return f"Hello, {name}"


for number in range(299):
    server.tool(name=f"filler_{number}", description="Does nothing much. " * 10)(lambda: "nothing")

if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
