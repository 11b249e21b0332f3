"""Short ways to drive a session and to look at it."""

from contextlib import aclosing

from midturn.testing import Call, Hold, Reply

LS = Call("ls")
WRITE = Call("write", {"path": "a.txt", "content": "a"})


async def ask(session, text="go"):
    return await (await session.prompt(text)).result()


async def held_turn(session, server, *then, calls=(LS,)):
    """A turn whose first request is open."""
    hold = Hold()
    server.script(Reply("working", calls=list(calls), hold=hold), *then)
    turn = await session.prompt("start")
    await hold.reached()
    return turn, hold


async def until(session, kind, after=0):
    """The first event of this type, whether it has happened or is to come."""
    async with aclosing(session.events(after=after)) as events:
        async for event in events:
            if event.type == kind:
                return event
    raise AssertionError(f"the events ended with no {kind}")


async def stored_events(session, *kinds):
    """The events so far; only those of these types, if any are given."""
    newest, found = (await session.status()).seq, []
    async with aclosing(session.events(after=0)) as events:
        async for event in events:
            found.append(event)
            if getattr(event, "seq", 0) >= newest:
                break
    return [event for event in found if not kinds or event.type in kinds]


async def outline(session):
    """The active branch as the role of each message, and the type of any other entry."""
    entries = await session.entries(branch=True)
    return [entry.message.role if entry.type == "message" else entry.type for entry in entries]


async def results(session):
    entries = await session.entries(branch=True)
    messages = [entry.message for entry in entries if entry.type == "message"]
    return [message for message in messages if message.role == "tool_result"]
