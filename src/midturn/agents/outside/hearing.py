"""Which of the session's messages an agent has in its own history."""

from collections.abc import Iterable, Sequence
from uuid import uuid4

from midturn.agents.protocol import Prompt
from midturn.core.messages import CustomMessage, Message, content_of

_GO_ON = CustomMessage(content_of("Go on."), "go_on")


class Hearing:
    """Keeps a turn that ends early from losing a message, or saying it twice.

    An interruption drops what the agent had not taken up, which the session must send again. The
    session also sends again whatever got no reply, though the agent may well have it.
    """

    def __init__(self) -> None:
        self._given: list[Message] = []  # in this turn, in order
        self._heard: set[int] = set()  # by identity, as two messages may be equal
        self._queued: dict[str, Sequence[Message]] = {}

    def begin(self, prompt: Prompt) -> Prompt:
        """`prompt` without what the agent heard in the turn before."""
        given = [*prompt.missed, *prompt.new]
        self._heard &= set(map(id, given))
        missed = [message for message in prompt.missed if id(message) not in self._heard]
        new = [message for message in prompt.new if id(message) not in self._heard]
        self._given, self._queued = given if new else [*given, _GO_ON], {}
        return Prompt(missed, new or [_GO_ON])

    def hear(self, messages: Iterable[Message]) -> None:
        self._heard.update(map(id, messages))

    def forget(self, messages: Iterable[Message]) -> None:
        self._heard.difference_update(map(id, messages))

    def queue(self, messages: Sequence[Message]) -> str:
        """The id to send `messages` under, by which the agent says that it took them up."""
        self._queued[tag := str(uuid4())] = messages
        return tag

    def take_up(self, tag: str) -> None:
        self.hear(self._queued.pop(tag, ()))

    def steered(self, message: Message) -> None:
        self._given.append(message)

    @property
    def queueing(self) -> bool:
        return bool(self._queued)

    @property
    def first_unheard(self) -> Message | None:
        return next((message for message in self._given if id(message) not in self._heard), None)
