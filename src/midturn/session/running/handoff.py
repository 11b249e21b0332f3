"""What an agent with a history of its own has not been told."""

from midturn.agents.protocol import Prompt
from midturn.core.context import Context, is_config_note
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Message,
    ToolResult,
    UserMessage,
    content_of,
)
from midturn.core.state import AgentMemory

GO_ON = CustomMessage(
    content_of("The last step was interrupted by a change of settings. Go on with the task."),
    "go_on",
)


def prompt_for(
    agent: str, conversation: str | None, memory: AgentMemory | None, context: Context
) -> Prompt:
    messages = context.messages
    resumed = (
        memory is not None and conversation is not None and conversation == memory.conversation
    )
    if memory and resumed and memory.told in context.ids:
        since = messages[context.ids.index(memory.told) + 1 :]
        messages = since if memory.forgot else _unseen(agent, since)
    messages = [message for message in messages if not is_config_note(message)]
    new: list[UserMessage | CustomMessage] = []
    while messages and isinstance(last := messages[-1], UserMessage | CustomMessage):
        new.append(last)
        messages.pop()
    return Prompt(messages, new[::-1] or [GO_ON])


def _unseen(agent: str, since_prompt: list[Message]) -> list[Message]:
    """It saw its own work and the steering within it, but no note that was placed meanwhile."""
    end = 0
    for index, message in enumerate(since_prompt):
        own_reply = isinstance(message, AssistantMessage) and message.agent == agent
        if own_reply or (isinstance(message, ToolResult) and 0 < end == index):
            end = index + 1
    notes = [*filter(_is_note, since_prompt[:end])]
    return notes + since_prompt[end:]


def kept(dropped: Message, told: str, context: Context) -> list[str] | None:
    """The entries that an agent has, after a prompt that ended at `told` and lost `dropped`.

    None for steering that is not yet placed: it will come last, and so be sent again anyway.
    """
    messages, prompted = context.messages, context.ids.index(told) + 1
    end = next((n for n, message in enumerate(messages) if message is dropped), None)
    if end is None:
        return None if isinstance(dropped, UserMessage) else context.ids[:prompted]
    notes = (n for n in range(prompted, end) if _is_note(messages[n]))  # it saw none of these
    return context.ids[: next(notes, end)]


def _is_note(message: Message) -> bool:
    return isinstance(message, CustomMessage) and not is_config_note(message)
