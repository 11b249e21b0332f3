import pytest

from tests.support.keepers import keepers  # noqa: F401
from tests.support.postgres import postgres, postgres_url  # noqa: F401

HELPERS = ("expected", "history", "world")
pytest.register_assert_rewrite(*(f"tests.promises.{name}" for name in HELPERS))
