"""A scriptable, strict model server for the Anthropic, OpenAI and Gemini APIs."""

from midturn.testing.request import Image, Message, Request, Result
from midturn.testing.rules import Rules
from midturn.testing.script import Call, Failure, Fault, Hold, Raw, Reply, Usage
from midturn.testing.server import ModelServer

__all__ = [
    "Call",
    "Failure",
    "Fault",
    "Hold",
    "Image",
    "Message",
    "ModelServer",
    "Raw",
    "Reply",
    "Request",
    "Result",
    "Rules",
    "Usage",
]
