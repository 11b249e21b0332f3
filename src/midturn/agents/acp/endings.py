"""How a command ended. ACP has no word for that, so each agent says it in a way of its own."""

import re
from typing import Any

from midturn.agents.outside.reports import Ending

_GEMINI_FIELDS = re.compile(
    r"(?:\nExit Code: (-?\d+))?(?:\nSignal: (\w+))?(?:\nBackground PIDs: [\d, ]+)?"
    r"\nProcess Group PGID: \d+\Z"
)


def unknown(text: str, raw: Any) -> Ending | None:
    """`text` is what the agent shows of the finished call, and `raw` its `rawOutput`."""
    return None


def opencode(text: str, raw: Any) -> Ending | None:
    match raw:
        case {"metadata": {"exit": int() | None as code}}:
            return Ending("" if text == "(no output)" else text, code)
    return None


def gemini(text: str, raw: Any) -> Ending | None:
    """Under `--debug` it shows what the model gets, and only that has the exit code."""
    if text.startswith("Command was automatically cancelled"):
        return Ending(text, None)
    if not (text.startswith("Output: ") and (fields := _GEMINI_FIELDS.search(text))):
        return None
    output = text[len("Output: ") : fields.start()]
    return Ending("" if output == "(empty)" else output, int(fields[1] or 0), fields[2])


def qwen(text: str, raw: Any) -> Ending | None:
    match raw:
        case {"type": "shell_result", "output": str(output), "exitCode": int() | None as code}:
            parts = (output, raw.get("error"), *raw.get("notices", ()))
            return Ending("\n".join(filter(None, parts)), code, raw.get("signal"))
    return None
