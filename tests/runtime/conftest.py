from tests.support.daemons import start_daemon  # noqa: F401
from tests.support.postgres import postgres, postgres_url  # noqa: F401
