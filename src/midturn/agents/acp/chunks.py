"""Joining the chunks of a reply that arrive faster than they are handled."""

from midturn.agents.acp.schema import UPDATE
from midturn.process.frames import Incoming

KINDS = ("agent_message_chunk", "agent_thought_chunk")
LONGEST = 4096  # characters, as each join copies them


def join(last: Incoming, frame: Incoming) -> bool:
    """Add the text of `frame` to `last`, if they differ in nothing else."""
    if frame.method != UPDATE or last.method != UPDATE:
        return False
    earlier, later = last.params["update"], frame.params["update"]
    if not (
        earlier["sessionUpdate"] == later["sessionUpdate"] in KINDS
        and last.params["sessionId"] == frame.params["sessionId"]
        and earlier.get("messageId") == later.get("messageId")
        and "_meta" not in earlier
        and "_meta" not in later
    ):
        return False
    text, more = earlier["content"].get("text"), later["content"].get("text")
    if joins := bool(text and more and len(text) < LONGEST):
        earlier["content"]["text"] = text + more
    return joins
