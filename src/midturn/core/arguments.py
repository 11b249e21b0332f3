"""Holds a caller in Python to the annotations, as the HTTP API holds its callers to their shapes.

Unchecked, a wrong type fails deep inside, or worse: `allow="no"` is true, and would be stored.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, wraps
from inspect import iscoroutinefunction, isfunction
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from midturn.core.errors import InvalidInput

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)
_LISTS = (Sequence, Collection, Iterable)  # a text is each of these, and is never meant as one


def checked(function: F) -> F:
    code, annotations = function.__code__, function.__annotations__
    names = code.co_varnames[: code.co_argcount]

    def check(positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        for name, value in (*zip(names, positional, strict=False), *keywords.items()):
            if name in annotations:
                require(name, value, annotations[name])

    def plain(*positional: Any, **keywords: Any) -> Any:
        check(positional, keywords)
        return function(*positional, **keywords)

    async def awaiting(*positional: Any, **keywords: Any) -> Any:
        check(positional, keywords)
        return await function(*positional, **keywords)

    return cast(F, wraps(function)(awaiting if iscoroutinefunction(function) else plain))


def checked_methods(cls: C) -> C:
    for name, method in list(vars(cls).items()):
        if isfunction(method) and not name.startswith("_"):
            setattr(cls, name, checked(method))
    return cls


def require(name: str, value: object, annotation: Any) -> None:
    """Check the class of `value`, and those of a list's items."""
    classes, item = _allowed(annotation)
    if not isinstance(value, classes) or (item and isinstance(value, str)):
        wanted = " or ".join(map(_name_of, classes))
        hint = "; give its id" if str in classes and hasattr(value, "id") else ""
        raise InvalidInput(f"{name} must be {wanted}, not {_name_of(type(value))}{hint}")
    if item and isinstance(value, list | tuple):
        for example in {type(each): each for each in value}.values():
            require(f"each of {name}", example, item)


@cache
def _allowed(annotation: Any) -> tuple[tuple[type, ...], Any]:
    """The classes, and the annotation of the items if one of them is a list."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        members = [_allowed(each) for each in arguments]
        classes = tuple(each for allowed, _ in members for each in allowed)
        return classes, next((item for _, item in members if item), None)
    if origin is tuple or origin in _LISTS:
        return (Sequence if origin is tuple else origin,), arguments[0] if arguments else Any
    if origin is Any or not isinstance(origin, type) or getattr(origin, "_is_protocol", False):
        return (object,), None  # a choice of words has its own check, which lists them
    return (origin,), None


def _name_of(kind: type) -> str:
    return "None" if kind is NoneType else kind.__name__
