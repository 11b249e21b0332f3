import pytest

from midturn import InvalidInput
from midturn.core.patch import parse_patch

PRESETS = {"plan": {"effort": "high", "permission": "read-only"}}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({" Effort ": "HIGH "}, {"effort": "high"}),
        ({"permission": "read_only"}, {"permission": "read-only"}),
        ({"tools": "read, ls,"}, {"tools": ("read", "ls")}),
        ({"effort": "low", "preset": "Plan"}, {"effort": "low", "permission": "read-only"}),
        ({"options": {"Mode": 1}}, {"options.Mode": 1}),
        ({"options": None}, {"options.set": None}),
    ],
)
def test_a_patch_is_read_as_it_was_meant(typed, meant):
    assert parse_patch(typed, PRESETS, {"set": 1}) == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"modle": "a"}, "did you mean model"),
        ({"effort": "hihg"}, "did you mean high"),
        ({"model": " "}, "not empty"),
        ({"model": "a\nb"}, "control character"),
        ({"model": "a" * 257}, "longer than 256"),
        ({"tools": ["read", "read"]}, "named twice"),
        ({"options.x": object()}, "cannot be stored"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_patch(typed, PRESETS, {})
