"""The HTTP API as a table, which the server, the client and the OpenAPI document all read."""

from collections.abc import AsyncGenerator
from types import NoneType
from typing import Any, Generic, Literal, Protocol, TypeVar

from msgspec import Struct

from midturn.core.entries import CompactionEntry, Entry
from midturn.core.events import Event
from midturn.core.messages import ToolResult
from midturn.core.models import AgentInfo, ModelList
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.status import History, Page, Status
from midturn.server import shapes
from midturn.session.interface import Choices
from midturn.settings.schema import McpSettings

A = TypeVar("A")

MAX_BODY = 64 * 2**20
MAX_IMPORT = 512 * 2**20
HEARTBEAT_SECONDS = 3.0
FORWARDED = "Midturn-Forwarded"  # a header: serve this yourself, or refuse it

Effect = Literal["none", "settles", "adds", "runs"]
"""What a call does, and so when it may be made again.

none     changes nothing: always
settles  leaves the same state if done twice: also when nobody knows whether it was done
adds     only when it is known not to have been done
runs     runs a program before it stores anything: not once it has begun
"""

Stream = AsyncGenerator[Event | shapes.Closed]


class Route(Struct, Generic[A], frozen=True, eq=False):
    name: str
    method: str
    path: str
    summary: str
    effect: Effect
    answer: type[A]
    body: Any = None
    query: Any = None
    status: int = 200
    max_body: int = MAX_BODY


class Call(Struct, Generic[A], frozen=True):
    """One request, as it is handled here or sent on."""

    route: Route[A]
    path: dict[str, str] = {}
    body: Any = None
    query: Any = None
    key: str | None = None  # the Idempotency-Key

    @property
    def session(self) -> str:
        return self.path["id"]

    @property
    def repeatable(self) -> bool:
        return self.route.effect == "none" or self.key is not None


class Link(Protocol):
    """A way to sessions that may be anywhere."""

    async def call(self, call: Call[A]) -> A: ...

    async def stream(self, session: str, after: int) -> Stream:
        """Attach to a session's events. The stream ends early if the way to them breaks."""


ROUTES: list[Route[Any]] = []


def _route(
    name: str, line: str, summary: str, effect: Effect, answer: type[A], **more: Any
) -> Route[A]:
    method, path = line.replace("~", "/v1/sessions/{id}").split()
    if answer is NoneType:
        more["status"] = 204
    ROUTES.append(route := Route(name, method, path, summary, effect, answer, **more))
    return route


# fmt: off
CREATE = _route("create", "POST /v1/sessions", "Create a session",
                "adds", Status, body=shapes.NewSession, status=201)
SESSIONS = _route("sessions", "GET /v1/sessions", "List sessions, the latest changed first",
                  "none", Page[Status], query=shapes.SessionsQuery)
RESTORE = _route("restore", "POST /v1/imports", "Make a session of a tree of entries",
                 "adds", Status, body=shapes.Import, status=201, max_body=MAX_IMPORT)
AGENTS = _route("agents", "GET /v1/agents", "List the agents",
                "none", Page[AgentInfo])
MODELS = _route("models", "GET /v1/models", "List an agent's models",
                "none", ModelList, query=shapes.ModelsQuery)

STATUS = _route("status", "GET ~", "Read a session's status",
                "none", Status)
ENTRIES = _route("entries", "GET ~/entries", "Read the whole tree, in the order of storing",
                 "none", Page[Entry], query=shapes.EntriesQuery)
BRANCH = _route("branch", "GET ~/branch", "Read the path to the leaf",
                "none", Page[Entry])
HISTORY = _route("history", "GET ~/history", "Read that path's newest events, then earlier ones",
                 "none", History, query=shapes.HistoryQuery)
EVENTS = _route("events", "GET ~/events", "Watch events",
                "none", str, query=shapes.EventsQuery)
CHOICES = _route("choices", "GET ~/choices", "List tools, presets and commands",
                 "none", Choices)
RESUME = _route("resume", "POST ~/resume", "Open a session, and recover it if it crashed",
                "none", Status)

RECONFIGURE = _route("reconfigure", "PATCH ~/config", "Change the config",
                     "settles", Receipt, body=shapes.Patch, query=shapes.ConfigQuery)
CYCLE = _route("cycle", "POST ~/cycle", "Step to the next model or effort",
               "adds", shapes.Cycled, body=shapes.Cycle)
SET_POLICY = _route("set_policy", "PATCH ~/policy", "Change the policy",
                    "settles", Policy, body=shapes.PolicyPatch)
PROMPT = _route("prompt", "POST ~/prompts", "Start a turn, or queue a prompt",
                "adds", shapes.Accepted, body=shapes.Prompt, status=202)
APPEND = _route("append", "POST ~/messages", "Store a message for the model",
                "adds", shapes.Stored, body=shapes.Note, status=201)
ANNOTATE = _route("annotate", "POST ~/annotations", "Store data that the model never sees",
                  "adds", shapes.Stored, body=shapes.Annotation, status=201)
APPROVE = _route("approve", "POST ~/approvals/{approval}", "Answer an approval",
                 "settles", NoneType, body=shapes.Approval)
ABORT = _route("abort", "POST ~/abort", "Stop what is running",
               "settles", shapes.Aborted)
SHELL = _route("shell", "POST ~/shell", "Run the user's own command in the workspace",
               "runs", ToolResult, body=shapes.Shell)
COMMAND = _route("command", "POST ~/commands", "Run an extension's command, or a template",
                 "runs", shapes.Shown, body=shapes.Command)
COMPACT = _route("compact", "POST ~/compact", "Summarize the older history",
                 "adds", CompactionEntry, body=shapes.Compact)
NAVIGATE = _route("navigate", "POST ~/navigate", "Move the leaf",
                  "adds", Status, body=shapes.Navigate)
FORK = _route("fork", "POST ~/fork", "Copy a path into a new session",
              "adds", Status, body=shapes.Fork, status=201)
LABEL = _route("label", "PUT ~/labels/{entry}", "Set or clear an entry's label",
               "settles", NoneType, body=shapes.Label)
RENAME = _route("rename", "PUT ~/name", "Set or clear the name",
                "settles", NoneType, body=shapes.Name)
RELOAD = _route("reload", "POST ~/reload", "Read settings, resources and extensions again",
                "settles", shapes.Reloaded)
ADD_MCP = _route("add_mcp", "PUT ~/mcp/{server}", "Add a tool server",
                 "settles", shapes.Tools, body=McpSettings)
REMOVE_MCP = _route("remove_mcp", "DELETE ~/mcp/{server}", "Remove a tool server",
                    "settles", shapes.Tools)
CLOSE = _route("close", "POST ~/close", "Abort, end the agent, and let go of the session",
               "settles", NoneType)
DELETE = _route("delete", "DELETE ~", "Delete a session",
                "settles", NoneType)
# fmt: on
