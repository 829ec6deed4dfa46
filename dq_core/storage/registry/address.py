"""An MLflow URI: what kind of store it names, and how to show it without its password."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dq_core.errors import StoreError


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)

    def __str__(self) -> str:
        return re.sub(r"(?<=://)[^/].*@", "", self.uri).partition("?")[0]

    @property
    def scheme(self) -> str:
        return re.split("[+:]", self.uri)[0]

    @property
    def is_database(self) -> bool:
        return self.scheme in ("sqlite", "postgresql", "mysql", "mssql")

    @property
    def sqlite_path(self) -> Path | None:
        if self.scheme != "sqlite":
            return None
        return Path(self.uri.partition(":///")[2].partition("?")[0]).absolute()

    def unreachable(self, cause: object) -> StoreError:
        return StoreError(f"Cannot reach MLflow at {self}: {cause}. Start it, or correct mlflow_uri.")
