import pytest

from midturn.agents.claude.wire import CONTROL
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
