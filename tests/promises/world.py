"""One session under a test's hand, checked after every operation."""

import asyncio
import itertools
import re
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import pytest
from msgspec.structs import replace

import midturn
from midturn.core.config import diff
from midturn.testing import ModelServer
from tests.promises.expected import Expected, allows, in_force, on_the_way, shows
from tests.promises.history import answered_calls, check_truthful, message_of
from tests.promises.stage import Stage, is_summary, number_of
from tests.support.keepers import REFUSED_MOOD

PATIENCE = 60
MARK = re.compile(r"<m\d+>")
UNSEEN_BY_A_CRASH = "Not run: midturn stopped unexpectedly"
START = midturn.Config(model="anthro/alpha", permission="workspace")


class World:
    session = None

    async def open(self, folder, observed):
        self._observed = observed
        self._home, self._project = folder / "home", folder / "project"
        self._home.mkdir()
        self._project.mkdir()
        self._outer, self._inner = AsyncExitStack(), AsyncExitStack()
        self.server = await self._outer.enter_async_context(ModelServer(record=False))
        (self._home / "settings.toml").write_text(self.server.settings())
        self._disk = await self._outer.enter_async_context(self._runtime())
        self._outer.push_async_callback(lambda: self._inner.aclose())
        runtime = await self._inner.enter_async_context(self._runtime())
        start = START.pick(["model", "permission"])
        self._bystander = await (await runtime.create(self._project, **start)).status()
        self.stage, self.expected = Stage(self.server, self._project), Expected(START)
        self._equip(await runtime.create(self._project, **start))
        self._marks = (f"<m{number}>" for number in itertools.count())
        self._acknowledged, self._approved, self._written = set(), set(), set()
        self._due, self._turns, self._log = set(), [], []
        self._chore, self._changed_meanwhile, self._turn = None, [], 0
        self.begin()
        await self.settle()

    def _runtime(self):
        return midturn.open(home=self._home)

    def _equip(self, session):
        self.session = session
        session.set_tools(self.stage.tools())
        if self._observed:  # then a step's writes share no commits
            session.subscribe(lambda event: asyncio.sleep(0))

    async def close(self):
        if not self.session:
            return
        try:
            self.begin()
            await self.restart(crash=False)
        finally:
            await self._outer.aclose()

    # Operations

    async def prompt(self, mode):
        mark, before = next(self._marks), await self.session.status()
        try:
            turn = await self.session.prompt(mark, mode=mode)
        except midturn.Conflict:
            assert before.phase != "idle"
            return
        self._acknowledged.add(mark)
        if mode != "next_turn":
            self._turns.append(turn)
            if turn.number != self._turn:
                self._turn = turn.number
                self.expected.rest()
                self._allow_expected()
                self._due.add(mark)

    async def append(self):
        await self.session.append(mark := next(self._marks))
        self._acknowledged.add(mark)
        return mark

    async def reconfigure(self, *changes):
        """Changes that are made at the same time count in the order of their revisions."""
        before = self.expected.config

        def order(made):  # of two at one revision, the second changed nothing
            receipt, patch, _ = made
            stored = {key: patch[key] for key in receipt.applied + receipt.deferred}
            return receipt.revision, before.updated(stored) == before

        made = await asyncio.gather(*(self._change(patch, at) for patch, at in changes))
        raced_the_end = not self._calm and (await self.session.status()).phase == "idle"
        for receipt, patch, at in sorted(made, key=order):
            self._hear(patch, at, receipt, raced_the_end)
        self.stage.calls_under = [self.expected.active]

    async def _change(self, patch, at):
        return await self.session.reconfigure(patch, at=at), patch, at

    def _hear(self, patch, at, receipt, raced_the_end):
        before, was_active = self.expected.config, self.expected.active
        self.expected.hear(patch, at, receipt, raced_the_end)
        if not self._calm:
            self.stage.requests_under += on_the_way(was_active, self.expected.active)
        self._changed_meanwhile += diff(before, self.expected.config)
        if self._calm and not self._in_turn:
            self.expected.rest()
        self._allow_expected()

    async def ask_the_impossible(self, patch):
        before = await self.session.status()
        with pytest.raises(midturn.InvalidInput):
            await self.session.reconfigure(patch)
        assert (await self.session.status()).revision == before.revision

    async def be_refused(self):
        """The live agent refuses a value, and with it a widening in the same patch."""
        patch = {"options.mood": REFUSED_MOOD, "permission": "full"}
        preview = await self.session.reconfigure(patch, dry_run=True)
        if (
            sorted(preview.applied) == sorted(patch)
            and self.expected.config == self.expected.active
        ):
            receipt = await self.session.reconfigure(patch)
            assert "options.mood" in receipt.failed
            assert "permission" in receipt.failed or self.expected.config.permission == "full"

    async def go_on(self, plan, allow):
        """Give the session whatever it is waiting for."""
        if self.stage.stopped:
            self.stage.go_on(plan)
        elif approvals := (await self.session.status()).approvals:
            if allow:
                self._approved.add(number_of(approvals[0].call))
            await self.session.approve(approvals[0].id, allow)
        else:
            await self.prompt(None)

    async def abort(self):
        self._acknowledged -= set(await self.session.abort())

    async def compact(self):
        self._begin_chore(self.session.compact())

    async def navigate(self, index, summarize):
        entries = await self.session.entries()
        by_id, target = {entry.id: entry for entry in entries}, entries[index % len(entries)]
        entry = target
        while entry.type not in ("config", "compaction"):
            entry = by_id[entry.parent]

        async def navigate():
            await self.session.navigate(target.id, summarize=summarize)
            self._due.clear()
            if not self._changed_meanwhile:
                self.expected.land_on(entry.config)
            else:  # what has a receipt comes along
                landed = (await self.session.status()).config
                kept = [key for key in self._changed_meanwhile if key != "permission"]
                assert landed.pick(kept) == self.expected.config.pick(kept)
                self.expected.land_on(landed)

        self._begin_chore(navigate())

    def _begin_chore(self, work):
        async def chore():
            with suppress(midturn.Conflict, midturn.InvalidInput, midturn.AgentError):
                await work

        if self._chore:
            work.close()
        else:
            self._chore = asyncio.create_task(chore())
            self._changed_meanwhile = []

    async def reload(self):
        with suppress(midturn.Conflict):
            await self.session.reload()

    async def restart(self, crash):
        if crash:
            self.session.abandon()  # it writes nothing more
        await self._inner.aclose()
        if self._chore:
            with suppress(midturn.NotOwner):
                await self._chore
        self._chore, self._turns = None, []
        runtime = await self._inner.enter_async_context(self._runtime())
        self._equip(await runtime.resume(self.session.id))
        await self.settle()
        await self._check_history()

    # Keeping in step

    def begin(self):
        """An operation starts from rest: until it is answered, it alone can make a request."""
        self._calm = True
        self.stage.requests_under = []
        self._window_due = set(self._due)

    def expect(self, mark):
        """Every request from now on must hold this message."""
        self._due.add(mark)

    async def hurry(self, delay):
        """The session is on the move, and the next operation does not wait for it."""
        if self._chore:  # its place among the receipts could not be told
            await self.settle()
            return self.begin()
        self._calm = False
        self._allow_expected()
        return await asyncio.sleep(delay)

    def _allow_expected(self):
        self.stage.requests_under += [self.expected.active]
        self.stage.calls_under += [self.expected.active]

    async def settle(self):
        """Wait until the session can do no more by itself, and check it."""
        deadline, still = time.monotonic() + PATIENCE, 0
        while still < 8:  # a client that hung up takes the server a few rounds to notice
            if still == 4:
                await (
                    self.session.set_policy()
                )  # it changes nothing, but waits for a commit in flight
            status = await self.session.status()
            idle = status.phase == "idle" and (not self._chore or self._chore.done())
            still = still + 1 if idle or status.approvals or self.stage.stopped else 0
            if self._chore and not self._chore.done() and status.phase == "turn":
                still = 0  # it is about to be refused
            assert time.monotonic() < deadline, f"the session is stuck: {status}"
            await asyncio.sleep(0 if still else 0.001)
        if self._chore and self._chore.done():
            chore, self._chore = self._chore, None
            await chore
        self._in_turn = status.phase == "turn"
        self._allow_expected()
        if not self._in_turn:
            self.expected.rest()
            await self._check_turns_ended()
        self._check_requests()
        self._check_writes()
        await self._check_status(status)
        self.stage.calls_under = [self.expected.active]

    # Checks

    async def _check_turns_ended(self):
        while self._turns:
            with suppress(midturn.AgentError):
                await asyncio.wait_for(self._turns.pop().result(), PATIENCE)

    def _check_requests(self):
        assert [request.refusal for request in self.server.refusals] == []
        seen, self.stage.seen = self.stage.seen, []
        for request, configs in seen:
            if is_summary(request):
                self._due.clear()
                continue
            assert any(shows(request, config) for config in configs), (request.body, configs)
            marks = Counter(MARK.findall(request.text))
            assert set(marks.values()) <= {1}, "a message was sent twice"
            assert self._due & self._window_due <= set(marks), "a message was left out"

    def _check_writes(self):
        for number in {int(file.name) for file in self._project.iterdir()} - self._written:
            self._written.add(number)
            configs = self.stage.requests_under
            approved = number in self._approved
            assert any(allows(each, "write", approved) for each in configs), (number, configs)

    async def _check_status(self, status):
        expected, stored = self.expected, await self._disk.status(self.session.id)
        assert status.config == stored.config == expected.config
        assert status.effective == stored.effective == in_force(expected.active)
        if (request := self.stage.request) and not is_summary(request):
            assert shows(request, status.in_flight), (request.body, status.in_flight)
        if status.phase == "idle":
            assert status.in_flight is None
            assert [each for each in status.pending if each.queue in (None, "pending")] == []

    async def _check_history(self):
        status = await self._disk.status(self.session.id)
        entries = (await self._disk.entries(self.session.id, limit=10**6)).items
        assert entries[: len(self._log)] == self._log, "the log was rewritten"
        self._log = entries

        texts = [message.text for message in map(message_of, entries) if message]
        kept = MARK.findall(" ".join(texts + [each.preview or "" for each in status.pending]))
        assert sorted(kept) == sorted(self._acknowledged)

        branch = await self.session.entries(branch=True)
        last = next(entry for entry in branch[::-1] if entry.type in ("config", "compaction"))
        assert last.config == status.config

        stage = self.stage
        for number, starts in stage.starts.items():
            [configs] = starts  # no call runs twice
            tool, approved = stage.numbered[number], number in self._approved
            assert any(allows(each, tool, approved) for each in configs), (tool, configs)
        for call, result in answered_calls(entries):
            number = number_of(call)
            wrote = number in self._written
            started, finished = number in stage.starts, number in stage.finished
            if call.name == "look" and result.text.startswith(UNSEEN_BY_A_CRASH):
                continue  # a read leaves no trace, so it need not be stored as started
            check_truthful(result, started=wrote or started, finished=wrote or finished)

        bystander = await self._disk.status(self._bystander.id)
        assert replace(bystander, owned=True) == self._bystander
        assert (self._home / "settings.toml").read_text() == self.server.settings()
