"""Declares a tool once, as a typed function. Its schema comes from the signature and docstring."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json

from ..contracts.calls import ToolSpec
from ..contracts.tools import Assessment, Context, Output, Preview, Risk, ToolError
from ..text.markup import clip
from .returned import as_output

MAX_ARGUMENTS = 4_000_000
"""The most characters of JSON in one call."""
MAX_VALUES = 100_000
"""The most items of lists and objects in one call. Once parsed, each takes a hundred times its length in JSON."""
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class _Brief(GenerateJsonSchema):
    """Leaves out what goes without saying, since every byte of a schema is sent with every request.

    A title repeats the name, and an argument that is left out is taken to be empty.
    """

    def default_schema(self, schema: Any) -> dict[str, Any]:
        written = super().default_schema(schema)
        if written.get("default") in ("", []):
            del written["default"]
        return written

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class FunctionTool:
    """A `Tool` made from a Python function. It is what the decorator `tool` returns."""

    function: Callable[..., Any]
    name: str
    risk: Risk
    inspector: Callable[..., Any] | None = None
    previewer: Callable[..., Any] | None = None
    read_only: bool = False
    hidden: bool = False
    provided: Mapping[type, Callable[[Context], Any]] = field(default_factory=dict)
    """Beside `Context`, the types of parameter that are filled in and hidden from the model."""
    postscript: str = ""
    """What the model reads after the docstring, for facts that depend on the config."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The plain function, with no gate: for its own tests."""
        return self.function(*args, **kwargs)

    @cached_property
    def _filled(self) -> dict[str, Callable[[Context], Any]]:
        makers: dict[Any, Callable[[Context], Any]] = {Context: lambda context: context, **self.provided}
        hints = get_type_hints(self.function)
        return {n: makers[hint] for n, hint in hints.items() if n != "return" and any(hint is t for t in makers)}

    @cached_property
    def _model(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.function).parameters.items()
            if name not in self._filled
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self._model.model_json_schema(schema_generator=_Brief)
        schema = {key: value for key, value in schema.items() if key not in ("title", "additionalProperties")}
        description = f"{inspect.getdoc(self.function) or ''} {self.postscript}"
        return ToolSpec(self.name, " ".join(description.split()), schema)

    def parse(self, arguments: str) -> dict[str, Any]:
        check_size(arguments)
        try:
            return dict(self._validated(arguments.strip() or "{}"))
        except ValidationError as error:
            found = error.errors(include_url=False, include_input=False)
            problems = [f"{clip('.'.join(map(str, e['loc'])), 200) or 'arguments'}: {e['msg']}" for e in found[:10]]
            if len(found) > len(problems):
                problems.append(f"and {len(found) - len(problems):,} more")
            raise ToolError(f"Invalid arguments for {self.name}, so nothing ran. {'; '.join(problems)}") from None

    def _validated(self, arguments: str) -> BaseModel:
        """Models write null for what they mean to leave out, so it stands for the default where it is refused."""
        try:
            return self._model.model_validate_json(arguments)
        except ValidationError as error:
            refused = {problem["loc"][0] for problem in error.errors(include_input=False) if problem["loc"]}
            optional = {name for name, field in self._model.model_fields.items() if not field.is_required()}
            if not refused & optional:
                raise
        given = from_json(arguments)
        kept = {name: value for name, value in given.items() if value is not None or name not in refused & optional}
        return self._model.model_validate_json(json.dumps(kept))

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        if self.inspector:
            assessment = await self._call(self.inspector, context, arguments)
            if not isinstance(assessment, Assessment):
                raise ToolError(f"The `inspect` of {self.name} must return an Assessment, so nothing ran.")
            assessment = replace(assessment, read_only=assessment.read_only or self.read_only)
        else:
            assessment = Assessment("allow" if self.risk == "safe" else "ask", read_only=self.read_only)
        if self.previewer:
            preview = await self._call(self.previewer, context, arguments)
            assessment = replace(assessment, preview=preview if isinstance(preview, Preview) else Preview(preview))
        return assessment

    async def run(self, context: Context, arguments: dict[str, Any]) -> Output:
        return await as_output(context, await self._call(self.function, context, arguments))

    async def _call(self, function: Callable[..., Any], context: Context, arguments: dict[str, Any]) -> Any:
        arguments = {name: make(context) for name, make in self._filled.items()} | arguments
        if function is not self.function:
            wanted = inspect.signature(function).parameters
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values()):
                arguments = {name: value for name, value in arguments.items() if name in wanted}
        return await call_anyhow(function, **arguments)


def check_name(name: str) -> None:
    """Raises `ValueError` unless every provider accepts this as a tool's name."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"Models take tool names of up to 64 ASCII letters, digits, - and _, unlike {name!r}.")


def parse_object(arguments: str) -> dict[str, Any]:
    """A call's arguments as plain data, for a tool that has a schema and no signature. Raises `ToolError`."""
    check_size(arguments)
    try:
        parsed = from_json(arguments.strip() or "{}", allow_inf_nan=False)  # NaN would pass a schema's every bound.
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise ToolError("The arguments must be a JSON object, so nothing ran.")
    return parsed


def check_size(arguments: str) -> None:
    """Raises `ToolError` if a call's JSON is too large to parse."""
    if len(arguments) > MAX_ARGUMENTS:
        raise ToolError(f"The arguments are over the limit of {MAX_ARGUMENTS:,} characters, so nothing ran.")
    if len(arguments) > MAX_VALUES and sum(map(_JSON_STRING.sub("", arguments).count, ",[{")) > MAX_VALUES:
        raise ToolError(f"The arguments are over the limit of {MAX_VALUES:,} values, so nothing ran.")


async def call_anyhow(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Awaits users' async code and runs their plain code in a thread.

    Neither can end the daemon by `sys.exit`, nor end the caller by awaiting something that was cancelled.
    """
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        value = await asyncio.to_thread(function, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value
    except SystemExit as error:
        raise ToolError(f"The code tried to exit ({error.code}).") from None
    except asyncio.CancelledError:
        caller = asyncio.current_task()
        if caller is None or caller.cancelling():
            raise
        raise ToolError("Something that the code was waiting for was cancelled.") from None


@overload
def tool(risk: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(
    risk: Risk = "risky",
    *,
    name: str = "",
    inspect: Callable[..., Any] | None = None,
    preview: Callable[..., Any] | None = None,
    read_only: bool = False,
    hidden: bool = False,
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    risk: Risk | Callable[..., Any] = "risky",
    *,
    name: str = "",
    inspect: Callable[..., Any] | None = None,
    preview: Callable[..., Any] | None = None,
    read_only: bool = False,
    hidden: bool = False,
) -> FunctionTool | Callable[[Callable[..., Any]], FunctionTool]:
    """Make a function into a tool.

    A "safe" tool runs, a "risky" one asks, and a "conditional" one has `inspect` give an `Assessment`.
    `inspect` and `preview` take any of the function's own arguments. A parameter of type `Context` is
    filled in and hidden from the model. Only a `read_only` tool runs again after a crash.
    """
    if callable(risk):
        return tool()(risk)
    if risk not in get_args(Risk):
        raise ValueError(f'A tool\'s risk is "safe", "risky" or "conditional", not {risk!r}.')
    if (risk == "conditional") != (inspect is not None):
        raise TypeError('A tool takes `inspect` exactly when its risk is "conditional".')

    def declare(function: Callable[..., Any]) -> FunctionTool:
        called = name or function.__name__
        check_name(called)
        if getattr(function, "__code__", None) and function.__code__.co_flags & _STARRED:
            raise TypeError(f"The tool {called} must name each of its parameters, with no *args or **kwargs.")
        return FunctionTool(function, called, risk, inspect, preview, read_only, hidden)

    return declare
