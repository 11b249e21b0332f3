"""The demo's project, what its scripted model says, and what is changed meanwhile."""

from msgspec import Struct

from midturn.testing import Call

BUG, FIX = "(len(values) - 1)", "len(values)"
FILES = {
    "stats.py": f"def mean(values):\n    return sum(values) / {BUG}\n",
    "check.py": "from stats import mean\n\nassert mean([2, 4, 6]) == 4\nprint('passed')\n",
}
CHECK = "python3 -B check.py"
PROMPT = "check.py fails. Fix the bug."
START = {"model": "anthro/alpha", "effort": "low", "permission": "workspace"}

_EDIT = Call("edit", {"path": "stats.py", "edits": [{"old_text": BUG, "new_text": FIX}]})


class Scene(Struct, frozen=True):
    """One model request. `change` is made while its reply is still streaming."""

    says: str
    call: Call | None = None
    change: dict[str, str] = {}


SCENES = (
    Scene(
        "I'll read the code first.",
        Call("read", {"path": "stats.py"}),
        {"model": "responses/alpha", "effort": "high"},
    ),
    Scene("It divides by one too few. I'll fix that.", _EDIT, {"permission": "read-only"}),
    Scene(
        "I may not write, so I'll read the check.",
        Call("read", {"path": "check.py"}),
        {"model": "gem/beta", "effort": "max", "permission": "workspace"},
    ),
    Scene("Now I may write.", _EDIT),
    Scene("Let me run the check.", Call("bash", {"command": CHECK})),
    Scene("Fixed: mean() divided by one too few."),
)
