"""Checks a call against its tool's schema.

For an MCP server's schema it runs in a `CappedProcess`, as a schema's patterns and references can cost any amount.
"""

from typing import Any

_LONGEST = 500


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
