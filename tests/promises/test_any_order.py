"""The promises hold for any order of operations, also of those that race with a running turn."""

import asyncio
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from midturn.core.config import EFFORTS
from midturn.testing import Failure
from tests.promises.expected import MODELS, RANKS, TOOLS
from tests.promises.size import SEED, size
from tests.promises.world import World
from tests.support.keepers import TIMINGS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

FAILURES = [Failure.rate_limit(0.001), Failure.overflow(), Failure.invalid()]
calls = st.lists(st.sampled_from(TOOLS), max_size=3)
plans = st.tuples(
    st.one_of(calls, calls, calls, calls, st.sampled_from(FAILURES)), st.booleans(), st.booleans()
)
moves = st.tuples(plans, st.booleans())
values = {
    "model": st.sampled_from(MODELS),
    "effort": st.sampled_from(EFFORTS),
    "permission": st.sampled_from(list(RANKS)),
    "tools": st.none() | st.lists(st.sampled_from(TOOLS), unique=True).map(tuple),
    "options.mood": st.sampled_from(["calm", "keen"]),
}
patches = st.one_of(
    *(st.fixed_dictionaries({key: value}) for key, value in values.items()),
    st.fixed_dictionaries({}, optional=values).filter(bool),
    st.fixed_dictionaries(
        {"agent": st.sampled_from(["native", *TIMINGS]), "model": values["model"]},
        optional={"permission": values["permission"]},
    ),
)
changes = st.tuples(patches, st.sampled_from([None, "now", "next_turn"]))
impossible = st.sampled_from(
    [{}, {"model": "nobody/alpha"}, {"agent": "nobody"}, {"permission": "read-only", "effort": "?"}]
)
modes = st.sampled_from([None, "steer", "follow_up", "next_turn"])
rivals = st.one_of(
    st.tuples(st.just("reconfigure"), changes),
    st.tuples(st.just("prompt"), modes),
    st.tuples(st.sampled_from(["append", "abort", "reload"])),
    st.tuples(st.just("restart"), st.booleans()),
)


DONE = Counter()


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._folder, self._runner, self.world = (
            tempfile.TemporaryDirectory(),
            asyncio.Runner(),
            World(),
        )

    def teardown(self):
        with self._folder, self._runner:
            self._runner.run(self.world.close())

    def do(self, name, *arguments):
        self._runner.run(self._do((name, *arguments)))

    async def _do(self, first, delay=None, second=None):
        world = self.world
        world.begin()
        mark = await self._perform(*first)
        if second:
            await world.hurry(delay / 2000)
            mark = await self._perform(*second)
        await world.settle()
        if mark:
            world.expect(mark)

    async def _perform(self, name, *arguments):
        DONE[name] += 1
        return await getattr(self.world, name)(*arguments)

    @initialize(observed=st.booleans())
    def open(self, observed):
        self._runner.run(self.world.open(Path(self._folder.name), observed))

    @rule(steps=st.lists(moves, min_size=1, max_size=4))
    def go_on(self, steps):
        for plan, allow in steps:
            self.do("go_on", plan, allow)

    @rule(move=moves, delay=st.integers(0, 12), rival=rivals)
    def race(self, move, delay, rival):
        self._runner.run(self._do(("go_on", *move), delay, rival))

    @rule(mode=modes)
    def prompt(self, mode):
        self.do("prompt", mode)

    @rule(change=changes, move=moves)
    def reconfigure_and_go_on(self, change, move):
        self.do("reconfigure", change)
        self.do("go_on", *move)

    @rule(change=changes, permission=values["permission"])
    def reconfigure_twice_at_once(self, change, permission):
        self.do("reconfigure", change, ({"permission": permission}, None))

    @rule(patch=impossible, move=moves)
    def ask_the_impossible_and_go_on(self, patch, move):
        self.do("ask_the_impossible", patch)
        self.do("go_on", *move)

    @rule(name=st.sampled_from(["append", "abort", "compact", "reload", "be_refused"]))
    def plainly(self, name):
        self.do(name)

    @rule(index=st.integers(0, 99), summarize=st.booleans())
    def navigate(self, index, summarize):
        self.do("navigate", index, summarize)

    @rule(crash=st.booleans())
    def restart(self, crash):
        self.do("restart", crash)


def test_the_promises_hold_for_any_order_of_operations(keepers):
    batch = settings(
        max_examples=10,
        stateful_step_count=60,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        # Races do not repeat, so shrinking would only lose the failure.
        phases=[Phase.generate],
    )
    batches = 0
    while DONE.total() < size("OPERATIONS", 1200):
        batches += 1
        run_state_machine_as_test(seed(f"{SEED}/{batches}")(lambda: Machine()), settings=batch)
    print(f"{DONE.total():,} operations: {dict(DONE.most_common())}")
