"""The page of config keys, from the settings' own fields."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ...config.fields import seconds
from ...config.settings import Settings

_INTRODUCTION = """\
# Config

Sayso reads `config.toml` and `.env` in its home: `$SAYSO_HOME`, else `~/.sayso`. `sayso setup` writes both, and
`sayso service reload` [applies a change](operations.md#reloading).

- Every key is optional, unless it is marked. An unknown key is an error that names the nearest right one.
- A duration is seconds, or text such as `"90s"`, `"1h30m"` or `"7d"`. A relative path starts at home.
- Both files are text in [any common encoding](editing.md#encodings), of at most 1 MB.
- `.env` holds secrets as `NAME=value`, and the environment wins over it. Its values are masked in logs, chats and
  model requests.
"""
_KINDS = {str: "text", int: "integer", float: "number", bool: "boolean", Path: "path"}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # Outside code, a word in angle brackets would be taken for HTML.
        plain = (re.sub(r"(`[^`]*`)|<", lambda match: match[1] or "&lt;", " ".join(cell.split())) for cell in cells)
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in plain) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def config_page() -> str:
    blocks, described = [_INTRODUCTION.rstrip()], dict[type, str]()
    for name, field in Settings.model_fields.items():
        blocks += _section(field.alias or name, field, described)
    return "\n\n".join(blocks)


def _section(key: str, field: FieldInfo, described: dict[type, str]) -> Iterator[str]:
    origin, model = get_origin(field.annotation), _model(field.annotation)
    key += ".NAME" if origin is dict else ""
    yield f"## `{(header := f'[[{key}]]' if origin is tuple else f'[{key}]')}`"
    yield field.description or inspect.cleandoc(model.__doc__ or "" if model else "")
    if model is None:
        return
    fields = {inner.alias or name: inner for name, inner in model.model_fields.items()}
    if like := next((earlier for shape, earlier in described.items() if issubclass(shape, model)), None):
        extra = [n for shape in described if issubclass(shape, model) for n in shape.model_fields if n not in fields]
        yield f"It has the keys of `{like}`" + (f", except {', '.join(f'`{n}`' for n in extra)}." if extra else ".")
        return
    described[model] = header
    plain = {name: inner for name, inner in fields.items() if not _model(inner.annotation)}
    rows = [(f"`{n}`", _kind(f.rebuild_annotation()), _default(f), f.description or "") for n, f in plain.items()]
    yield table(("Key", "Type", "Default", "Meaning"), rows)
    for name, inner in fields.items():
        if name not in plain:
            yield from _section(f"{key}.{name}", inner, described)


def _model(shape: Any) -> type[BaseModel] | None:
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return shape
    return next(filter(None, map(_model, get_args(shape))), None)


def _kind(shape: Any) -> str:
    origin, arguments = get_origin(shape), get_args(shape)
    if origin is Annotated:
        return "duration" if any(getattr(a, "func", None) is seconds for a in arguments) else _kind(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{json.dumps(choice)}`" for choice in arguments)
    if origin in (tuple, list, dict):
        return "table" if origin is dict else "list"
    return " or ".join(_kind(a) for a in arguments if a is not NoneType) if arguments else _KINDS.get(shape, "text")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", (), {}):
        return ""
    value = field.default
    if value and _kind(field.rebuild_annotation()) == "duration":
        value = next((f"{value // size:.0f}{unit}" for unit, size in _UNITS if value % size == 0), value)
    return f"`{json.dumps(value, default=str)}`"
