"""The public names."""

from midturn.core.config import Config
from midturn.core.entries import Entry
from midturn.core.errors import (
    AgentError,
    Conflict,
    HookError,
    InvalidInput,
    LimitReached,
    MidturnError,
    NotFound,
    NotOwner,
    StoreError,
    Unreachable,
    Vetoed,
)
from midturn.core.events import Event
from midturn.core.hooks import Veto
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.resources import Instructions, Skill, Template
from midturn.core.status import Status
from midturn.runtime.local import LocalRuntime
from midturn.runtime.open import open_runtime as open
from midturn.runtime.transfer import Imported, export_session, import_session
from midturn.server.client.connect import connect
from midturn.session.equipment.extensions import Extensions
from midturn.session.interface import Runtime, Session, Turn
from midturn.session.local import LocalSession
from midturn.settings.schema import McpSettings
from midturn.tools.base import Tool, ToolContext, ToolError, ToolOutput
from midturn.tools.builtin.registry import BUILTIN as BUILTIN_TOOLS
from midturn.tools.function import tool

__all__ = [
    "BUILTIN_TOOLS",
    "AgentError",
    "AssistantMessage",
    "Config",
    "Conflict",
    "CustomMessage",
    "Entry",
    "Event",
    "Extensions",
    "HookError",
    "Image",
    "Imported",
    "Instructions",
    "InvalidInput",
    "LimitReached",
    "LocalRuntime",
    "LocalSession",
    "McpSettings",
    "Message",
    "MidturnError",
    "NotFound",
    "NotOwner",
    "Policy",
    "Receipt",
    "Runtime",
    "Session",
    "Skill",
    "Status",
    "StoreError",
    "Template",
    "Text",
    "Thinking",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "ToolResult",
    "Turn",
    "Unreachable",
    "Usage",
    "UserMessage",
    "Veto",
    "Vetoed",
    "connect",
    "export_session",
    "import_session",
    "open",
    "tool",
]
