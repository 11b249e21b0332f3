"""A Python function as a tool."""

import asyncio
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, overload

import msgspec

from midturn.core.errors import InvalidInput
from midturn.core.messages import Image, well_formed
from midturn.core.permission import Action
from midturn.core.resources import legal_name
from midturn.tools.base import Tool, ToolContext, ToolError, ToolOutput
from midturn.tools.custom import action_of, as_json
from midturn.tools.output import bounded
from midturn.tools.typed import Arguments, TypedTool, said
from midturn.tools.workspace import Workspace

Function = Callable[..., Any]

_GOOGLE_SECTION = r"(?m)^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)*)"
_GOOGLE_ITEM = r"(?m)^([ \t]+)(\w+)(?: \(.*?\))?:(.*(?:\n\1[ \t].*)*)"
_SPHINX_ITEM = r"(?m)^:param (?:.*? )??(\w+):(.*(?:\n[ \t].*)*)\n?"


@overload
def tool(fn: Function, *, name: str | None = None, safe: bool = False) -> Tool: ...
@overload
def tool(
    fn: None = None, *, name: str | None = None, safe: bool = False
) -> Callable[[Function], Tool]: ...
def tool(
    fn: Function | None = None, *, name: str | None = None, safe: bool = False
) -> Tool | Callable[[Function], Tool]:
    """Make a tool from a function's signature and docstring. A `safe` one runs unasked."""
    if fn is None:
        return lambda fn: tool(fn, name=name, safe=safe)
    name = getattr(fn, "__name__", "") if name is None else name
    if legal_name(name) != name:
        raise InvalidInput(
            f"{name!r} cannot name a tool: give a name of up to 64 letters, digits, _ and -"
        )
    try:
        return _made(fn, name, safe)
    except (TypeError, NameError) as error:
        raise InvalidInput(f"{name} cannot be a tool: {error}") from None


def _made(fn: Function, name: str, safe: bool) -> Tool:
    description, notes = _read_docstring(inspect.getdoc(getattr(fn, "func", fn)) or "")
    signature = inspect.signature(fn, eval_str=True)
    injected = [p.name for p in signature.parameters.values() if p.annotation is ToolContext]
    fields = [
        _field(parameter, notes.get(parameter.name))
        for parameter in signature.parameters.values()
        if parameter.name not in injected
    ]
    arguments = msgspec.defstruct(name, fields, bases=(Arguments,), kw_only=True, frozen=True)

    async def assess(call: msgspec.Struct, _: Workspace) -> Action:
        return action_of(name, call, safe=safe)

    async def run(call: msgspec.Struct, context: ToolContext) -> ToolOutput:
        bound = signature.bind_partial()
        bound.arguments.update(msgspec.structs.asdict(call), **dict.fromkeys(injected, context))
        start = partial(fn, *bound.args, **bound.kwargs)
        try:
            result = start() if inspect.iscoroutinefunction(fn) else await asyncio.to_thread(start)
            return _output(await result if inspect.isawaitable(result) else result, context)
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(well_formed(f"{type(error).__name__}: {error}")) from error

    group = "read" if safe else None
    made = TypedTool(name, description or name, arguments, assess, run, group=group, tidy=dict)
    made.spec  # noqa: B018 - a type that has no schema fails now, not in the middle of a turn
    return made


def _field(parameter: inspect.Parameter, note: str | None) -> tuple[str, Any, Any]:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"a model cannot fill in {parameter}; name each parameter")
    kind = Any if parameter.annotation is parameter.empty else parameter.annotation
    default = parameter.default
    if default is parameter.empty:
        default = msgspec.NODEFAULT
    elif default is not None and not isinstance(default, str | int | float):
        default = msgspec.field(default_factory=lambda: parameter.default)
    described = Annotated[kind, msgspec.Meta(description=note)] if note else kind
    return parameter.name, described, default


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """What it says of the function, and of each parameter in Google's or Sphinx's style."""
    notes = re.findall(_SPHINX_ITEM, text)
    for section in re.findall(_GOOGLE_SECTION, text):
        notes += [item[1:] for item in re.findall(_GOOGLE_ITEM, section)]
    description = re.sub(_SPHINX_ITEM, "", re.sub(_GOOGLE_SECTION, "", text)).strip()
    return description, {name: " ".join(note.split()) for name, note in notes}


def _output(result: Any, context: ToolContext) -> ToolOutput:
    if isinstance(result, ToolOutput):
        return result
    if isinstance(result, Image):
        return ToolOutput((result,))
    text = "Done." if result is None else result if isinstance(result, str) else as_json(result)
    return said(bounded(text, context.workspace) or "[No output.]")
