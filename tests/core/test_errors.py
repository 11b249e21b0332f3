import pytest

from midturn.core import errors


@pytest.mark.parametrize(
    "error",
    [
        *(kind("why") for kind in errors.MidturnError.__subclasses__()),
        errors.NotFound("why", ["a", "b"]),
        errors.AgentError("why", "quota", 12.5),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_is_the_same_after_being_sent_as_data(error):
    again = errors.error_from(error.problem())
    assert (again.code, str(again), vars(again)) == (error.code, str(error), vars(error))
