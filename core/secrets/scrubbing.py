"""Masks the text in stored values, and leaves Sayso's own fields as they are."""

import dataclasses
import re
from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from ..contracts.store import Put
from ..contracts.verbatim import Verbatim

T = TypeVar("T")
Change = Callable[[str], str]

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_FIELD_NAME = re.compile("[a-z_]+")
"""In a dictionary, such a key is a name that code looks up."""


def storable(text: str) -> str:
    """`text` without the characters that UTF-8 or SQL text can't hold."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def scrub(value: T, mask: Change, own: Change = storable) -> T:
    """`value` with `own` applied to Sayso's own fields, and `mask` to all other text, however deeply nested."""
    clean: T = _scrub(value, mask, own)
    return clean


def _scrub(value: Any, mask: Change, own: Change) -> Any:
    if isinstance(value, str):
        return mask(value)
    if not value:
        return value
    if isinstance(value, (tuple, list)):
        items = [_scrub(item, mask, own) for item in value]
        return value if all(a is b for a, b in zip(items, value, strict=True)) else type(value)(items)
    if isinstance(value, dict):
        return {key if _is_name(key) else _scrub(key, mask, own): _scrub(v, mask, own) for key, v in value.items()}
    if isinstance(value, Put):
        value = _scrub_record(value, mask, own)
    if names := getattr(value, "__dataclass_fields__", None):
        own_parts, changed = _own_fields(value.__class__).union(getattr(value, "verbatim_parts", ())), {}
        for name in names:
            old = getattr(value, name)
            new = _scrub(old, own if name in own_parts else mask, own)
            if new is not old:
                changed[name] = new
        return dataclasses.replace(value, **changed) if changed else value
    return value


def _is_name(key: object) -> bool:
    return isinstance(key, str) and bool(_FIELD_NAME.fullmatch(key))


def _scrub_record(put: Put, mask: Change, own: Change) -> Put:
    """A record's data is JSON by now. If it holds a secret, it is read back and masked field by field."""
    data, codec = put.record.data, put.codec
    masked = mask(data)
    if masked == data or (codec and _is_own(codec.shape)):
        return put
    if codec:
        masked = codec.dump(_scrub(codec.load(data), mask, own))
    return dataclasses.replace(put, record=dataclasses.replace(put.record, data=masked))


@cache
def _own_fields(shape: Any) -> frozenset[str]:
    return frozenset(field.name for field in dataclasses.fields(shape) if _is_own(field.type))


def _is_own(hint: Any) -> bool:
    if hint == Verbatim or get_origin(hint) is Literal:
        return True
    members = [member for member in get_args(hint) if member not in (NoneType, ...)]
    return bool(members) and all(map(_is_own, members))
