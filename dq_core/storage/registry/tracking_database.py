"""Makes a database ready for MLflow's client, which would otherwise migrate any that it is pointed at."""

import glob
import sqlite3
import uuid
from contextlib import closing
from functools import cache
from pathlib import Path

import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from dq_core.errors import ConfigError, StoreError

from .address import Address

_CONNECT_SECONDS = 10


def prepare(address: Address) -> None:
    """Create what is absent, migrate the embedded file, and refuse another's database of another schema."""
    path = address.sqlite_path
    if path and not path.exists():
        _build_aside(path)
        return
    found, schemas = _schema_of(address), _schemas()
    if found is None or found == schemas[0]:
        return
    if found not in schemas:
        # An error of the store, so that a machine with an older MLflow than the others still trains.
        raise StoreError(
            f"The database at {address} is of a newer MLflow than {mlflow.__version__}, or of another "
            "program. Upgrade MLflow here, or give it a database of its own."
        )
    if not (path and address.embedded):
        raise ConfigError(
            f"The database at {address} is of an older MLflow than {mlflow.__version__}, and "
            "migrating it would lock that MLflow out. Name its server in mlflow_uri, install the same "
            "version here, or back the database up and run `mlflow db upgrade` on it."
        )
    _build_aside(path)


def _schema_of(address: Address) -> str | None:
    patience = {"connect_timeout": _CONNECT_SECONDS} if address.scheme in ("postgresql", "mysql") else {}
    engine = sqlalchemy.create_engine(address.uri, poolclass=sqlalchemy.NullPool, connect_args=patience)
    with engine.connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


@cache
def _schemas() -> list[str]:
    """Those that the installed MLflow knows, its own first."""
    migrations = ScriptDirectory(str(Path(mlflow.__file__).parent / "store" / "db_migrations"))
    return [each.revision for each in migrations.walk_revisions()]


def _build_aside(path: Path) -> None:
    """Create or migrate a copy, and move it in: a database that was killed while migrating never opens."""
    for leftover in path.parent.glob(f"{glob.escape(path.name)}.new-*"):
        leftover.unlink()
    draft = path.with_name(f"{path.name}.new-{uuid.uuid4().hex}")
    uri = f"sqlite:///{draft}"
    if path.exists():
        from mlflow.db import upgrade

        with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(draft)) as copy:
            old.backup(copy)
        upgrade.main([uri], standalone_mode=False)
    else:
        mlflow.MlflowClient(uri, uri)
    draft.replace(path)
