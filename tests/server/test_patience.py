import pytest

from midturn.core.errors import NotOwner, Unreachable
from midturn.server.patience import Patience


async def test_patience_runs_out_with_one_owner_and_not_with_a_row_of_them():
    patience, leaving = Patience(0), NotOwner("this process is shutting down")
    for owner in ("first", "second", "third"):
        await patience.bear(leaving, repeatable=True, owner=owner)
    with pytest.raises(Unreachable, match="shutting down"):
        await patience.bear(leaving, repeatable=True, owner=owner)
