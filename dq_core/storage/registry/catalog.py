"""Reads MLflow's registry without importing MLflow, which costs more than a whole Dagster step.

Nothing is cached, so an alias that a person moves counts at once. A database is read with SQL and
a server through its REST API. Whatever these cannot make sense of (another schema, a plug-in's
authentication, Databricks) is left to MLflow's own client.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

from dq_core.errors import StoreError

from .address import Address
from .versions import (
    CHAMPION,
    DIGEST_TAG,
    OURS_FILTER,
    ModelVersion,
    name_filter,
    plain_name,
    registered_name,
)


class Catalog(Protocol):
    def versions(self, name: str) -> list[ModelVersion]: ...

    def names(self) -> list[str]: ...


class NeedsClientError(Exception):
    """Only MLflow's own client can answer."""


def direct_catalog(address: Address) -> Catalog:
    if not os.environ.get("MLFLOW_WORKSPACE"):
        if address.is_database:
            return _Database(address)
        if address.scheme in ("http", "https"):
            return _Server(address)
    raise NeedsClientError


class _Database:
    _TAGGED_VERSIONS = """
        FROM model_versions v
        LEFT JOIN model_version_tags t ON (t.workspace, t.name, t.version) = (v.workspace, v.name, v.version)
        LEFT JOIN registered_model_aliases a ON (a.workspace, a.name, a.alias) = (v.workspace, v.name, :alias)
        WHERE v.workspace = 'default' AND v.current_stage <> 'Deleted_Internal'
    """

    def __init__(self, address: Address) -> None:
        self._address = address

    def versions(self, name: str) -> list[ModelVersion]:
        rows = self._query(
            "SELECT v.version, a.version, v.creation_time, v.run_id, v.source, t.key, t.value "
            f"{self._TAGGED_VERSIONS} AND v.name = :name",
            name=registered_name(name),
        )
        tags: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
        for *version, key, value in rows:
            tags[tuple(version)].update({key: value} if key else {})
        return [
            ModelVersion.from_mlflow(
                name=name,
                version=number,
                is_champion=number == champion,
                created_ms=created,
                run_id=run_id,
                source=source,
                tags=its_tags,
            )
            for (number, champion, created, run_id, source), its_tags in tags.items()
        ]

    def names(self) -> list[str]:
        rows = self._query(f"SELECT DISTINCT v.name {self._TAGGED_VERSIONS} AND t.key = :key", key=DIGEST_TAG)
        return [plain_name(name) for (name,) in rows]

    def _query(self, sql: str, **parameters: str) -> Sequence[Sequence[Any]]:
        parameters["alias"] = CHAMPION
        if path := self._address.sqlite_path:
            return self._query_sqlite(path, sql, parameters)
        return self._query_sqlalchemy(sql, parameters)

    def _query_sqlite(self, path: Path, sql: str, parameters: Mapping[str, str]) -> list[Any]:
        try:
            if not path.exists():
                return []
            # Not read-only, so that SQLite can undo the half-written commit of a killed process.
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
                return connection.execute(sql, parameters).fetchall()
        except (sqlite3.Error, OSError) as error:
            if str(error).startswith("no such "):
                raise NeedsClientError from error
            raise StoreError(
                f"Cannot read MLflow's database {path}: {error}. Check its permissions, or restore it."
            ) from error

    def _query_sqlalchemy(self, sql: str, parameters: Mapping[str, str]) -> Sequence[Any]:
        import sqlalchemy

        try:
            connection = sqlalchemy.create_engine(self._address.uri, poolclass=sqlalchemy.NullPool).connect()
        except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
            raise self._address.unreachable(getattr(error, "orig", error)) from None
        with connection:
            try:
                return connection.execute(sqlalchemy.text(sql), parameters).all()
            except sqlalchemy.exc.DBAPIError as error:
                raise NeedsClientError from error


class _Server:
    def __init__(self, address: Address) -> None:
        self._address = address

    def versions(self, name: str) -> list[ModelVersion]:
        found = self._get("registered-models/get", name=registered_name(name))
        if "error_code" in found:
            return []
        if "registered_model" not in found:
            raise self._address.unreachable("what answers there is not MLflow")
        aliases = {each["alias"]: each["version"] for each in found["registered_model"].get("aliases", ())}
        return [
            ModelVersion.from_mlflow(
                name=name,
                version=version["version"],
                is_champion=version["version"] == aliases.get(CHAMPION),
                created_ms=version["creation_timestamp"],
                run_id=version.get("run_id"),
                source=version["source"],
                tags={tag["key"]: tag.get("value", "") for tag in version.get("tags", ())},
            )
            for version in self._search(name_filter(name))
        ]

    def names(self) -> list[str]:
        return list({plain_name(version["name"]) for version in self._search(OURS_FILTER)})

    def _search(self, condition: str) -> Iterator[Any]:
        token = None
        while True:
            page = self._get("model-versions/search", filter=condition, max_results=10_000, page_token=token)
            yield from page.get("model_versions", ())
            if not (token := page.get("next_page_token")):
                return

    def _get(self, endpoint: str, **parameters: Any) -> dict[str, Any]:
        import requests
        from requests.adapters import HTTPAdapter, Retry

        retry = Retry(total=2, read=0, backoff_factor=0.3, status_forcelist=(429, 502, 503, 504))
        with requests.Session() as session:
            session.mount(f"{self._address.scheme}://", HTTPAdapter(max_retries=retry))
            if user := os.environ.get("MLFLOW_TRACKING_USERNAME"):
                session.auth = (user, os.environ.get("MLFLOW_TRACKING_PASSWORD", ""))
            elif token := os.environ.get("MLFLOW_TRACKING_TOKEN"):
                session.headers["Authorization"] = f"Bearer {token}"
            url = f"{self._address.uri.rstrip('/')}/api/2.0/mlflow/{endpoint}"
            try:
                response = session.get(url, params=parameters, timeout=(3, 15))
                answer = response.json()
            except (requests.exceptions.SSLError, requests.JSONDecodeError) as error:
                raise NeedsClientError from error
            except requests.RequestException as error:
                raise self._address.unreachable(_root_cause(error)) from None
        if response.ok or answer.get("error_code") == "RESOURCE_DOES_NOT_EXIST":
            return answer
        raise NeedsClientError


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
