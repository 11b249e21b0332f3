"""How large a run is: quick and seeded, or long when `scripts/soak` sets a variable."""

import os

# Read on import, as each test then runs in an emptied environment.
_ENVIRON = dict(os.environ)
SEED = int(_ENVIRON.get("SOAK_SEED", 0))


def size(name, quick):
    return int(_ENVIRON.get(f"SOAK_{name}", quick))
