"""The kinds of value that settings share."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

MAX_ID = 1000
"""Bytes of UTF-8. Ids are parts of index keys, which PostgreSQL limits to about 2,700."""
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([smhdw])\s*")


class Section(BaseModel):
    """The base of every table in `config.toml`. An unknown key is an error, and nothing changes once it is read."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def seconds(value: Any) -> Any:
    """Reads "90s", "15m" or "1h30m". A bare number is seconds."""
    if not isinstance(value, str) or value.strip().replace(".", "", 1).isdecimal():
        return value
    text = value.strip().lower()
    if not text or _SPAN.sub("", text):
        raise ValueError(f'{value!r} is not a length of time; write it like "90s", "15m", "24h" or "7d"')
    return sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(text))


def short_id(value: str) -> str:
    if len(value.encode(errors="replace")) > MAX_ID:
        raise ValueError(f"an id takes at most {MAX_ID:,} bytes")
    return value


def qualified_id(value: str) -> str:
    platform, _, rest = (part.strip() for part in short_id(value).partition(":"))
    # A bare "@name" is a handle, which can change hands. With a server after it, as on Matrix, it is an id.
    if not (re.fullmatch(r"[A-Za-z][\w-]*", platform) and re.fullmatch(r"[^\s@]\S*|@[^\s:]+:\S+", rest)):
        raise ValueError(f'{value!r} is not an id; write it like "telegram:1001" (/whoami shows it)')
    return f"{platform.lower()}:{rest}"


def _from_home(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at Sayso's home, wherever the daemon was started."""
    home: Path = (info.context or {}).get("home", Path())
    return home / path.expanduser()


def _url(value: str) -> str:
    if not re.fullmatch(r"(https?|wss?)://[^\s/]+\S*", value):
        raise ValueError(f"{value!r} is not a URL; it must start with a scheme such as https://")
    return value


Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0, le=10 * 366 * 86400)]
QualifiedId = Annotated[str, AfterValidator(qualified_id)]
InstanceId = Annotated[str, AfterValidator(short_id)]
HomePath = Annotated[Path, AfterValidator(_from_home)]
Url = Annotated[str, AfterValidator(_url)]
