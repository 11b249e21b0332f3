"""From a store's URL to the store."""

from pathlib import Path

from midturn.core.errors import InvalidInput, StoreError
from midturn.settings.extras import install_command
from midturn.settings.home import Home, private_folder
from midturn.store.driver import Driver
from midturn.store.protocol import Store
from midturn.store.sql import SqlStore

_FORMS = "give a file's path, sqlite:///PATH or postgresql://HOST/DATABASE"


async def open_store(url: str | None, home: Home) -> Store:
    """Open, create or upgrade the store. None is SQLite in the user's home."""
    scheme, is_url, rest = (url or "").partition("://")
    if not url:
        try:
            private_folder(home.data)
        except OSError as error:
            raise StoreError(f"the store {home.database} cannot be opened ({error})") from error
        driver = await _sqlite(home.database)
    elif not (is_url or url.startswith(("postgresql:", "postgres:")) or "password=" in url):
        driver = await _sqlite(Path(url))
    elif scheme.lower() == "sqlite" and rest.startswith("/"):
        driver = await _sqlite(Path("/", rest.lstrip("/")))
    elif is_url and scheme.lower() in ("postgresql", "postgres"):
        driver = await _postgres(f"postgresql://{rest}")
    else:  # not quoted, as it may hold a password
        raise InvalidInput(f"that is not a store's URL; {_FORMS}")
    return SqlStore(driver)


async def _sqlite(path: Path) -> Driver:
    from midturn.store.sqlite.driver import Sqlite

    return await Sqlite.open(path.expanduser())


async def _postgres(url: str) -> Driver:
    try:
        from midturn.store.postgres.driver import Postgres
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f"a PostgreSQL store needs asyncpg: {install_command('postgres')}"
        ) from error
    return await Postgres.open(url)
