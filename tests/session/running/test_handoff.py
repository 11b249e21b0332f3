"""What an agent must be told again, after an abort dropped one of its messages."""

from midturn.core.context import Context
from midturn.core.entries import MessageEntry
from midturn.core.messages import AssistantMessage, CustomMessage, UserMessage, content_of
from midturn.core.state import AgentMemory
from midturn.session.running.handoff import GO_ON, kept, prompt_for

KINDS = {"u": UserMessage, "n": CustomMessage, "a": lambda said: AssistantMessage(said, "it")}


def told_again(log, told, dropped):
    """Each word of `log` is a message, whose first letter is its kind."""
    messages = {word: KINDS[word[0]](content_of(word)) for word in log.split()}
    context = Context([MessageEntry(message, id=word) for word, message in messages.items()])
    ids = kept(messages.get(dropped, GO_ON), told, context)
    prompt = prompt_for("it", "c", AgentMemory(None, "c", ids[-1] if ids else None, True), context)
    return " ".join(message.text for message in (*prompt.missed, *prompt.new))


def test_history_that_it_took_in_is_not_repeated_with_a_dropped_prompt():
    assert told_again("u1 a1 u2 u3", told="u2", dropped="u2") == "u2 u3"
    assert told_again("u1 a1 u2 u3", told="u2", dropped="u1") == "u1 a1 u2 u3"


def test_dropped_steering_is_repeated_though_a_reply_follows_it_and_so_is_an_earlier_note():
    assert told_again("u1 a1 u2 a2 u3", told="u1", dropped="u2") == "u2 a2 u3"
    assert told_again("u1 a1 n1 u2 a2 u3", told="u1", dropped="u2") == "n1 u2 a2 u3"


def test_the_work_after_a_dropped_word_to_go_on_is_repeated():
    assert told_again("u1 a1 a2 u2", told="a1", dropped=None) == "a2 u2"
