"""A session's tree while it is being read."""

from msgspec import Struct

from midturn.core.config import Config
from midturn.core.entries import ConfigEntry, Entry
from midturn.core.errors import InvalidInput


class Node(Struct, eq=False):
    """An entry's place, with what is in force there."""

    id: str | None = None  # None: the root, which stands above the first entries
    config: Config | None = None
    offered: tuple[str, ...] = ()  # the tools that Pi's system messages have declared
    depth: int = 0
    parent: "Node | None" = None
    jump: "Node | None" = None  # a further ancestor, so placed that any is O(log n) steps away

    def __repr__(self) -> str:
        return f"Node({self.id!r})"  # and not all its ancestors

    def ancestor(self, depth: int) -> "Node":
        node = self
        while node.depth > depth and node.parent and node.jump:
            node = node.jump if node.jump.depth >= depth else node.parent
        return node

    def leads_to(self, other: "Node") -> bool:
        return other.ancestor(self.depth) is self


class Tree:
    def __init__(self) -> None:
        self.root = self.tip = Node()
        self.entries: dict[str, Entry] = {}
        self.nodes: dict[str, Node] = {}
        self.stand_ins: dict[str, Node] = {}  # for a record with no entry: where its children go

    def find(self, record_id: str | None) -> Node | None:
        """Where a child of this record goes."""
        if record_id is None:
            return self.root
        return self.stand_ins.get(record_id) or self.nodes.get(record_id)

    def add(self, entry: Entry, parent: Node) -> Node:
        if entry.id in self.nodes:
            raise InvalidInput(f"the id {entry.id!r} is repeated")
        jump = parent
        if (near := parent.jump) and (far := near.jump):
            jump = far if parent.depth - near.depth == near.depth - far.depth else parent
        config = entry.config if isinstance(entry, ConfigEntry) else parent.config
        self.tip = Node(entry.id, config, parent.offered, parent.depth + 1, parent, jump)
        self.entries[entry.id], self.nodes[entry.id] = entry, self.tip
        self.stand_ins.pop(entry.id, None)
        return self.tip

    def first_from(self, record_id: str | None, end: Node) -> str | None:
        """The first entry on the path to `end` that is this record or comes after it."""
        if node := self.nodes.get(record_id or ""):
            return node.id if node.leads_to(end) else None
        before = self.stand_ins.get(record_id or "")
        if before and before is not end and before.leads_to(end):
            return end.ancestor(before.depth + 1).id
        return None
