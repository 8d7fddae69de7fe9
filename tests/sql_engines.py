"""Load a table into a real engine as `t`, and run queries on it."""

import os
import sqlite3
from datetime import date, time, timedelta

import polars as pl
import pytest

POSTGRES_TYPES = {
    pl.Float64: "float8",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Time: "time",
    pl.Duration: "interval",
}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    def load(self, table):
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.create(table.with_columns(row_id=pl.int_range(table.height)))

    def ask(self, query):
        return [row[0] for row in self.connection.execute(query).fetchall()]

    def evaluate(self, expression):
        """From some way inside a query, as a caller's would be."""
        inner = f"SELECT row_id, {expression} AS answer FROM t"
        return self.ask(f"WITH u AS (SELECT * FROM ({inner}) AS v) SELECT answer FROM u ORDER BY row_id")


class SQLite(Engine):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def create(self, table):
        def store(value):
            if isinstance(value, timedelta):
                return value.total_seconds()
            return str(value) if isinstance(value, date | time) else value

        self.connection.execute(f"CREATE TABLE t ({', '.join(map(quote, table.columns))})")
        rows = [[store(value) for value in row] for row in table.rows()]
        self.connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", rows)


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self):
        self.connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
        self.connection.execute("SET TimeZone = 'America/Lima'")

    def create(self, table):
        self.connection.from_arrow(table.to_arrow()).create("t")


class PostgreSQL(Engine):
    dialect = "postgresql"

    def __init__(self):
        if not (address := os.environ.get("FASTTREE_TEST_POSTGRES")):
            pytest.skip("no PostgreSQL: run the tests through ci/postgres.py")
        self.connection = pytest.importorskip("psycopg").connect(address, autocommit=True)
        self.connection.execute("SET TimeZone = 'America/Lima'; SET search_path = pg_temp")

    def create(self, table):
        columns = (
            f"{quote(name)} {POSTGRES_TYPES[dtype.base_type()]}{'tz' * bool(getattr(dtype, 'time_zone', 0))}"
            for name, dtype in table.schema.items()
        )
        self.connection.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
        with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in table.rows():
                copy.write_row(row)
