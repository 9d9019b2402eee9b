"""Changes `config.toml` and `.env`, and keeps every comment and every other line."""

import io
import os
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomlkit
from dotenv.parser import parse_stream

from .decoding import Unsavable, resaved
from .load import ConfigError, parse_settings, read_text

_ENV_HEADING = "# Sayso's secrets, as NAME=value. The environment wins over this file.\n"


def set_keys(home: Path, changes: Mapping[str, Any]) -> None:
    """By `table.key`. None removes a key. A new file begins as the commented example. Raises `ConfigError`."""
    path = home / "config.toml"
    text = read_text(path) or (resources.files(__package__) / "example.toml").read_text(encoding="utf-8")
    document: Any = tomlkit.parse(text)
    for dotted, value in changes.items():
        table, key = dotted.split(".")
        if value is None:
            document.get(table, {}).pop(key, None)
        elif table not in document:  # tomlkit would put a new table ahead of dotted keys, which would fall into it.
            document = tomlkit.parse(f"{tomlkit.dumps(document).rstrip()}\n\n{tomlkit.dumps({table: {key: value}})}")
        elif isinstance(listed := document[table].get(key), list):
            listed.extend(item for item in value if item not in listed)
        elif document[table].get(key) != value:
            document[table][key] = value
    parse_settings(path, text := tomlkit.dumps(document))
    save(path, text, path.stat().st_mode & 0o777 if path.exists() else 0o600)


def set_secrets(home: Path, values: Mapping[str, str]) -> None:
    path, lines, seen = home / ".env", [], set()
    for binding in parse_stream(io.StringIO(read_text(path) or _ENV_HEADING)):
        line = binding.original.string
        if binding.key and binding.key in values and binding.value != values[binding.key]:
            comment = re.search(r"\s+#[^'\"\n]*$", line.strip())
            indent = line[: len(line) - len(line.lstrip())]
            line = f"{indent}{binding.key}={_quoted(values[binding.key])}{comment[0] if comment else ''}\n"
        seen.add(binding.key)
        lines.append(line if line.endswith("\n") else f"{line}\n")
    lines += [f"{name}={_quoted(value)}\n" for name, value in values.items() if name not in seen]
    save(path, "".join(lines), 0o600)


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w:./+=@-]+", value) else "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"


def save(path: Path, text: str, mode: int) -> None:
    """In one step, and through a link, so that a file kept among dotfiles stays there. Raises `ConfigError`."""
    try:
        data = resaved(path.read_bytes() if path.exists() else b"", text)
    except Unsavable as problem:
        raise ConfigError(f"{path} {problem}. Save it as UTF-8, and try again.") from None
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path = path.resolve()
    partial = path.with_name(f"{path.name}.new")
    with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
