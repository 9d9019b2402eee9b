"""Hosted models' prices and windows, from the table that `genai-prices` keeps."""

import asyncio
import contextlib
import importlib.metadata
import json
import logging
import sys
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeInt, TypeAdapter

from ...config.model import ModelChoice
from ..text.markup import clip
from .presets import PRESETS
from .prices import Period

log = logging.getLogger(__name__)

LIBRARY = "genai-prices"
KEPT_ROWS = "model-facts.json"
"""The file in the home that holds the rows in use, so that a later start need not read the table."""
_READER = Path(__file__).with_name("table_reader.py")
_MOST_KEPT = 200
_PATIENCE = 60.0
_REST = 300.0
"""Seconds for which a table that could not be read is left alone."""


@dataclass(frozen=True, slots=True)
class Row:
    """What the table says of one model. It says nothing of images, tools or reasoning."""

    context_window: NonNegativeInt | None
    deprecated: bool
    periods: Annotated[tuple[Period, ...], Field(min_length=1)]


class _Question(NamedTuple):
    url: str
    seller: str
    name: str


@dataclass(frozen=True, slots=True)
class _KeptRows:
    version: str
    rows: list[tuple[_Question, Row | None]]


class ModelTable:
    """Looks each model up once, in a child process, and keeps the answer until the library or its reader changes."""

    def __init__(self, home: Path) -> None:
        self._path = home / KEPT_ROWS
        self._rows: dict[_Question, Row | None] = {}
        self._version = ""
        self._reading = asyncio.Lock()
        self._rests_until = 0.0

    async def row(self, choice: ModelChoice) -> Row | None:
        """None if the table doesn't have the model, or if the config leaves it nothing to add."""
        question = _question(choice)
        if question is None or (choice.price and choice.context_window):
            return None
        if question not in self._rows:
            async with self._reading:
                await self._learn(question)
        return self._rows.get(question)

    async def _learn(self, question: _Question) -> None:
        if not self._version:
            self._version, self._rows = await asyncio.to_thread(self._load)
        if question in self._rows or time.monotonic() < self._rests_until:
            return
        if (rows := await _read_table([question])) is None:
            self._rests_until = time.monotonic() + _REST
            return
        self._rows[question] = rows[0]
        await asyncio.to_thread(self._save, _KeptRows(self._version, list(self._rows.items())[-_MOST_KEPT:]))

    def _load(self) -> tuple[str, dict[_Question, Row | None]]:
        """A file that is missing, damaged or from another version is as good as an empty one."""
        version = "unknown"
        with contextlib.suppress(OSError, ValueError, importlib.metadata.PackageNotFoundError):
            version = f"{importlib.metadata.version(LIBRARY)} {zlib.crc32(_READER.read_bytes()):x}"
            kept = TypeAdapter(_KeptRows).validate_json(self._path.read_bytes())
            if kept.version == version:
                return version, dict(kept.rows)
        return version, {}

    def _save(self, kept: _KeptRows) -> None:
        with contextlib.suppress(OSError):  # The next start then reads the table again.
            self._path.write_bytes(TypeAdapter(_KeptRows).dump_json(kept))


async def rows_of(choice: ModelChoice, names: Sequence[str]) -> dict[str, Row]:
    """The rows of many models of one provider, by name. They are not kept."""
    asked = {name: question for name in names if (question := _question(choice.model_copy(update={"name": name})))}
    rows = await _read_table(list(asked.values())) if asked else None
    return {name: row for name, row in zip(asked, rows or (), strict=False) if row}


def _question(choice: ModelChoice) -> _Question | None:
    """None for a model that no company in the table can be serving, whatever its name is."""
    preset = PRESETS.get(choice.provider)
    if preset is None or preset.local or not choice.name:
        return None
    # A preset with another URL is a relay to its provider. But people also point `openai` at servers of their own.
    is_own_copy = choice.base_url and preset.open_weights and choice.name.lower().startswith(preset.open_weights)
    seller = "" if is_own_copy else preset.seller
    url = (choice.base_url or "").partition("?")[0]  # What is kept must hold no key.
    url = url if url.startswith("https://") and "@" not in url else ""
    return _Question(url, seller, choice.name) if url or seller else None


async def _read_table(questions: Sequence[_Question]) -> list[Row | None] | None:
    """None if the table can't be read. Models then work as those that it doesn't have."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", _READER, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        try:
            async with asyncio.timeout(_PATIENCE):
                out, errors = await process.communicate(json.dumps(questions).encode())
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            raise ValueError(errors.decode(errors="replace").strip().rpartition("\n")[2] or "its reader was killed")
        return TypeAdapter(list[Row | None]).validate_json(out)
    except (OSError, ValueError) as error:
        log.warning("Can't read prices and windows from %s: %s", LIBRARY, clip(str(error) or "it took too long", 300))
        return None
