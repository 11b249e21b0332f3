"""A model and tools that go no further until the test lets them."""

import asyncio
import itertools

import midturn
from midturn.testing import Call, Failure, Hold, Reply


class Stage:
    def __init__(self, server, project):
        self.seen = []  # each request, with the configs that it may show
        self.starts = {}  # by a call's number: for each start, the configs that may allow it
        self.finished = set()
        self.numbered = {}  # the tool of every call that the model has made
        self.requests_under, self.calls_under = [], []
        self._project, self._numbers = project, itertools.count()
        self._open, self._holds, self._blocked = [], [], []
        server.respond = self._respond

    def tools(self):
        async def look(number: int) -> str:
            return await self._run(number)

        async def reach(number: int) -> str:
            return await self._run(number)

        async def as_a_file_read(arguments, workspace):  # which starts without waiting for a commit
            return workspace.reading(".")

        reading = midturn.tool(look, safe=True)
        reading.assess = as_a_file_read
        return [reading, midturn.BUILTIN_TOOLS["write"], midturn.tool(reach)]

    @property
    def request(self):
        """The request that awaits its answer."""
        self._open = [(request, answer) for request, answer in self._open if not answer.done()]
        return self._open[0][0] if self._open else None

    @property
    def stopped(self):
        self._holds = [(request, hold) for request, hold in self._holds if not request.aborted]
        self._blocked = [each for each in self._blocked if not each.done()]
        return bool(self.request or self._holds or self._blocked)

    def go_on(self, plan):
        """Answer the open request as `plan` says, or release a reply or a tool."""
        if request := self.request:
            self._open[0][1].set_result(self._outcome(request, *plan))
        elif self._holds:
            self._holds.pop()[1].release()
        else:
            self._blocked[-1].set_result(None)

    def _outcome(self, request, tools, thinks, held):
        if isinstance(tools, Failure):
            return tools
        hold = Hold() if held else None
        self._holds += [(request, hold)] * held
        calls = [] if is_summary(request) else [self._call(tool) for tool in tools]
        return Reply(["said", " more"], "hmm" if thinks else None, calls, hold=hold)

    def _call(self, tool):
        self.numbered[number := next(self._numbers)] = tool
        if tool == "write":
            return Call(tool, {"path": str(self._project / str(number)), "content": "x"})
        return Call(tool, {"number": number})

    async def _respond(self, request):
        self.seen.append((request, self.requests_under))
        self._open.append((request, answer := asyncio.Future()))
        return await answer

    async def _run(self, number):
        self.starts.setdefault(number, []).append(self.calls_under)
        self._blocked.append(released := asyncio.Future())
        await released
        self.finished.add(number)
        return "finished"


def is_summary(request):
    return request.system.startswith("You summarise")


def number_of(call):
    arguments = call.arguments
    return arguments["number"] if "number" in arguments else int(arguments["path"].split("/")[-1])
