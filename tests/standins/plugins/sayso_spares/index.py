"""A vector index with a file for each embedding. It has no `close`, and is down while its folder is gone."""

import asyncio
import dataclasses
import json
import math
from pathlib import Path

from sayso import Neighbour, StoreError


async def open_index(url, env):
    return Shelf(Path(url.removeprefix("shelf://")))


class Shelf:
    def __init__(self, folder):
        self._folder = folder

    def _rows(self):
        if not self._folder.is_dir():
            raise StoreError("The shelf is gone.")
        return {path: json.loads(path.read_text()) for path in self._folder.glob("*.json")}

    async def insert(self, model, embeddings):
        for embedding in embeddings:
            path = self._folder / f"{embedding.session}.{embedding.seq}.{embedding.part}.json"
            path.write_text(json.dumps({"model": model, **dataclasses.asdict(embedding)}))
        if (self._folder / "stall").exists():  # So that a test can kill Sayso at this very point.
            await asyncio.Event().wait()

    async def query(self, model, instance, vector, limit=10):
        near = [
            Neighbour(row["session"], row["seq"], row["part"], cosine(vector, row["vector"]))
            for row in self._rows().values()
            if (row["model"], row["instance"]) == (model, instance)
        ]
        return sorted(near, key=lambda neighbour: -neighbour.similarity)[:limit]

    async def delete(self, session=None):
        for path, row in self._rows().items():
            if session in (None, row["session"]):
                path.unlink(missing_ok=True)


def cosine(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other))
