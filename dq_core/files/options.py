"""What a file cannot say for itself."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dq_core.errors import ConfigError

MARKS, ORDERS = (".", ","), ("dmy", "mdy")
MOST_COLUMNS = 10_000
PARQUET = (".parquet", ".pq", ".parq")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class ReadOptions:
    """None means: work it out from the file, and refuse if it can be read in two ways."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_line: int | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    null_values: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    needed_columns: Sequence[str] | None = None  # if given, a fault in another only makes it text
    redact: Sequence[str] = ()  # no message quotes a cell of these
    storage_options: Mapping[str, str] = field(default_factory=dict, repr=False)

    def allows(self, convention: str | None) -> bool:
        chosen = self.decimal if convention in MARKS else self.date_order
        return convention is None or chosen in (None, convention)

    def needs(self, column: str) -> bool:
        return self.needed_columns is None or column in self.needed_columns

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ConfigError(f"There is no encoding {self.encoding!r}. Try cp1252 or utf-16.") from None
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not (len(self.delimiter) == 1 and self.delimiter.isascii()):
            raise ConfigError(f"The delimiter is {self.delimiter!r}. Give one ASCII character, or 'tab'.")
        if self.decimal not in (None, *MARKS):
            raise ConfigError(f"The decimal mark is {self.decimal!r}. Give '.' or ','.")
        if self.date_order not in (None, *ORDERS):
            raise ConfigError(f"The date order is {self.date_order!r}. Give dmy or mdy.")
