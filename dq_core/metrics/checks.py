"""What to measure, and how to judge it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal, cast

from dq_core.errors import ConfigError
from dq_core.metrics.analyzers.base import Analyzer, names
from dq_core.metrics.keys import Time, as_datetime, as_tags
from dq_core.metrics.strategies.auto import AutoStrategy
from dq_core.metrics.strategies.calendar import Calendar, CalendarLike
from dq_core.metrics.strategies.protocol import Strategy, require_number

Level = Literal["warning", "error"]


class _DefaultLevel(str):
    """Reads as any text, and tells that the user wrote none."""


_WARNING = cast(Level, _DefaultLevel("warning"))

LEAST_DEPTH = 400  # a year of days, and more than a chart shows


@dataclass(frozen=True)
class MetricCheck:
    """Judges one analyzer's value against its values at earlier times.

    Args:
        level: A result's status is the worst level among its failed checks.
        name: Made from the analyzer unless given, like ``Mean_price``.
        with_tags: The history is all batches with these tags, instead of those with just the key's tags.
        after: Earlier batches are left out.
        before: Later batches are left out.
        window: Only this many of the latest points, or those of this long before the key's time.
        required: Whether a metric without a value fails, such as the mean of no rows.
    """

    analyzer: Analyzer
    strategy: Strategy = field(default_factory=AutoStrategy)
    _: KW_ONLY
    level: Level = _WARNING
    name: str = ""
    with_tags: Mapping[str, str] | None = field(default=None, hash=False)
    after: Time | None = None
    before: Time | None = None
    window: int | timedelta | None = None
    required: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.analyzer, Analyzer):
            raise ConfigError(f"A check starts with an analyzer, such as Size(), not {self.analyzer!r}.")
        if self.strategy is None:
            object.__setattr__(self, "strategy", AutoStrategy())
        require_strategy(self.strategy)
        object.__setattr__(self, "level", _level(self.level))
        object.__setattr__(self, "name", self.name or _default_name(self.analyzer))
        as_tags(self.with_tags)
        bounds = [as_datetime(bound) for bound in (self.after, self.before) if bound is not None]
        if bounds != sorted(bounds):
            raise ConfigError(f"after ({self.after}) must not be later than before ({self.before}).")
        if isinstance(self.window, timedelta):
            require_number("window, in seconds,", self.window.total_seconds(), 1e-6)
        elif self.window is not None:
            require_number("window", self.window, 1, whole=True)

    @property
    def level_given(self) -> bool:
        """Whether the user wrote the level, which then holds against a monitor's own."""
        return not isinstance(self.level, _DefaultLevel)

    @property
    def lookback(self) -> int | None:
        """The most points that the strategy gets; None for all."""
        most = [getattr(self.strategy, "lookback", None), self.window]
        return min((points for points in most if isinstance(points, int)), default=None)

    @property
    def depth(self) -> int | None:
        """The most earlier points that the check reads and counts; None for all."""
        return None if self.lookback is None else max(self.lookback, LEAST_DEPTH)


@dataclass(frozen=True, kw_only=True)
class SuggestedChecks:
    """Judges a batch's size, and the shape of each column, against the batches before it.

    About one ordinary batch in a hundred fails, however many columns it has.

    Args:
        columns: Only these. The table's size is always checked.
        exclude_columns: None of these.
        redact: These are checked too, but none of their values is shown or stored.
        sensitivity: Moves the budget of false alarms. 2 also halves the least changes that count.
        calendar: A country's code, or dates. Those days are judged loosely and are in no baseline.
    """

    columns: Sequence[str] | None = None
    exclude_columns: Sequence[str] = ()
    redact: Sequence[str] = ()
    level: Level = _WARNING
    name: str = "metrics"
    sensitivity: float = 1.0
    calendar: CalendarLike = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", None if self.columns is None else names(self.columns))
        object.__setattr__(self, "exclude_columns", names(self.exclude_columns or ()))
        object.__setattr__(self, "redact", names(self.redact or ()))
        object.__setattr__(self, "level", _level(self.level))
        object.__setattr__(self, "calendar", Calendar.of(self.calendar))
        require_number("sensitivity", self.sensitivity, 0.1, 10)

    @property
    def level_given(self) -> bool:
        """Whether the user wrote the level, which then holds against a monitor's own."""
        return not isinstance(self.level, _DefaultLevel)

    def watches(self, column: str) -> bool:
        return column not in self.exclude_columns and (self.columns is None or column in self.columns)


Check = MetricCheck | SuggestedChecks


def require_strategy(strategy: object) -> None:
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise ConfigError(
            f"{strategy!r} is not a strategy. Give an object such as AutoStrategy(), "
            "or your own with a judge(value, time, history) method."
        )


def _level(level: str) -> str:
    if str(level).lower() not in ("warning", "error"):
        raise ConfigError(f"level is 'warning' or 'error', not {level!r}.")
    return level if isinstance(level, _DefaultLevel) else level.lower()


def _default_name(analyzer: Analyzer) -> str:
    """Letters, digits and underscores, as Dagster wants them, and distinct for distinct analyzers."""
    wording = analyzer.title + (f" by {' '.join(analyzer.group_by)}" if analyzer.group_by else "")
    name = "_".join(re.findall(r"\w+", wording, re.ASCII))
    if re.fullmatch(r"\w+(\(\w+\))?( by \w+)?", wording, re.ASCII):
        return name
    return f"{name[:60]}_{hashlib.sha256(analyzer.id.encode()).hexdigest()[:6]}"
