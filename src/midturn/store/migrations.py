"""The store's tables, as numbered migrations. One that was released never changes."""

from typing import NamedTuple

from midturn.core.errors import StoreError
from midturn.store.driver import Query, Steps


class Dialect(NamedTuple):
    name: str
    words: dict[str, str]  # what the migrations' placeholders stand for
    tables: str  # a query for the names of the store's tables


class Migration(NamedTuple):
    both: str
    only: dict[str, str]  # further statements, by dialect


SQLITE = Dialect(
    "sqlite",
    {"text": "TEXT", "bytes": "BLOB", "serial": "INTEGER", "clustered": "WITHOUT ROWID"},
    "SELECT name FROM sqlite_schema WHERE type = 'table'",
)
POSTGRES = Dialect(
    "postgres",
    {"text": 'TEXT COLLATE "C"', "bytes": "BYTEA", "serial": "BIGSERIAL", "clustered": ""},
    "SELECT tablename FROM pg_tables WHERE schemaname = 'midturn'",
)

MIGRATIONS = (
    Migration(
        """
        CREATE TABLE format (version INTEGER NOT NULL);
        INSERT INTO format VALUES (0);
        CREATE TABLE sessions (
            id {text} PRIMARY KEY, name {text} UNIQUE, cwd {text} NOT NULL,
            updated DOUBLE PRECISION NOT NULL, busy BOOLEAN NOT NULL,
            owner {text}, fence BIGINT NOT NULL, state {bytes} NOT NULL
        );
        CREATE INDEX sessions_by_time ON sessions (updated, id, cwd);
        CREATE INDEX sessions_at_work ON sessions (owner, id) WHERE busy;
        CREATE TABLE entries (
            session {text} NOT NULL, seq BIGINT NOT NULL, id {text} NOT NULL, body {bytes} NOT NULL,
            PRIMARY KEY (session, seq), UNIQUE (session, id)
        );
        CREATE TABLE events (
            session {text} NOT NULL, seq BIGINT NOT NULL, body {bytes} NOT NULL,
            PRIMARY KEY (session, seq)
        ) {clustered};
        CREATE TABLE waiting (
            place {serial} PRIMARY KEY, session {text} NOT NULL, id {text} NOT NULL,
            seq BIGINT NOT NULL, body {bytes} NOT NULL, UNIQUE (session, id)
        );
        CREATE TABLE claims (
            key {text} PRIMARY KEY, expires DOUBLE PRECISION NOT NULL,
            request {bytes} NOT NULL, answer {bytes}
        );
        CREATE INDEX claims_by_time ON claims (expires)
        """,
        {
            "sqlite": "CREATE TABLE owners (id TEXT PRIMARY KEY, address TEXT) WITHOUT ROWID",
            "postgres": """
                CREATE TABLE owners (
                    id {text} PRIMARY KEY, address TEXT, expires TIMESTAMPTZ NOT NULL
                );
                CREATE VIEW living AS
                    SELECT id, address FROM owners WHERE expires > clock_timestamp();
                CREATE TABLE writes (
                    line {text} PRIMARY KEY, number BIGINT NOT NULL, time TIMESTAMPTZ NOT NULL
                )
            """,
        },
    ),
)
FORMAT = len(MIGRATIONS)


def stored_format(dialect: Dialect, store: str) -> Steps[int]:
    """The store's format, 0 when it is empty. Refuses one that this release must not touch."""
    tables = {name for (name,) in (yield Query(dialect.tables))}
    if not tables:
        return 0
    if "format" not in tables:
        raise StoreError(f"{store} is not a midturn store: it holds another program's tables")
    version: int = (yield Query("SELECT max(version) FROM format"))[0][0]
    if version > FORMAT:
        raise StoreError(
            f"{store} has format {version}, from a newer release; this one reads up to "
            f"format {FORMAT}. Upgrade midturn. The store was not changed"
        )
    return version


def migrate(dialect: Dialect, store: str) -> Steps[None]:
    """Bring the store up to date. The caller keeps other writers out."""
    version = yield from stored_format(dialect, store)
    for migration in MIGRATIONS[version:]:
        script = f"{migration.both};{migration.only.get(dialect.name, '')}"
        for statement in filter(str.strip, script.format_map(dialect.words).split(";")):
            yield Query(statement)
    yield Query("UPDATE format SET version = $1", (FORMAT,))
