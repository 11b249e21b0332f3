"""One suite for every agent: a receipt says what the model then sees, and what the disk shows.

An agent takes seconds to start, so each goes through all the cases in one session.
"""

import asyncio
import itertools
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from midturn.testing import Hold, Reply
from tests.support import acp, claude, codex, native
from tests.support.driver import Driver
from tests.support.processes import naming, running

RIGS = (native.RIG, claude.RIG, codex.RIG, *acp.RIGS)
PAGE = Path(__file__).parents[2] / "docs" / "timing.md"
BUCKETS = {
    "now": "applied",
    "next_request": "applied",
    "next_turn": "deferred",
    "next_start": "deferred",
    None: "unsupported",
}


def documented(agent):
    """The agent's row in the page's table of changes during a turn."""
    lines = PAGE.read_text().replace("`", "").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line]
    head = next(row for row in rows if row[0] == "Agent")
    return dict(zip(head, next(row for row in rows if row[0] == agent), strict=True))


def as_documented(receipt, key):
    """The receipt in the table's words."""
    when = receipt.settings[key].when
    assert key in getattr(receipt, BUCKETS[when]), receipt
    return (when or "unsupported") + ", interrupts" * receipt.interrupted


class Tour(Driver):
    numbers = itertools.count()

    def path(self):
        return self.project / f"file-{next(self.numbers)}"

    def writing(self, path, **more):
        return Reply("Writing", calls=[self.rig.write(path, "text")], **more)

    async def another(self, key):
        """A value for `key` that is not the present one."""
        present = (await self.session.status()).config.get(key)
        values = self.rig.models if key == "model" else ("low", "high")
        return next(value for value in values if value != present)

    def on_wire(self, key, index=-1):
        request = self.server.requests[index]
        if key == "effort":
            return self.rig.effort(request)
        return next(id for id, name in self.rig.models.items() if name == request.model)

    async def change(self, key, **options):
        """The receipt, and the value that it promises; None if the agent has no such setting."""
        wanted = await self.another(key)
        receipt = await self.session.reconfigure({key: wanted}, **options)
        if key == "effort" and not self.rig.efforts:
            assert receipt.unsupported == [key], receipt
            return receipt, None
        assert receipt.settings[key].effective == wanted
        return receipt, wanted

    async def check_served(self, key, value):
        """The last request carried `value`, and the last reply says so."""
        if value is not None:
            assert self.on_wire(key) == value
            replies = [m for m in await self.messages() if m.role == "assistant"]
            assert getattr(replies[-1], key) == value

    async def can_write(self):
        self.allow = False
        self.server.script(self.writing(path := self.path()), "Done")
        await self.say()
        return path.exists()

    async def under(self, permission):
        assert (await self.session.reconfigure(permission=permission)).ok

    @asynccontextmanager
    async def mid_request(self, *then, calls=()):
        """A turn that has its first request open for as long as the block runs."""
        hold, self.allow = Hold(), False
        calls = calls or [self.rig.write(self.path(), "text")]
        self.server.script(Reply("Working", calls=calls, hold=hold), *then)
        turn = await self.session.prompt("Start")
        await hold.reached()
        await self.next("text_delta", turn.after)
        yield
        hold.release()
        await turn.result()
        assert not self.server.unused

    @asynccontextmanager
    async def between_tools(self, *then):
        """A turn whose first command runs for as long as the block does."""
        began, go, self.ended, self.allow = self.path(), self.path(), self.path(), True
        command = f"touch {began}; until [ -e {go} ]; do sleep 0.05; done; touch {self.ended}"
        self.server.script(Reply(calls=[self.rig.run(f"trap '' TERM; {command}")]), *then)
        turn = await self.session.prompt("Start")
        await self.next("tool_start", turn.after)
        async with asyncio.timeout(30):
            while not began.exists():
                await asyncio.sleep(0.02)
        self.allow, shells = False, naming(began)
        assert shells
        yield
        if not (await self.session.status()).running:
            assert not any(map(running, shells))
        go.touch()
        await turn.result()
        assert not self.server.unused


async def a_change_with_no_process_is_there_from_the_first_request(tour, permission):
    own = tour.rig is native.RIG  # it has no process to wait for
    changes = {key: await tour.change(key) for key in ("model", "effort")}
    receipt = await tour.session.reconfigure(permission=permission)
    first = len(tour.server.requests)

    assert as_documented(receipt, "permission") == ("now" if own else "next_start")
    assert await tour.can_write() == (permission == "workspace")
    for key, (receipt, value) in changes.items():
        if value is not None:
            assert as_documented(receipt, key) == ("next_request" if own else "next_start")
            assert tour.on_wire(key, first) == value


async def an_idle_change_is_in_the_next_request(tour, key):
    receipt, value = await tour.change(key)
    await tour.say()

    assert as_documented(receipt, key) == ("next_request" if value else "unsupported")
    await tour.check_served(key, value)


async def an_idle_change_of_permission_holds_at_once(tour, permission):
    receipt = await tour.session.reconfigure(permission=permission)

    assert as_documented(receipt, "permission") == "now"
    assert await tour.can_write() == (permission == "workspace")


async def a_change_in_a_turn_comes_when_its_receipt_says(tour, key, moment, at=None):
    async with moment("Done"):
        old = tour.on_wire(key)
        receipt, new = await tour.change(key, at=at)
        status = await tour.session.status()

    assert as_documented(receipt, key) == (at or documented(tour.rig.name)[key.title()])
    expected = new if receipt.settings[key].when == "next_request" else old
    assert tour.on_wire(key) == expected
    if new is not None:
        assert (status.config.get(key), status.effective.get(key)) == (new, expected)
        assert moment == tour.between_tools or status.in_flight.get(key) == old
        await tour.check_served(key, expected)
    if expected != new:
        await tour.say()
        await tour.check_served(key, new)


async def a_change_of_permission_in_a_turn_comes_when_its_receipt_says(tour, column, moment):
    before, after = ("workspace", "read-only") if column == "Tightening" else ("ask", "workspace")
    await tour.under(before)
    already_asked, next_step = tour.path(), tour.path()
    held = {"calls": tour.writing(already_asked).calls} if moment == tour.mid_request else {}
    async with moment(tour.writing(next_step), "Done", **held):
        receipt = await tour.session.reconfigure(permission=after)

    assert as_documented(receipt, "permission") == documented(tour.rig.name)[column]
    assert receipt.settings["permission"].effective == after
    in_force = after if receipt.settings["permission"].when == "now" else before
    assert next_step.exists() == (in_force == "workspace")
    if held:
        assert already_asked.exists() == (in_force == "workspace")
    elif column == "Tightening":  # the command was either ended, or said to be running
        assert tour.ended.exists() == bool(receipt.running) != receipt.interrupted
    if in_force != after:
        assert await tour.can_write()


async def at_now_cuts_the_request_short_and_goes_on_under_the_change(tour):
    model, effort, never = await tour.another("model"), await tour.another("effort"), tour.path()
    patch = {"model": model} | ({"effort": effort} if tour.rig.efforts else {})
    async with tour.mid_request("Done", calls=tour.writing(never).calls):
        open_request = tour.server.requests[-1]
        receipt = await tour.session.reconfigure(patch, at="now")
        await open_request.finished()

    assert open_request.aborted
    assert not never.exists()
    for key, value in patch.items():
        assert as_documented(receipt, key) == "next_request, interrupts"
        await tour.check_served(key, value)


async def an_abort_stops_the_work_and_keeps_the_conversation(tour, moment):
    async with moment():
        await tour.session.abort()
        request = tour.server.requests[-1]
        await request.finished()
    await tour.say("After the abort")

    assert [end.outcome for end in tour.seen("turn_end")[-2:]] == ["aborted", "done"]
    assert request.aborted if moment == tour.mid_request else not tour.ended.exists()
    assert "The first words" in tour.server.requests[-1].text


async def steering_is_answered_within_the_turn(tour):
    tour.server.respond = lambda request: "Steered" if "Use tabs" in request.text else "Done"
    async with tour.mid_request():
        turns = len(tour.seen("turn_start"))
        await tour.session.prompt("Use tabs", mode="steer")
    messages = [message.text for message in await tour.messages()]

    assert (len(tour.seen("turn_start")), messages[-1]) == (turns, "Steered")
    assert messages.count("Use tabs") == tour.server.requests[-1].text.count("Use tabs") == 1


async def an_approval_decides_whether_a_file_is_written(tour, answer):
    await tour.under("ask")
    tour.allow, path = None, tour.path()
    tour.server.script(tour.writing(path), "Done")
    turn = await tour.session.prompt("Write it")
    approval = await tour.next("approval_requested", turn.after)

    assert (approval.action.reach, approval.action.path) == ("edit", str(path))
    assert not path.exists()
    if answer == "tighten":
        await tour.under("read-only")
    else:
        await tour.session.approve(approval.id, answer == "allow")
    assert (await turn.result()).text == "Done"
    assert path.exists() == (answer == "allow")


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("rig", RIGS, ids=lambda rig: rig.name)
async def test_every_receipt_is_true(rig, server, project, tmp_path, add_settings):
    async with Tour(rig, server, project, tmp_path / "agent-home", add_settings) as tour:
        moments = (tour.mid_request, tour.between_tools)
        await tour.start(permission="ask")
        await tour.session.append("The first words")
        await a_change_with_no_process_is_there_from_the_first_request(tour, "workspace")

        for key in ("model", "effort"):
            await an_idle_change_is_in_the_next_request(tour, key)
            for moment in moments:
                await a_change_in_a_turn_comes_when_its_receipt_says(tour, key, moment)
        await a_change_in_a_turn_comes_when_its_receipt_says(tour, "model", moments[0], "next_turn")

        for permission in ("read-only", "workspace"):
            await an_idle_change_of_permission_holds_at_once(tour, permission)
        for column, moment in itertools.product(("Tightening", "Widening"), moments):
            await a_change_of_permission_in_a_turn_comes_when_its_receipt_says(tour, column, moment)

        await at_now_cuts_the_request_short_and_goes_on_under_the_change(tour)
        for moment in moments:
            await an_abort_stops_the_work_and_keeps_the_conversation(tour, moment)
        await steering_is_answered_within_the_turn(tour)
        for answer in ("allow", "deny", "tighten"):
            await an_approval_decides_whether_a_file_is_written(tour, answer)

        await tour.under("workspace")
        await tour.reopen()
        await a_change_with_no_process_is_there_from_the_first_request(tour, "read-only")
        assert server.requests[-1].text.count("The first words") == 1
        assert not tour.seen("config_drifted")
