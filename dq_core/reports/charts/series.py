"""One metric's points, and how they are put in words."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from dq_core.columns.wording import number
from dq_core.metrics.shapes.wording import duration

Unit = Literal["number", "share", "seconds"]

_FAULTS = ("anomaly", "no_value", "error")


@dataclass(frozen=True)
class Series:
    """Oldest first. ``times`` are on the local clock, and ``verdicts`` are words of ``health``."""

    title: str
    times: np.ndarray
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    verdicts: np.ndarray
    unit: Unit = "number"

    @classmethod
    def of(cls, points: pd.DataFrame, title: str, unit: Unit = "number") -> Self:
        """From what ``backtest`` returns, a verdict's ``history``, or stored points with their feedback."""
        points = points.sort_values("time", kind="stable")
        times = pd.DatetimeIndex(points["time"]).tz_localize(None).to_numpy("datetime64[us]")
        values, lower, upper = (
            points[name].to_numpy(float, na_value=np.nan) for name in ("value", "lower", "upper")
        )
        accepted = points["feedback"].isin(["accept"]).to_numpy() if "feedback" in points else False
        statuses = points["status"].to_numpy(object, na_value="")
        # Checked again after it was accepted, such a value is stored as in order.
        statuses = np.where(accepted & ((values < lower) | (values > upper)), "anomaly", statuses)
        return cls(title, times, values, lower, upper, verdicts_of(statuses, accepted), unit)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        arrays = ("times", "values", "lower", "upper", "verdicts")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def count(self, verdict: str) -> int:
        return int((self.verdicts == verdict).sum())

    @property
    def is_marked(self) -> np.ndarray:
        return (self.verdicts == "failed") | (self.verdicts == "accepted")

    @property
    def is_drawable(self) -> bool:
        return bool(np.isfinite(self.values).any())

    @property
    def varies(self) -> bool:
        return bool((self.values != self.values[-1]).any())

    @cached_property
    def dates(self) -> list[str]:
        """No finer than it takes to tell them apart."""
        times = self.times
        if (times == times.astype("datetime64[D]")).all():
            return np.datetime_as_string(times, "D").tolist()
        is_dense = len(np.unique(times.astype("datetime64[m]"))) < len(times)
        return [each.replace("T", " ") for each in np.datetime_as_string(times, "s" if is_dense else "m")]

    def written(self, value: float) -> str:
        if math.isnan(value):
            return "no value"
        if self.unit == "share":
            return f"{number(100 * value, 4 if value > 0.9 else 3)}%"
        if self.unit == "seconds" and math.isfinite(value):
            return ("-" if value < 0 else "") + duration(value)
        return number(value, self._digits)

    def expected(self, at: int) -> str:
        """The range of one point; empty if it had none."""
        lower, upper = float(self.lower[at]), float(self.upper[at])
        if not math.isfinite(lower):
            return f"up to {self.written(upper)}" if math.isfinite(upper) else ""
        low = self.written(lower)
        if not math.isfinite(upper):
            return f"{low} or more"
        return low if lower == upper else f"{low} to {self.written(upper)}"

    def reading(self, at: int) -> str:
        """A point's date, value and verdict."""
        verdict, expected = self.verdicts[at], self.expected(at)
        said = {"not_judged": ", not judged", "accepted": ", accepted"}.get(verdict, "")
        told = f"{self.dates[at]}: {self.written(float(self.values[at]))}{said}"
        return f"{told}; expected {expected}" if expected else told

    @cached_property
    def _digits(self) -> int:
        """Enough to show how the values differ."""
        known = self.values[np.isfinite(self.values)]
        spread = float(known.max()) - float(known.min()) if len(known) else 0
        ratio = float(np.abs(known).max()) / spread if 0 < spread < math.inf else 1
        return min(max(4, 2 + math.ceil(math.log10(ratio))), 12)


def verdicts_of(statuses: np.ndarray, accepted: np.ndarray | bool) -> np.ndarray:
    """Only what a strategy found in order has passed: an imported or a first value has not."""
    failed = np.isin(statuses, _FAULTS)
    return np.select(
        [failed & accepted, failed, statuses == "ok"], ["accepted", "failed", "passed"], "not_judged"
    )
