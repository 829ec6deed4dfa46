"""An MLflow URI: what kind of store it names, and how to show it without its password."""

import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Address:
    """``embedded`` is the SQLite file in the home: the one database whose schema is ours to change."""

    uri: str = field(repr=False)
    embedded: bool = False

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
