import pytest

from midturn.agents.claude.agent import ClaudeAgent
from midturn.agents.claude.wire import CONTROL, failure_of
from midturn.process.frames import parse


@pytest.mark.parametrize(
    ("kind", "rest"),
    [
        ("control_request", '"request_id": [], "request": {"subtype": 0}'),
        ("control_response", '"response": {"request_id": null}'),
    ],
)
def test_a_control_frame_of_another_shape_is_neither_a_request_nor_an_answer(kind, rest):
    frame = parse(CONTROL, f'{{"type": "{kind}", {rest}}}'.encode())
    assert (frame.method, frame.id) == (kind, None)


@pytest.mark.parametrize(("status", "kind"), [(529, "outage"), (402, "quota"), (None, "agent")])
def test_an_error_that_claude_code_cannot_name_is_judged_by_its_status(status, kind):
    result = {"is_error": True, "result": "API Error", "api_error_status": status}
    assert failure_of(result, "unknown", None, ClaudeAgent.profile).kind == kind
