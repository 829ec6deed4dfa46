"""Stand-ins for the cloud warehouses. They run on this machine, and no client looks for credentials."""

import json
import os
import re
import sys
import tempfile
import threading
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import ClassVar

import dq_core as dq
from dq_core.engines.kinds import arrow_kind
from tests.engines.databases import POSTGRES_TYPES, column_list, new_name, quoted


class StandIn:
    distinct_error = 0.15  # each has a sketch of its own

    def __init__(self, connection, create, *schema):
        self.connection, self.create, self.schema = connection, create, schema

    def load(self, table, **options):
        self.create(name := new_name(), table)
        return self.table(name, **options)

    def table(self, name, **options):
        return dq.sql_table(self.connection, [*self.schema, name], **options)


@contextmanager
def snowflake():
    """fakesnow has the connector's interface, and translates Snowflake's SQL for DuckDB."""
    from fakesnow import transforms
    from fakesnow.instance import FakeSnow

    transforms.random = lambda tree: tree  # sqlglot now does this too, and twice overflows

    connection = FakeSnow().connect(database="SHOP", schema="MAIN")
    types = POSTGRES_TYPES | {
        "float": "float",
        "timestamp": "timestamp_ntz",
        "zoned timestamp": "timestamp_tz",
    }

    def create(name, table):
        connection.cursor().execute(f"CREATE TABLE {quoted(name)} ({column_list(table, types)})")
        connection._duck_conn.register("arrow_rows", table).execute(
            f"INSERT INTO {quoted(name)} FROM arrow_rows"
        )

    yield StandIn(connection, create, "SHOP", "MAIN")


@contextmanager
def databricks():
    """Spark runs the SQL, behind the four methods of the connector's cursor that are used."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession
    from pyspark.sql.pandas.types import from_arrow_schema

    from tests.spark.conftest import SETTINGS

    class Connection:
        __module__ = "databricks.sql.client"

        def cursor(self):
            return self

        def execute(self, statement):
            self.rows = spark.sql(statement).toArrow()

        def fetchall_arrow(self):
            return self.rows

        def close(self):
            pass

        cancel = close

    def create(name, table):
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        spark.createDataFrame(table, schema).coalesce(1).createTempView(name)

    with tempfile.TemporaryDirectory() as folder:
        quick = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
        settings = (
            SETTINGS | quick | {"spark.sql.warehouse.dir": folder, "spark.sql.session.timeZone": "Asia/Tokyo"}
        )
        spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield StandIn(Connection(), create)
        spark.stop()


@contextmanager
def bigquery():
    """Google's own client, against a server on loopback at which ZetaSQL analyzes and runs each query."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud.bigquery import Client

    engine = ZetaSql()

    class Queries(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert request["labels"] == {"source": "dagster-dq"} and int(request["jobTimeoutMs"]) == 600_000
            try:
                status, answer = 200, engine.query(request["query"])
            except Exception as error:
                status, answer = (
                    400,
                    {"error": {"message": str(error), "errors": [{"reason": "invalidQuery"}]}},
                )
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Queries) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = {"api_endpoint": f"http://127.0.0.1:{server.server_port}"}
        yield StandIn(
            Client("shop", AnonymousCredentials(), client_options=address), engine.tables.__setitem__
        )
        server.shutdown()


class ZetaSql:
    """The reference implementation of BigQuery's SQL. Tables reach it as literals, and rows leave as JSON."""

    TYPES: ClassVar = {
        "integer": "INT64",
        "float": "FLOAT64",
        "decimal": "NUMERIC",
        "text": "STRING",
        "boolean": "BOOL",
        "date": "DATE",
        "timestamp": "DATETIME",
        "zoned timestamp": "TIMESTAMP",
    }
    IN_THE_API: ClassVar = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN"}

    def __init__(self):
        from zetasql.api import CatalogBuilder
        from zetasql.core import ZetaSqlLocalService
        from zetasql.types import (
            AnalyzerOptions,
            ErrorMessageMode,
            LanguageOptions,
            ProductMode,
            ZetaSQLBuiltinFunctionOptions,
        )

        language = LanguageOptions.maximum_features()
        language.product_mode = ProductMode.PRODUCT_EXTERNAL
        functions = ZetaSQLBuiltinFunctionOptions(language_options=language)
        self.catalog = CatalogBuilder("shop").with_builtin_functions(functions).build()
        self.options = AnalyzerOptions(
            language_options=language,
            default_timezone="UTC",
            error_message_mode=ErrorMessageMode.ERROR_MESSAGE_ONE_LINE,
        )
        self.service, self.tables = ZetaSqlLocalService.get_instance(), {}

    def query(self, sql):
        from zetasql.types import EvaluateQueryRequest, EvaluateQueryResponse, TypeKind

        for name, table in self.tables.items():
            if name in sql:
                sql = sql.replace(f"`{name}`", self.literal(table))
        if "APPROX_" in sql:  # ZetaSQL analyzes these, but cannot run them.
            self.service.analyze(sql_statement=sql, options=self.options, simple_catalog=self.catalog)
            sql = re.sub(
                r"APPROX_QUANTILES\((.*?), 1000\)\[SAFE_OFFSET\(CAST\((\S+) \* 1000 AS INT64\)\)\]",
                r"ARRAY_AGG(\1 IGNORE NULLS ORDER BY \1)"
                r"[SAFE_ORDINAL(GREATEST(CAST(CEIL(\2 * COUNT(\1)) AS INT64), 1))]",
                sql.replace("APPROX_COUNT_DISTINCT(", "COUNT(DISTINCT "),
            )
        request = EvaluateQueryRequest(sql=sql, options=self.options, simple_catalog=self.catalog).to_proto()
        # The Python wrapper cannot read times in an answer.
        call = self.service.wasm_client.call_grpc_func
        answer = call("ZetaSqlLocalService_EvaluateQuery", request, EvaluateQueryResponse._PROTO_CLASS)
        fields = []
        for column in answer.prepared.columns:
            repeated = column.type.HasField("array_type")
            kind = TypeKind(
                (column.type.array_type.element_type if repeated else column.type).type_kind
            ).name[5:]
            mode = "REPEATED" if repeated else "NULLABLE"
            fields.append({"name": column.name, "type": self.IN_THE_API.get(kind, kind), "mode": mode})
        rows = [
            {"f": [self.cell(cell, field["mode"]) for cell, field in zip(row.cell, fields, strict=True)]}
            for row in answer.content.table_data.row
        ]
        return {"jobComplete": True, "schema": {"fields": fields}, "rows": rows, "totalRows": str(len(rows))}

    def literal(self, table):
        types = [self.TYPES[arrow_kind(field.type)] for field in table.schema]
        names = ["`" + name.replace("`", "\\`") + "`" for name in table.column_names]
        texts = [
            [value if value is None else str(value) for value in each.to_pylist()] for each in table.columns
        ]
        rows = (
            ", ".join(json.dumps(value, ensure_ascii=False) for value in row)
            for row in zip(*texts, strict=True)
        )
        typed = (f"CAST(c{place} AS {types[place]}) AS {name}" for place, name in enumerate(names))
        fields = ", ".join(f"c{place} STRING" for place in range(len(names)))
        structs = ", ".join(f"STRUCT({row})" for row in rows)
        return f"(SELECT {', '.join(typed)} FROM UNNEST(ARRAY<STRUCT<{fields}>>[{structs}]))"

    def cell(self, cell, mode=None):
        if mode == "REPEATED":
            return {"v": [self.cell(element) for element in cell.array_value.element]}
        if not (kind := cell.WhichOneof("value")):
            return {"v": None}
        value = getattr(cell, kind)
        if kind == "date_value":
            value = date(1970, 1, 1) + timedelta(days=value)
        elif kind == "timestamp_value":
            value = value.ToMicroseconds()
        elif kind == "numeric_value":
            value = f"{Decimal(int.from_bytes(value, 'little', signed=True)).scaleb(-9).normalize():f}"
        elif kind == "datetime_value":
            shifts = {26: 1 << 14, 22: 16, 17: 32, 12: 32, 6: 64, 0: 64}
            parts = [(value.bit_field_datetime_seconds >> shift) % size for shift, size in shifts.items()]
            value = datetime(*parts, value.nanos // 1000).isoformat()
        return {"v": str(value)}
