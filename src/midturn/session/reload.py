"""Reads a session's environment again, and lets go of the old one only once the new one works."""

from pathlib import Path

from midturn.core.errors import Conflict
from midturn.session.equipment.environment import Environment
from midturn.session.interface import Session
from midturn.session.opening import refresh
from midturn.session.parts import Parts


async def reload(parts: Parts, session: Session) -> list[str]:
    kit, journal = parts.kit, parts.journal
    async with parts.live.exclusively():
        if journal.state.phase != "idle":
            raise Conflict("the session is busy; reload when it is idle")
        kit.services.look_for_extensions_again()
        old, state = kit.environment, journal.state
        new = await Environment.load(kit.services, Path(state.cwd), state.id)
        try:
            kit.toolbox.check(new)
            for hook in new.extensions.hooks:
                hook.check(new.agent(state.config.agent))
        except BaseException:
            await new.extensions.shut_down()
            raise
        kit.notices = new.notices + await old.extensions.shut_down()
        kit.environment = new
        attach(parts, session)
        await kit.toolbox.rebuild(new)
        await parts.live.stop()
    await refresh(parts)
    notices, kit.notices = kit.notices, []
    return notices


def attach(parts: Parts, session: Session) -> None:
    """Give the extensions their session, and its events."""
    extensions = parts.kit.environment.extensions
    extensions.session = session
    for observer in extensions.observers:
        extensions.on_shutdown(parts.journal.observers.add(observer))
