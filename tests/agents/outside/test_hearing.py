from midturn.agents.outside.hearing import Hearing
from midturn.agents.protocol import Prompt
from midturn.core.messages import UserMessage, content_of


def said(text):
    return UserMessage(content_of(text))


def test_what_was_taken_up_is_not_said_again_though_its_equal_is():
    hearing, first, again = Hearing(), said("go"), said("go")
    hearing.take_up(hearing.queue(hearing.begin(Prompt([], [first])).new))

    [new] = hearing.begin(Prompt([], [first, again])).new
    assert new is again


def test_a_prompt_that_was_heard_whole_becomes_a_word_to_go_on():
    hearing, prompt = Hearing(), Prompt([said("earlier")], [said("go")])
    hearing.begin(prompt)
    hearing.hear([*prompt.missed, *prompt.new])

    again = hearing.begin(prompt)
    assert (again.missed, [message.text for message in again.new]) == ([], ["Go on."])


def test_the_first_unheard_message_may_be_history_the_prompt_or_steering():
    hearing, history, prompt, steering = Hearing(), said("earlier"), said("go"), said("left")
    hearing.begin(Prompt([history], [prompt]))
    assert hearing.first_unheard is history
    hearing.hear([history])
    queued = hearing.queue([prompt])
    assert hearing.first_unheard is prompt
    hearing.take_up(queued)
    assert hearing.first_unheard is None
    hearing.steered(steering)
    assert hearing.first_unheard is steering
