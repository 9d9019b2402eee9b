"""A tool that lives elsewhere: a schema describes it, and the program's executor carries out its calls."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ..contracts.calls import ToolSpec
from ..contracts.tools import Assessment, Context, Output, ToolError
from . import schema
from .declare import call_anyhow, check_name, parse_object
from .returned import as_output


@dataclass(frozen=True, slots=True)
class ExternalTool:
    """A tool that is described by a JSON Schema, and run by `executor(name, arguments)`.

    It goes in an agent's `tools`, and passes the gate as any other does. Many tools may share one executor.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of its arguments, which are an object."""
    executor: Callable[[str, dict[str, Any]], Any]
    """Plain or async. It returns text or anything that pydantic can write as JSON, or raises `ToolError`."""
    _: KW_ONLY
    risk: Literal["safe", "risky"] = "risky"
    """A "safe" tool runs unasked, and a "risky" one asks first."""
    read_only: bool = False
    """It may run again after a crash. Any other tool starts at most once."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.risk not in ("safe", "risky"):
            raise ValueError(f'The risk of {self.name} is "safe" or "risky", not {self.risk!r}.')
        if not isinstance(self.description, str):
            raise TypeError(f"The description of {self.name} must be text.")
        if not callable(self.executor):
            raise TypeError(f"The executor of {self.name} must be a function of a name and arguments.")
        if problem := _schema_problem(self.parameters):
            raise ValueError(f"The parameters of {self.name} are not a JSON Schema for an object: {problem}")

    @property
    def spec(self) -> ToolSpec:
        # By way of JSON, so that it equals the journal's copy even if the program wrote a tuple for a list.
        parameters = json.loads(json.dumps(self.parameters))
        return ToolSpec(self.name, self.description, {"type": "object", "properties": {}} | parameters)

    @property
    def hidden(self) -> bool:
        return False

    def parse(self, arguments: str) -> dict[str, Any]:
        return schema.without_refused_nulls(self.parameters, parse_object(arguments))

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        if problem := await asyncio.to_thread(schema.problem, self.spec.parameters, arguments):
            raise ToolError(f"Invalid arguments for {self.name}, so nothing ran. {problem}")
        return Assessment("allow" if self.risk == "safe" else "ask", read_only=self.read_only)

    async def run(self, context: Context, arguments: dict[str, Any]) -> Output:
        return await as_output(context, await call_anyhow(self.executor, self.name, arguments))


def _schema_problem(parameters: object) -> str:
    """Why this can't describe a tool's arguments. Empty if it can."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    if not isinstance(parameters, dict) or parameters.get("type", "object") != "object":
        return 'it must be a dictionary whose "type" is "object".'
    try:
        plain = json.loads(json.dumps(parameters, allow_nan=False))
        validators.validator_for(plain, Draft202012Validator).check_schema(plain)
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"
    except (TypeError, ValueError) as error:
        return str(error)
    return ""
