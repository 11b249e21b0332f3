"""A tool whose arguments are a Struct, which gives both their schema and their check."""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from midturn.core.errors import suggest
from midturn.core.messages import content_of, well_formed
from midturn.core.permission import Action
from midturn.core.resources import ToolSpec
from midturn.tools.base import ToolContext, ToolError, ToolOutput
from midturn.tools.workspace import Workspace

A = TypeVar("A", bound=Struct)

FilePath = Annotated[
    str, Meta(min_length=1, max_length=4096, description="Absolute, or from the workspace")
]
Folder = Annotated[str, Meta(max_length=4096, description="Absolute, or from the workspace")]
Count = Annotated[int, Meta(ge=1)]

# A model uses the names that it learned from other agents, more so after a switch from one.
_OTHER_NAMES = {"file_path": "path", "old_string": "old_text", "new_string": "new_text"}


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class TypedTool(Generic[A]):
    def __init__(
        self,
        name: str,
        description: str,
        arguments: type[A],
        assess: Callable[[A, Workspace], Awaitable[Action]],
        run: Callable[[A, ToolContext], Awaitable[ToolOutput]],
        *,
        group: str | None = None,
        tidy: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> None:
        self.name, self.description, self.group = name, description, group
        self._arguments, self._assess, self._run = arguments, assess, run
        self._tidy = tidy or tidied

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _schema(self._arguments))

    async def assess(self, arguments: dict[str, Any], workspace: Workspace) -> Action:
        return await self._assess(self._checked(arguments), workspace)

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        return await self._run(self._checked(arguments), context)

    def _checked(self, arguments: dict[str, Any]) -> A:
        try:
            tidy = self._tidy(arguments)
            return msgspec.convert(tidy, self._arguments, strict=False, dec_hook=_path)
        except (msgspec.DecodeError, UnicodeError) as error:
            problem = well_formed(str(error).replace("$.", ""))
            if unknown := re.search(r"unknown field `(.*)`\Z", problem):
                problem += suggest(unknown[1], self._arguments.__struct_encode_fields__)
            raise ToolError(f"Bad arguments for {self.name}: {problem}") from None


def tidied(arguments: dict[str, Any]) -> dict[str, Any]:
    """With our names for the arguments, and without nulls, which stand for the defaults."""
    return {_our_name(name): value for name, value in arguments.items() if value is not None}


def said(text: str, **details: Any) -> ToolOutput:
    return ToolOutput(content_of(text), details=details or None)


def _our_name(name: str) -> str:
    if not name.islower():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return _OTHER_NAMES.get(name, name)


def _path(kind: type, value: Any) -> Any:
    return kind(value)  # `_path_schema` lets no other type through


def _path_schema(kind: type) -> dict[str, Any]:
    if not issubclass(kind, PurePath):
        raise TypeError(f"{kind.__name__} has no form in JSON")
    return {"type": "string"}


def _schema(arguments: type[Struct]) -> dict[str, Any]:
    """Not every API follows references, so only a recursive type keeps one."""
    (top,), definitions = msgspec.json.schema_components([arguments], schema_hook=_path_schema)
    kept: dict[str, Any] = {}

    def inlined(node: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(node, list):
            return [inlined(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(node.get("$ref"), str):
            return {key: inlined(value, within) for key, value in node.items()}
        name = node["$ref"].rpartition("/")[2]
        if name in within:
            kept.update(definitions)
            return node
        merged = definitions[name] | node
        return inlined(
            {k: merged[k] for k in merged if k not in ("$ref", "title")}, (*within, name)
        )

    schema: dict[str, Any] = inlined(top)
    return {**schema, "$defs": kept} if kept else schema
