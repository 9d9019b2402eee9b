"""Reads a home's `config.toml` and `.env`, and explains what is wrong with them."""

import difflib
import io
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from dotenv.parser import parse_stream
from pydantic import BaseModel, ValidationError

from .decoding import NotText, decode
from .network import Network
from .settings import Settings

MAX_FILE = 1_000_000
_CURLY = "“”„‘’"


class ConfigError(Exception):
    """The message names the file, the line or key, and the cause."""


@dataclass(frozen=True, slots=True)
class Config:
    """All that was read from one home: its settings and its environment."""

    home: Path
    settings: Settings
    env: Mapping[str, str]
    """`.env` with the process's environment over it. Nothing else reads the environment."""
    secret_names: frozenset[str]
    """The names in `.env`."""
    network: Network = field(init=False, repr=False, compare=False)
    """The proxies and the trusted roots that `env` names. Every HTTP client comes from here."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "network", Network(self.env))


def find_home() -> Path:
    return Path(os.environ.get("SAYSO_HOME") or "~/.sayso").expanduser().resolve()


def load(home: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` holds command-line flags, as dotted keys."""
    home = home or find_home()
    dotenv = read_secrets(home)
    env = dotenv | {name: value for name, value in os.environ.items() if value}
    path = home / "config.toml"
    return Config(home, parse_settings(path, read_text(path), overrides), env, frozenset(dotenv))


def overridden(home: Path) -> list[str]:
    """The names in `.env` that the environment gives another value."""
    return [name for name, value in read_secrets(home).items() if (os.environ.get(name) or value) != value]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE:
            raise ConfigError(f"{path} is over the limit of {MAX_FILE:,} bytes.")
        return decode(path.read_bytes()).plain.replace("\r", "\n")
    except FileNotFoundError:
        return ""
    except NotText as problem:
        raise ConfigError(f"{path} {problem}.") from None
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}.") from None


def read_secrets(home: Path) -> dict[str, str]:
    """What `.env` itself holds, whatever the environment says."""
    path, values = home / ".env", {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and (binding.value is None or binding.value.startswith(tuple(_CURLY)))):
            line = binding.original.string
            number = binding.original.line + line[: -len(line.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {number}: expected NAME=value.{_pasted(line)}")
        if binding.key and binding.value:
            values[binding.key] = binding.value.strip()
    return values


def parse_settings(path: Path, text: str, overrides: Mapping[str, Any] | None = None) -> Settings:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        hint = _pasted(text.split("\n")[int(line[1]) - 1]) if line else ""
        raise ConfigError(f"{path} is not valid TOML: {error}.{hint}") from None
    try:
        if overrides:
            Settings.model_validate(data)  # The file's own faults come first, and every table is then a table.
        for dotted, value in (overrides or {}).items():
            *tables, key = dotted.split(".")
            table = data
            for name in tables:
                table = table.setdefault(name, {})
            table[key] = value
        return Settings.model_validate(data, context={"home": path.parent})
    except ValidationError as error:
        lines = (f"{path}: {_explain(problem)}{_in_rule(problem['loc'], data)}" for problem in error.errors())
        raise ConfigError("\n".join(lines)) from None


def _pasted(line: str) -> str:
    """Names what a web page or a word processor put in a line, since it is hard to see."""
    if any(quote in line for quote in _CURLY):
        return " That line has curly quotes; use straight ones."
    return " That line has a no-break space; use a plain one." if "\xa0" in line else ""


def _explain(problem: Mapping[str, Any]) -> str:
    where = problem["loc"]
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in where)
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}; the nearest is {_nearest(where)}."
    cause = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list, in square brackets")
    return f"{key}: {cause}." if key else f"{cause}."


def _in_rule(where: Sequence[str | int], data: Mapping[str, Any]) -> str:
    """Names the rule that has the problem, so that nobody has to count rules."""
    match where:
        case ["rules", int(index), *keys] if keys != ["name"] and isinstance(data["rules"][index], dict):
            name = data["rules"][index].get("name")
            return f" That is in the rule named {name!r}." if name else ""
    return ""


def _nearest(where: Sequence[str | int]) -> str:
    """The closest key, preferring the same table and then the same name in another."""
    keys = list(_keys(Settings, ()))
    name = str(where[-1])
    beside = [
        key[-1]
        for key in keys
        if len(key) == len(where) and all(a in ("*", b) for a, b in zip(key[:-1], where, strict=False))
    ]
    elsewhere = [".".join(key).replace("*", "NAME") for key in keys if key[-1] == name]
    if elsewhere and not difflib.get_close_matches(name, beside, cutoff=0.8):
        return elsewhere[0]
    return next(iter(difflib.get_close_matches(name, beside, cutoff=0)), "not known")


def _keys(shape: Any, prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        for name, described in shape.model_fields.items():
            key = (*prefix, described.alias or name)
            yield key
            yield from _keys(described.annotation, key)
    else:
        many = getattr(shape, "__origin__", None) in (dict, tuple, list)
        for argument in get_args(shape):
            yield from _keys(argument, (*prefix, "*") if many else prefix)
