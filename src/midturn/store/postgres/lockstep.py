"""Transactions run side by side on one PostgreSQL connection, sharing its round trips."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import asyncpg
from asyncpg import Connection

from midturn.core.errors import Conflict
from midturn.store.driver import Query, T, Transaction


async def run(transactions: Sequence[Transaction[T]], connection: Connection) -> list[T]:
    """Each goes on by one query a round. Those that ask the same statement ask it together."""
    running = [transaction() for transaction in transactions]
    results: list[Any] = [None] * len(running)
    answers: dict[int, Any] = dict.fromkeys(range(len(running)))
    while answers:
        asked: dict[str, dict[int, Query]] = defaultdict(dict)
        for index, rows in answers.items():
            try:
                query = running[index].send(rows)
                asked[query.sql][index] = query
            except StopIteration as end:
                results[index] = end.value
        answers = {}
        for alike in asked.values():
            answers.update(zip(alike, await _ask(list(alike.values()), connection), strict=True))
    return results


async def _ask(queries: list[Query], connection: Connection) -> list[Any]:
    """The rows for each of `queries`, which differ only in their values."""
    sql, values, many, conflict = queries[0]
    answers: list[Any] = [[] for _ in queries]
    try:
        if many:
            await connection.executemany(sql, [row for query in queries for row in query.values])
        elif len(queries) == 1:
            answers[0] = await connection.fetch(sql, *values)
        elif sql.startswith("SELECT ") or " RETURNING " in sql:
            marked = f"WITH found AS ({sql}) SELECT ${len(values) + 1}::int, * FROM found"
            indexed = [(*query.values, index) for index, query in enumerate(queries)]
            for index, *row in await connection.fetchmany(marked, indexed):
                answers[index].append(row)
        else:
            await connection.executemany(sql, [query.values for query in queries])
    except asyncpg.UniqueViolationError:
        if conflict:
            raise Conflict(conflict) from None
        raise
    return answers
