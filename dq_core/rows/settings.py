"""Options, defaults and limits. Light to import, so that bad options fail when definitions load."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from dq_core.errors import ConfigError

DEFAULT_THRESHOLD = 99.5
DEFAULT_DRIFT_THRESHOLD = 3.0
DETECTORS = ("auto", "isolation_forest")

MIN_ROWS = 50
ADVISED_ROWS = 1_000
WHOLE_TABLE_ROWS = 30_000  # a sample is never smaller, unless max_rows says so
MIN_SEGMENT_ROWS = 100
MAX_COLUMNS = 2_000
MAX_SEGMENTS = 500


@dataclass(frozen=True)
class TrainingSettings:
    """The options of ``train``."""

    columns: Sequence[str] | None = None
    exclude_columns: Sequence[str] | None = None
    segment_by: Sequence[str] | None = None
    detector: str = "auto"
    seed: int = 42
    ensemble_size: int = 3
    trees: int = 200
    sample_fraction: float = 0.3
    max_rows: int = 1_000_000
    redact: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for option in ("columns", "exclude_columns", "segment_by", "redact"):
            if (names := getattr(self, option)) is not None:
                object.__setattr__(self, option, column_names(names))
        for option, least, most in (
            ("seed", 0, 2**31),
            ("ensemble_size", 1, 100),
            ("trees", 1, 10_000),
            ("max_rows", MIN_ROWS, 10**9),
        ):
            value = getattr(self, option)
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise ConfigError(f"{option} is {value!r}. Give a whole number from {least} to {most:,}.")
        if self.detector not in DETECTORS:
            raise ConfigError(f"detector is {self.detector!r}. Choose one of: {', '.join(DETECTORS)}.")
        if not isinstance(self.sample_fraction, Real) or not 0 < self.sample_fraction <= 1:
            raise ConfigError(f"sample_fraction is {self.sample_fraction!r}. Give a share above 0, up to 1.")
        if self.columns is not None and not self.columns:
            raise ConfigError("columns is empty. Name at least one, or leave it out to discover them.")


def column_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """One name or several, as text and without repeats."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


def check_threshold(threshold: float) -> None:
    # At or below 1 it is surely a share, and would flag nearly every row.
    if not isinstance(threshold, Real) or not 1 < threshold <= 100:
        raise ConfigError(
            f"threshold is {threshold!r}. Give a percentile above 1, up to 100, such as {DEFAULT_THRESHOLD}."
        )


def check_tolerated_share(share: float | None) -> None:
    if share is not None and (not isinstance(share, Real) or not 0 <= share <= 1):
        raise ConfigError(f"tolerated_share is {share!r}. Give a share from 0 to 1, such as 0.02.")


def check_drift_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not threshold > 0:
        raise ConfigError(f"The drift threshold is {threshold!r}. Give a positive number, such as 3.")
