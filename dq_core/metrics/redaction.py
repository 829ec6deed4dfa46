"""Metrics of redacted columns, in a form that can be judged and stored but tells none of their values."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dq_core.columns.privacy import digest
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.frequencies import Histogram
from dq_core.metrics.analyzers.tables import CustomSql
from dq_core.metrics.ledger import Track
from dq_core.metrics.measurement import Metric
from dq_core.metrics.results import Verdict

STEP = 0.05  # between the logarithms of two coarse numbers
_DIGEST = re.compile(r"#[0-9a-f]{16}")
_CATEGORY = re.compile(r"(Histogram\.(?:abs|ratio)\.)(.*)", re.DOTALL)
_NUMBERS = ("value", "expected", "lower", "upper")


def coarse(numbers: Any) -> Any:
    """The middle of a band 5% wide. No round number is one, and a coarse number stays as it is."""
    with np.errstate(all="ignore"):
        return np.sign(numbers) * np.exp((np.floor(np.log(np.abs(numbers)) / STEP) + 0.5) * STEP)


def _digested(label: str, salt: str) -> str:
    if _DIGEST.fullmatch(label):
        return label
    return "#" + digest(label, salt)


@dataclass(frozen=True)
class Redaction:
    """What must be hidden of one analyzer's results."""

    numbers: bool
    categories: bool
    groups: bool
    salt: str

    @classmethod
    def of(cls, analyzer: Analyzer, redact: Collection[str]) -> "Redaction | None":
        hidden = {name.lower() for name in redact}  # as columns are found
        written = " ".join(map(str, analyzer.parameters.values())).lower()
        is_query = isinstance(analyzer, CustomSql)
        if not hidden or not ((is_query and "*" in written) or any(name in written for name in hidden)):
            return None
        reads = bool(hidden & {name.lower() for name in analyzer.inputs})
        return cls(
            numbers=(reads and analyzer.unit == "number")
            or (is_query and any(name in written for name in hidden)),
            categories=reads and isinstance(analyzer, Histogram),
            groups=bool(hidden & {name.lower() for name in analyzer.group_by}),
            salt=analyzer.id,
        )

    def metric(self, metric: Metric) -> Metric:
        # An engine's complaint may quote the value that it could not read.
        quotes = metric.error and not metric.error.startswith(("There is no column", "Column "))
        return replace(
            metric,
            value=self._number(metric.value),
            values={self._part(part): self._number(value) for part, value in metric.values.items()},
            groups={self._group(name): self.metric(each) for name, each in metric.groups.items()},
            error="The reason is hidden, as it may quote a redacted value" if quotes else metric.error,
        )

    def track(self, track: Track) -> Track:
        """The history may be from before the column was redacted."""
        parts = []
        for (group, part), points in track.series.items():
            if self.numbers:
                points = points.copy()
                points["value"] = coarse(points["value"])
                for name in _NUMBERS[1:]:
                    points[name] = np.nan
            parts.append(Track({(self._group(group), self._part(part)): points}))
        return Track.merge([*parts, Track(times=track.times)])

    def verdict(self, verdict: Verdict) -> Verdict:
        if not self.numbers or verdict.value is None:
            return verdict
        if verdict.status == "anomaly":
            low = verdict.lower is not None and verdict.value < verdict.lower
            high = verdict.upper is not None and verdict.value > verdict.upper
            finding = f"is {'below' if low else 'above' if high else 'outside'} the expected range"
        else:
            finding = {"ok": "is as expected", "error": "could not be judged"}.get(
                verdict.status, "is not judged yet"
            )
        numbers = {name: self._number(getattr(verdict, name)) for name in _NUMBERS}
        return replace(verdict, message=f"{verdict.title} {finding}. Its numbers are redacted.", **numbers)

    def _number(self, number: Any) -> Any:
        return float(coarse(number)) if self.numbers and number is not None else number

    def _part(self, part: str) -> str:
        found = _CATEGORY.fullmatch(part) if self.categories else None
        return found[1] + _digested(found[2], self.salt) if found and found[2] != "NullValue" else part

    def _group(self, group: str) -> str:
        return _digested(group, self.salt) if self.groups and group else group
