import pytest
from hypothesis import given
from hypothesis import strategies as st

from midturn.core.config import EFFORTS, Config, clamp_effort, diff

configs = st.builds(
    Config,
    model=st.sampled_from([None, "a", "b"]),
    effort=st.sampled_from(EFFORTS),
    tools=st.sampled_from([None, (), ("read",)]),
    options=st.dictionaries(st.sampled_from(["x", "x.y", "model"]), st.integers(0, 2)),
)


@given(configs, configs)
def test_a_diff_leads_from_one_config_to_the_other_and_back(old, new):
    changes = diff(old, new)
    assert old.updated({key: change.value for key, change in changes.items()}) == new
    assert new.updated({key: change.previous for key, change in changes.items()}) == old
    assert all(change.previous != change.value for change in changes.values())


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        ("medium", ["low", "medium", "high"], "medium"),
        ("medium", ["low", "xhigh"], "xhigh"),
        ("max", ["low", "high"], "high"),
        ("off", ["low", "high"], "low"),
        ("high", [], "off"),
    ],
)
def test_an_effort_goes_to_the_nearest_level_above_or_else_below(wanted, offered, expected):
    assert clamp_effort(wanted, offered) == expected
