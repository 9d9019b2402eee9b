"""Makes pictures, and finds those in a request."""

import base64
import io
import json
import re

from PIL import Image

RED, BLUE, WHITE, BLACK = (255, 0, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def plain(colour, size=(40, 30), kind="PNG"):
    return saved(Image.new("RGB", size, colour), kind)


def opened(encoded):
    return Image.open(io.BytesIO(base64.b64decode(encoded)))


def images_in(body):
    return [opened(data) for data in re.findall(r'(?:base64,|"image/\w+", "data": ")([\w+/=]+)', json.dumps(body))]


def colours_in(body):
    return [image.getpixel((0, 0)) for image in images_in(body)]


AGENT = """
from sayso import Agent, Context, Picture, Preview, tool

@tool("safe")
def look(paths: list[str]):
    return ["Here.", *map(Picture, paths), {"count": len(paths)}]

@tool("safe")
def draw(context: Context):
    return Picture((context.workspace / "chart.png").read_bytes(), name="chart")

async def show(context: Context, path: str):
    return Preview(f"Publish {path}", picture=await context.keep(Picture(path)))

@tool(preview=show)
def publish(context: Context, path: str):
    return "Published."

agent = Agent(tools=[look, draw, publish])
"""
"""An `agent.py` whose tools return pictures, and put one on a card."""
