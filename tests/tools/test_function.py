import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from midturn.core.errors import InvalidInput
from midturn.tools.base import ToolContext, ToolError
from midturn.tools.builtin.registry import BUILTIN
from midturn.tools.function import tool


@dataclass
class Place:
    title: str


@tool
def forecast(place: Place, /, unit: Literal["C", "F"] = "C", *, file_path: Path = Path("x")):
    """Tell the weather.

    Args:
        place: Where, in
            two lines.
        unit (str): Of temperature.
    """
    return [
        place.title,
        unit,
        file_path.name,
        threading.current_thread() is threading.main_thread(),
    ]


def test_the_signature_and_the_docstring_give_the_spec():
    assert (forecast.spec.name, forecast.spec.description) == ("forecast", "Tell the weather.")
    assert forecast.spec.parameters["required"] == ["place"]
    place, unit, path = forecast.spec.parameters["properties"].values()
    assert place["description"] == "Where, in two lines."
    assert place["properties"] == {"title": {"type": "string"}}
    assert unit == {"description": "Of temperature.", "enum": ["C", "F"], "default": "C"}
    assert path == {"type": "string"}


def test_the_built_in_schemas_stand_alone():
    for built_in in BUILTIN.values():
        assert built_in.spec.parameters["type"] == "object"
        assert "$ref" not in str(built_in.spec.parameters)


async def test_a_plain_function_runs_in_a_thread_with_checked_arguments(bench):
    arguments = {"place": {"title": "Oslo"}, "file_path": "a/b"}
    assert (await bench.assess(forecast, **arguments)).reach == "beyond"
    assert await bench.text(forecast, **arguments) == '["Oslo","C","b",false]'
    with pytest.raises(ToolError, match="unit"):
        await bench.assess(forecast, unit="K", **arguments)


async def test_a_safe_coroutine_gets_its_context(bench):
    @tool(name="who", safe=True)
    async def identify(context: "ToolContext", tail: str):
        """Say who.

        :param str tail: The end.
        """
        return f"{context.id}{tail}\ud800"

    assert identify.spec.parameters["properties"] == {
        "tail": {"description": "The end.", "type": "string"}
    }
    assert await bench.text(identify, "read-only", tail="!") == "call-1!?"


async def test_an_exception_and_a_flood_both_stay_readable(bench):
    with pytest.raises(ToolError, match="ZeroDivisionError"):
        await bench.call(tool(lambda: 1 / 0, name="broken"))
    assert len(await bench.text(tool(lambda: "line\n" * 10**6, name="flood"))) < 52_000


def test_what_cannot_be_a_tool_is_refused_at_once():
    def spread(*words): ...
    def opaque(thread: threading.Thread): ...

    for function, cause in ((lambda: 1, "name"), (spread, "words"), (opaque, "Thread")):
        with pytest.raises(InvalidInput, match=cause):
            tool(function)
