"""What must be true of any stored history."""

from midturn.core.messages import AssistantMessage, ToolResult


def message_of(entry):
    return entry.message if entry.type == "message" else None


def answered_calls(entries):
    """Each call with its result. Fails if anything else follows a call that has none yet."""
    pairs, unanswered = [], {None: []}
    for entry in entries:
        message, waiting = message_of(entry), unanswered[entry.parent]
        if isinstance(message, ToolResult):
            assert waiting and waiting[0].id == message.call_id, f"{entry} answers no open call"
            pairs.append((waiting[0], message))
            unanswered[entry.id] = waiting[1:]
        else:
            assert not waiting, f"{entry} came between a call and its result"
            unanswered[entry.id] = message.calls if isinstance(message, AssistantMessage) else []
    return pairs


def check_truthful(result, *, started, finished):
    if not result.is_error:
        assert finished, f"{result} tells of a call that did not finish"
    elif "outcome is unknown" not in result.text:
        assert not started, f"{result} denies a call that started"
