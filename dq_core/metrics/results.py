"""What checks found: a verdict per series, a result per check, and one for the batch."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.checks import Check, Level
from dq_core.metrics.keys import ResultKey

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from dq_core.metrics.measurement import Metric

Status = Literal["ok", "not_evaluated", "anomaly", "no_value", "error"]

CHART_POINTS = 120
_NAMED = 5  # a summary names this many failures or groups


@dataclass(frozen=True)
class Verdict:
    """The judgement of one series: a metric, or one of its groups or categories.

    Attributes:
        status: "ok" and "not_evaluated" pass. "anomaly", "no_value" and "error" fail.
        lower: None if that side is open, or nothing was judged. So is ``upper``.
        history_length: How many earlier points there are, counted up to 400 or what the strategy reads.
        message: A sentence that starts with the title. It can hold text from the data.
        change: "appeared" or "vanished", if the group or category did; "new level" if the value passes
            because a change has lasted.
        accepted: Whether a person has said that this value is right.
    """

    analyzer: Analyzer
    group: str
    part: str
    title: str
    time: datetime
    status: Status
    value: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    history_length: int
    message: str
    change: Literal["", "appeared", "vanished", "new level"] = ""
    accepted: bool = False
    # Fetched on demand: a backfill has thousands of verdicts, and draws few of them.
    earlier: Callable[[], np.ndarray] | None = field(default=None, repr=False, compare=False)

    @property
    def passed(self) -> bool:
        return self.status in ("ok", "not_evaluated")

    @property
    def name(self) -> str:
        return self.analyzer.stored_name(self.part)

    @property
    def history(self) -> pd.DataFrame:
        """The latest points as they were judged, ending with this one, for a chart."""
        import pandas as pd

        numbers = ["value", "expected", "lower", "upper"]
        earlier = None if self.earlier is None else self.earlier()[1 - CHART_POINTS :]
        columns = {
            name: [*([] if earlier is None else earlier[name].tolist()), getattr(self, name)]
            for name in ["time", *numbers, "status"]
        }
        columns["time"] = pd.to_datetime(columns["time"], utc=True).tz_convert(self.time.tzinfo)
        return pd.DataFrame(columns).astype(dict.fromkeys(numbers, float))

    @property
    def excess(self) -> float:
        """How far the value is from the expected one, in widths of that side of the band."""
        if self.value is None or self.expected is None:
            return math.inf
        bound = self.lower if self.value < self.expected else self.upper
        if bound is None:
            return 0.0
        excess = (
            abs((self.value - self.expected) / (bound - self.expected))
            if bound != self.expected
            else math.inf
        )
        return math.inf if math.isnan(excess) else excess


@dataclass(frozen=True)
class Finding:
    """One cause of a failure, in a plain sentence.

    Attributes:
        columns: Those at fault, most to blame first; none if it is the batch as a whole.
        kind: What sort of fault it is, such as "missing" or "size".
        rows: About how many rows it concerns, if that is known.
    """

    columns: tuple[str, ...]
    kind: str
    sentence: str
    rows: int | None = None


@dataclass(frozen=True)
class CheckResult:
    check: Check
    metrics: tuple[Metric, ...]
    verdicts: tuple[Verdict, ...]

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def level(self) -> Level:
        return self.check.level

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> tuple[Verdict, ...]:
        """Worst first."""
        return tuple(
            sorted((each for each in self.verdicts if not each.passed), key=lambda each: -each.excess)
        )

    @property
    def judged(self) -> bool:
        """False while everything is warming up."""
        return any(each.status != "not_evaluated" for each in self.verdicts)

    @property
    def causes(self) -> tuple[Finding, ...]:
        """Why the check failed, worst first."""
        return tuple(
            Finding(each.analyzer.inputs, type(each.analyzer).__name__, each.message)
            for each in self.failures
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns at fault, most to blame first."""
        return tuple(dict.fromkeys(name for cause in self.causes for name in cause.columns))

    @property
    def appeared(self) -> tuple[str, ...]:
        return self._changed("appeared")

    @property
    def vanished(self) -> tuple[str, ...]:
        return self._changed("vanished")

    @property
    def message(self) -> str:
        if len(self.verdicts) == 1:
            return self.verdicts[0].message
        failures, total = self.failures, len(self.verdicts)
        waiting = [each for each in self.verdicts if each.status == "not_evaluated"]
        if failures:
            sentences = [f"{len(failures)} of {total} metrics failed."]
            sentences += [each.message for each in failures[:_NAMED]]
        elif len(waiting) == total:
            sentences = [f"None of {total} metrics is judged yet.", waiting[0].message]
        else:
            rest = f"; {len(waiting)} more are not judged yet" if waiting else ""
            sentences = [f"All {total - len(waiting)} metrics are as expected{rest}."]
        for label, changed in (("New", self.appeared), ("Gone", self.vanished)):
            if changed:
                more = f" and {len(changed) - _NAMED} more" if len(changed) > _NAMED else ""
                sentences.append(f"{label}: {'; '.join(changed[:_NAMED])}{more}.")
        return " ".join(sentences)

    def _changed(self, change: str) -> tuple[str, ...]:
        changed = (each for each in self.verdicts if each.change == change)
        return tuple(dict.fromkeys(each.title if each.part else each.group for each in changed))


@dataclass(frozen=True)
class VerificationResult:
    """One batch's results, in the order of the checks."""

    key: ResultKey
    checks: tuple[CheckResult, ...]

    @property
    def passed(self) -> bool:
        """Whether every check passed, whatever its level."""
        return all(check.passed for check in self.checks)

    @property
    def status(self) -> Literal["success", "warning", "error"]:
        levels = {check.level for check in self.checks if not check.passed}
        return "error" if "error" in levels else "warning" if levels else "success"

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        return tuple(verdict for check in self.checks for verdict in check.verdicts)

    @property
    def failures(self) -> tuple[Verdict, ...]:
        return tuple(verdict for check in self.checks for verdict in check.failures)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(metric for check in self.checks for metric in check.metrics)

    @property
    def message(self) -> str:
        return "\n".join(check.message for check in self.checks)

    def to_pandas(self) -> pd.DataFrame:
        """A row per verdict."""
        import pandas as pd

        names = [
            "title",
            "group",
            "status",
            "value",
            "expected",
            "lower",
            "upper",
            "history_length",
            "message",
        ]
        rows = [
            [check.name, check.level, *(getattr(verdict, name) for name in names)]
            for check in self.checks
            for verdict in check.verdicts
        ]
        return pd.DataFrame(rows, columns=["check", "level", *names])
