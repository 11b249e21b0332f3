"""Pi's context edits, which hide or reword an earlier message. midturn's tree has no such entry.

So the message itself is changed, and the edit's own entry keeps what it was.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from midturn.core.context import message_of
from midturn.core.entries import CustomEntry, Entry, MessageEntry
from midturn.core.messages import AssistantMessage
from midturn.core.patch import storable
from midturn.transfer import records as pi
from midturn.transfer.messages import content_from, reply_content_from
from midturn.transfer.tree import Node, Tree

HIDDEN = "pi.hidden"


class Edit(Struct, frozen=True):
    at: Node
    target: Node
    result: Entry


def edited(entry: Entry, replacement: pi.Replacement | None) -> Entry:
    if replacement is None and message_of(entry):
        return CustomEntry(HIDDEN, id=entry.id, parent=entry.parent, time=entry.time)
    if replacement is None or not isinstance(entry, MessageEntry):
        return entry
    read = reply_content_from if isinstance(entry.message, AssistantMessage) else content_from
    return replace(entry, message=replace(entry.message, content=read(replacement.content)))


def apply_edits(tree: Tree, edits: Iterable[Edit]) -> None:
    """Where branches disagree about a message that they share, the active one decides."""
    newest = {
        edit.result.id: edit
        for edit in edits
        if edit.at.leads_to(tree.tip) or not edit.target.leads_to(tree.tip)
    }
    for target, edit in newest.items():
        original = storable("the message", message_of(tree.entries[target]))
        tree.entries[target] = edit.result
        if isinstance(own := tree.entries[str(edit.at.id)], CustomEntry):
            tree.entries[own.id] = replace(own, data=own.data | {"original": original})
