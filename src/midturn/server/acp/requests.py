"""What an editor sends."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from midturn.agents.acp.schema import Block, Wire
from midturn.core.errors import InvalidInput
from midturn.core.messages import Image, Text
from midturn.settings.schema import McpSettings
from midturn.tools.base import ToolError
from midturn.tools.images import prepared


class Pair(Wire):
    name: str
    value: str


class ToolServer(Wire):
    name: str
    type: str = "stdio"
    command: str = ""
    args: list[str] = []
    env: list[Pair] = []
    url: str | None = None
    headers: list[Pair] = []

    def settings(self) -> McpSettings:
        if self.type == "http":
            return McpSettings(url=self.url, headers={h.name: h.value for h in self.headers})
        if self.type != "stdio":
            raise InvalidInput.unknown("transport", self.type, ("stdio", "http"))
        return McpSettings(
            command=(self.command, *self.args), env={e.name: e.value for e in self.env}
        )


class New(Wire):
    cwd: str
    mcp_servers: list[ToolServer] | None = None

    def __post_init__(self) -> None:
        if not Path(self.cwd).is_absolute():
            raise ValueError("cwd must be an absolute path")


class Reopen(New, kw_only=True):
    session_id: str


class Listing(Wire):
    cwd: str | None = None
    cursor: str | None = None


class About(Wire):
    session_id: str


class Prompting(About):
    prompt: list[Block]


class SetOption(About):
    config_id: str
    value: Any


class SetMode(About):
    mode_id: str


def read_prompt(blocks: Sequence[Block]) -> tuple[str, list[Image]]:
    """Its text, with embedded files in place, and its images as every model API takes them."""
    if any(block.type == "audio" for block in blocks):
        raise InvalidInput("midturn takes text, images and files, but not audio")
    content = [block.content() for block in blocks]
    text = "".join(block.text for block in content if isinstance(block, Text))
    return text, [_checked(block) for block in content if isinstance(block, Image)]


def _checked(image: Image) -> Image:
    try:
        blocks = prepared(io.BytesIO(base64.b64decode(image.data)))
    except (ValueError, ToolError) as error:
        raise InvalidInput(f"an image of the prompt cannot be used: {error}") from None
    return next(block for block in blocks if isinstance(block, Image))
