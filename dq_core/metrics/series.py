"""Judging one metric: a verdict for each of its series, those that are new or gone included."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

import numpy as np
import pandas as pd

from dq_core.metrics.checks import MetricCheck
from dq_core.metrics.judging import judge
from dq_core.metrics.keys import as_datetime
from dq_core.metrics.ledger import NO_POINTS, TICK, Track, feedback, instant
from dq_core.metrics.measurement import Metric
from dq_core.metrics.records import title
from dq_core.metrics.results import Status, Verdict
from dq_core.metrics.sentences import describe
from dq_core.metrics.strategies.protocol import History, Judgement

FORGOTTEN_AFTER = 35  # batches without a group or category, after which it is no longer looked for
MISSED_FOR = 5  # batches for which a group that was always there is an anomaly when it is not
_NOT_JUDGED = Judgement("not_evaluated")


@dataclass(frozen=True)
class Comparison:
    """A metric beside its history. ``own`` has the key's tags; ``track`` is what the check compares with."""

    check: MetricCheck
    metric: Metric
    time: datetime
    own: Track
    track: Track
    restart: np.datetime64

    def verdicts(self) -> list[Verdict]:
        if self.metric.error:
            return [
                self._verdict("", "", "error", f"could not be measured. {self.metric.error.rstrip('.')}.")
            ]
        watched = self.check.analyzer.part_title
        values = {name: value for name, value in self.metric.numbers().items() if watched(name[1])}
        found = [self._present(*name, value) for name, value in values.items()]
        if self.metric.rows != 0 or self.check.analyzer.group_by:
            found += self._absent(
                [name for name in self.track.series if name not in values and watched(name[1])]
            )
        return found or [self._present("", "", None)]

    def _present(self, group: str, part: str, value: float | None) -> Verdict:
        points = self._baseline(group, part)
        if value is None:
            fails = self._was_reliable(points) if group else self.check.required
            return self._verdict(group, part, "no_value" if fails else "not_evaluated", "has no value.")
        verdict = self._judged(group, part, value, points)
        if (group or part) and len(self._batches) and not self._seen(points).size:
            return replace(verdict, change="appeared", message=f"{verdict.message} It is new.")
        return verdict

    def _absent(self, names: list[tuple[str, str]]) -> Iterator[Verdict]:
        unit = self.check.analyzer.unit
        for group, part in names:
            points = self._baseline(group, part)
            seen = self._seen(points)
            if not (group or part) or not seen.size or seen[-1] < self._batches[-FORGOTTEN_AFTER:][0]:
                continue
            group_gone = bool(group) and group not in self.metric.groups
            if unit == "count" or (unit == "share" and not group_gone):
                verdict = self._judged(group, part, 0.0, points)
                verdict = replace(verdict, message=f"{verdict.message} It has no rows.")
            else:
                status: Status = "anomaly" if self._was_reliable(points) else "not_evaluated"
                verdict = self._verdict(group, part, status, "has no rows.")
            # A rare category comes and goes; that is only news if it fails.
            news = seen[-1] == self._batches[-1] and (group_gone or not verdict.passed)
            yield replace(verdict, change="vanished") if news else verdict

    def _judged(self, group: str, part: str, value: float, points: np.ndarray) -> Verdict:
        analyzer, lookback = self.check.analyzer, self.check.lookback
        if analyzer.unit == "share" and part:
            points = self._with_zeros(points, self._batches_of(group))
        elif analyzer.unit == "count" and group and len(points):
            points = self._with_zeros(points, self._batches[self._batches >= points["time"][0]])
        usable = np.flatnonzero(~np.isnan(points["value"]) & ~points["excluded"])
        used = usable[0 if lookback is None else max(len(usable) - lookback, 0) :]
        window = self.check.window if isinstance(self.check.window, int) else None
        length = min(limit for limit in (len(usable), window, self.check.depth) if limit is not None)
        rows = self.metric.groups.get(group, self.metric).rows
        times = self._wall_clock(points["time"][used])
        accepted = points["accepted"][used]
        failed = (points["status"][used] == "anomaly") & ~accepted
        history = History(times, points["value"][used], accepted, analyzer.unit, rows, failed)
        try:
            found = judge(self.check.strategy, value, self.time.replace(tzinfo=None), history)
        except Exception as error:  # a user's strategy must not take the other checks down
            why = f"could not be judged. {type(error).__name__}: {error}"
            return self._verdict(group, part, "error", why, value=value)
        return self._verdict(
            group, part, found.status, describe("", value, found, length), value, found, length
        )

    def _verdict(
        self,
        group: str,
        part: str,
        status: Status,
        sentence: str,
        value: float | None = None,
        found: Judgement = _NOT_JUDGED,
        length: int | None = None,
    ) -> Verdict:
        now, named = instant(self.time), title(self.check.analyzer, group, part)
        accepted, _ = feedback(self.own.between((group, part), now, now + TICK), value)
        if accepted and status in ("anomaly", "no_value"):
            status, sentence = "ok", f"{sentence} A person has accepted it."
        return Verdict(
            analyzer=self.check.analyzer,
            group=group,
            part=part,
            title=named,
            time=self.time,
            status=status,
            value=value,
            expected=found.expected,
            lower=found.lower,
            upper=found.upper,
            history_length=len(self._batches) if length is None else length,
            message=f"{named} {sentence}",
            change="new level" if found.new_level else "",
            accepted=accepted,
            earlier=partial(self.own.before, (group, part), now),
        )

    @cached_property
    def _span(self) -> np.ndarray:
        """The baseline's first time, and the first that is too late."""
        check, start, stop = self.check, self.restart, instant(self.time)
        if check.after is not None:
            start = max(start, instant(as_datetime(check.after)))
        if isinstance(check.window, timedelta):
            start = max(start, instant(self.time - check.window))
        if check.before is not None:
            stop = min(stop, instant(as_datetime(check.before)) + TICK)
        return np.array([start, stop])

    @cached_property
    def _batches(self) -> np.ndarray:
        """When the analyzer ran, within the baseline."""
        times = self.track.times[slice(*self.track.times.searchsorted(self._span))]
        whole = self.track.series.get(("", ""), NO_POINTS)
        return np.setdiff1d(times, whole["time"][whole["status"] == "error"], assume_unique=True)

    def _baseline(self, group: str, part: str) -> np.ndarray:
        return self.track.between((group, part), *self._span)

    def _batches_of(self, group: str) -> np.ndarray:
        """When a distribution had rows, and a person did not exclude them."""
        bins = self._baseline(group, "Histogram.bins")
        return bins["time"][(bins["value"] > 0) & ~bins["excluded"]]

    @staticmethod
    def _seen(points: np.ndarray) -> np.ndarray:
        """When the series had rows and a value."""
        return points["time"][~np.isnan(points["value"]) & ~points["absent"]]

    def _was_reliable(self, points: np.ndarray) -> bool:
        """Whether the series had a value in every recent batch, until a short while ago."""
        had = np.isin(self._batches[-FORGOTTEN_AFTER:], self._seen(points))
        there = np.flatnonzero(had)
        if len(there) < min(3, len(had)) or not len(there) or not had[there[0] : there[-1]].all():
            return False
        missed = len(had) - 1 - there[-1]
        return bool(missed < MISSED_FOR and not points["accepted"][len(points) - missed :].any())

    @staticmethod
    def _with_zeros(points: np.ndarray, times: np.ndarray) -> np.ndarray:
        if np.array_equal(points["time"], times):
            return points
        zeros = np.zeros(len(missing := np.setdiff1d(times, points["time"])), points.dtype)
        zeros["time"] = missing
        points = np.concatenate([points, zeros])
        return points[points["time"].argsort(kind="stable")]

    def _wall_clock(self, times: np.ndarray) -> np.ndarray:
        if self.time.tzinfo is UTC:
            return times
        return pd.DatetimeIndex(times, tz=UTC).tz_convert(self.time.tzinfo).tz_localize(None).to_numpy()
