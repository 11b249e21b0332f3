"""The parts of one open session. Each knows only those that are made before it."""

from midturn.core.entries import Entry
from midturn.session.change.live import Live
from midturn.session.change.reconfigure import Reconfigurer
from midturn.session.equipment.hooks import Hooks
from midturn.session.equipment.kit import Kit
from midturn.session.running.budget import Budget
from midturn.session.running.compaction import Compactor
from midturn.session.running.gate import Gate
from midturn.session.running.host import SessionHost
from midturn.session.stored.journal import Journal


class Parts:
    def __init__(self, journal: Journal, kit: Kit) -> None:
        self.journal, self.kit = journal, kit
        self.hooks = Hooks(kit.hooks, self.write)
        self.gate = Gate(journal)
        self.live = Live(journal, kit)
        self.reconfigurer = Reconfigurer(journal, kit, self.live)
        self.budget = Budget(journal, kit, self.reconfigurer)
        self.compactor = Compactor(journal, kit, self.hooks)
        self.host = SessionHost(
            journal, kit, self.live, self.hooks, self.gate, self.compactor, self.budget
        )

    async def write(self, entries: list[Entry]) -> None:
        async with self.journal.edit() as draft:
            for entry in entries:
                draft.write(entry)
