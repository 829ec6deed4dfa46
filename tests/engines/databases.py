"""Arrow tables loaded into real databases."""

import os
import uuid
from contextlib import closing, contextmanager

import duckdb
import pyarrow as pa
import pytest

import dq_core as dq
from dq_core.engines.kinds import arrow_kind

POSTGRES_TYPES = {
    "integer": "bigint",
    "float": "float8",
    "text": "text",
    "null": "text",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "zoned timestamp": "timestamptz",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def column_list(table, types, quote=quoted):
    def type_of(type_):
        if pa.types.is_decimal(type_):
            return f"decimal({type_.precision}, {type_.scale})"
        return types.get(str(type_)) or types[arrow_kind(type_)]

    return ", ".join(f"{quote(field.name)} {type_of(field.type)}" for field in table.schema)


def new_name():
    return f"t{uuid.uuid4().hex}"


class Postgres:
    def __init__(self, url, connection):
        self.url, self.connection, self.schema = url, connection, new_name()

    def run(self, statement):
        with self.connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def load(self, table, name=None, **options):
        from psycopg2.extras import execute_values

        name = name or new_name()
        self.run(f"CREATE TABLE {quoted(name)} ({column_list(table, POSTGRES_TYPES)})")
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        with self.connection.cursor() as cursor:
            execute_values(
                cursor,
                f"INSERT INTO {quoted(name).replace('%', '%%')} VALUES %s",
                list(rows),
                page_size=5_000,
            )
        return self.table(name, **options)

    def table(self, name, **options):
        return dq.sql_table(self.url, [self.schema, name], **options)


class DuckDB:
    def __init__(self, path):
        self.path, self.url = path, f"duckdb:///{path}"

    def run(self, statement):
        with duckdb.connect(self.path) as connection:
            return connection.execute(statement).fetchall()

    def load(self, table, name=None, **options):
        name = name or new_name()
        with duckdb.connect(self.path) as connection:
            connection.register("arrow_rows", table).execute(
                f"CREATE TABLE {quoted(name)} AS FROM arrow_rows"
            )
        return self.table(name, **options)

    def table(self, name, **options):
        return dq.sql_table(self.url, [name], **options)


@contextmanager
def postgres():
    import psycopg2

    if not (url := os.environ.get("DQ_TEST_POSTGRES_URL")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("This test needs a Postgres server's URL in DQ_TEST_POSTGRES_URL.")
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        server = Postgres(url, connection)
        server.run(f"CREATE SCHEMA {server.schema}; SET search_path = {server.schema}")
        yield server
        server.run(f"DROP SCHEMA {server.schema} CASCADE")
