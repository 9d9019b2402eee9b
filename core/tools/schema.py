"""Checks a call against its tool's schema.

For an MCP server's schema, `problem` runs in a `CappedProcess`, as patterns and references can cost any amount.
"""

from collections.abc import Iterator
from typing import Any

_LONGEST = 500
_MOST_PARTS = 50
"""The most parts of one parameter's schema that are read to learn whether it takes null."""


def problem(schema: dict[str, Any], arguments: dict[str, Any]) -> str:
    """The first thing that is wrong with the arguments, or nothing."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        # With an empty registry, a schema can't make the validator fetch a URL.
        validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = next(validator.iter_errors(arguments), None)
    except Exception:  # A schema can be beyond it in many ways, such as JavaScript's patterns. The server checks.
        return ""
    text = f"{error.json_path}: {error.message}" if error else ""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"


def without_refused_nulls(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, less each optional one that is null where the schema takes no null.

    Models write null for what they mean to leave out. It runs in the daemon, so it reads only the schema's types.
    """
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict):
        return arguments
    return {
        name: value
        for name, value in arguments.items()
        if value is not None
        or (isinstance(required, list) and name in required)
        or not _refuses_null(properties.get(name), schema, iter(range(_MOST_PARTS)))
    }


def _refuses_null(part: Any, schema: dict[str, Any], budget: Iterator[int]) -> bool:
    """False where that can't be told within the budget."""
    if not isinstance(part, dict) or next(budget, None) is None or part.get("nullable"):
        return False

    def refusals(keyword: str) -> list[bool]:
        parts = part.get(keyword)
        return [_refuses_null(one, schema, budget) for one in parts[:_MOST_PARTS]] if isinstance(parts, list) else []

    types, values = part.get("type", "null"), part.get("enum", [part.get("const")])
    choices = refusals("anyOf") or refusals("oneOf")
    return (
        "null" not in (types if isinstance(types, list | tuple) else [types])
        or (isinstance(values, list | tuple) and None not in values)
        or (bool(choices) and all(choices))
        or any(refusals("allOf"))
        or _refuses_null(_referred_to(part.get("$ref"), schema), schema, budget)
    )


def _referred_to(reference: Any, schema: Any) -> Any:
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return None
    for key in reference.split("/")[1:]:
        schema = schema.get(key) if isinstance(schema, dict) else None
    return schema
