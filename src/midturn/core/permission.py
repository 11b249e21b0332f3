"""The permission ladder, which is the same for every agent."""

from typing import Literal, get_args

from msgspec import Struct

Permission = Literal["read-only", "ask", "workspace", "auto", "full"]
PERMISSIONS: tuple[Permission, ...] = get_args(Permission)

Reach = Literal["read", "edit", "sandboxed", "beyond", "secret", "plan"]
"""How far an action reaches.

read       reads what is not secret
edit       changes an ordinary file in the workspace
sandboxed  runs a command in the sandbox, which under `read-only` can write nothing
beyond     the network, a command outside the sandbox, any other write, an undeclared tool
secret     touches midturn's own files, or credentials
plan       asks the user to approve a plan
"""

Ruling = Literal["allow", "ask", "refuse"]

_LADDER: dict[Reach, tuple[Ruling, Ruling, Ruling, Ruling, Ruling]] = {
    # read-only, ask, workspace, auto, full
    "read": ("allow", "allow", "allow", "allow", "allow"),
    "edit": ("refuse", "ask", "allow", "allow", "allow"),
    "sandboxed": ("allow", "ask", "allow", "allow", "allow"),
    "beyond": ("refuse", "ask", "ask", "refuse", "allow"),
    "secret": ("refuse", "refuse", "refuse", "refuse", "allow"),
    "plan": ("ask", "ask", "ask", "ask", "ask"),
}

_RANK: dict[Permission, int] = {"read-only": 0, "ask": 1, "workspace": 2, "auto": 2, "full": 3}

MEANINGS: dict[Permission, str] = {
    "read-only": "files cannot be changed, and commands run only in a read-only sandbox",
    "ask": "editing files and running commands are allowed, each after the user approves it",
    "workspace": "editing files in the workspace and running sandboxed commands are allowed; "
    "the network and anything else need the user's approval",
    "auto": "editing files in the workspace and running sandboxed commands are allowed; "
    "the network and anything else are refused",
    "full": "editing files, running commands and using the network are all allowed",
}


class Action(Struct, frozen=True, omit_defaults=True):
    """What a tool call would do, as the ladder judges it and as a person is shown it."""

    reach: Reach
    summary: str
    why: str = ""  # what puts it beyond the workspace, when something does
    path: str | None = None  # with symlinks resolved
    command: str | None = None
    diff: str | None = None


def judge(permission: Permission, reach: Reach) -> Ruling:
    return _LADDER[reach][PERMISSIONS.index(permission)]


def tightens(old: Permission, new: Permission) -> bool:
    return _RANK[new] < _RANK[old]


def widens(old: Permission, new: Permission) -> bool:
    return _RANK[new] > _RANK[old]


def no_wider(wanted: Permission, limit: Permission) -> Permission:
    return limit if widens(limit, wanted) else wanted
