"""One batch's shapes beside their baseline, as verdicts and findings."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np

from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.analyzers.counts import Completeness
from dq_core.metrics.analyzers.frequencies import Histogram
from dq_core.metrics.analyzers.statistics import Mean
from dq_core.metrics.ledger import POINT
from dq_core.metrics.results import Finding, Status, Verdict
from dq_core.metrics.shapes import wording
from dq_core.metrics.shapes.bands import WARM_UP
from dq_core.metrics.shapes.baseline import DAY, Baseline
from dq_core.metrics.shapes.causes import Failure, causes, failures
from dq_core.metrics.shapes.counts import Shape
from dq_core.metrics.shapes.description import hide, name_digest
from dq_core.metrics.shapes.judgement import Setting, judge
from dq_core.metrics.shapes.listing import METRICS
from dq_core.metrics.shapes.record import SHARES, Facet, Holds, Measure, State
from dq_core.metrics.shapes.series import NAMES

HOLIDAY_LOOSENESS = 3


@dataclass
class ShapeComparison:
    """``today`` has a record for each of the baseline's names. Judging notes in it what was found.

    Attributes:
        accepted: The places of columns whose very data a person has accepted.
        errors: By place, why a column could not be measured.
    """

    time: datetime
    today: np.ndarray
    baseline: Baseline
    sensitivity: float
    redact: Collection[str]
    labels: Mapping[int, Mapping[int, str]]
    accepted: Collection[int] = ()
    errors: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        baseline, today = self.baseline, self.today
        self._names = baseline.names
        self._records = np.concatenate([baseline.records, today[None]])
        for place in (place for place, name in enumerate(self._names) if name in self.redact):
            hide(self._records[:, place])
        is_unknown = self._records["holds"] == Holds.UNKNOWN
        for name in ("holds", "measure"):
            self._records[name] = np.where(is_unknown, today[name], self._records[name])
        self._usable = np.vstack(
            [baseline.usable & ~baseline.is_holiday[:-1, None], np.ones(len(today), bool)]
        )
        # Hours differ, so shorter batches are first watched for a day.
        span = (baseline.clock[-1] - baseline.clock[0]) / np.timedelta64(1, "s")
        looseness = HOLIDAY_LOOSENESS if baseline.is_holiday[-1] else 1
        is_settled = span >= DAY or len(baseline.times) >= 24 or not 600 < baseline.spacing < DAY
        self._setting = Setting(baseline.seasons, baseline.spacing, self.sensitivity, looseness, is_settled)
        self._judged = judge(self._records, self._usable, self._setting)
        self._broken = dict(self._breaks())
        self._failed = [each for each in failures(self._judged) if each.place not in self._broken]
        self._note()

    @property
    def statistics(self) -> int:
        """How many were judged."""
        return int(self._judged.is_judged.sum())

    @cached_property
    def findings(self) -> list[Finding]:
        found = [
            Finding((self._names[place],), kind, sentence)
            for place, (kind, sentence) in self._broken.items()
            if place not in self.accepted
        ]
        open_failures = [each for each in self._failed if each.place not in self.accepted]
        for group in causes(open_failures, self._names, self._partner):
            lead, columns = group[0], tuple(filter(None, (self._names[each.place] for each in group)))
            is_counted = lead.name in SHARES or (lead.facet >= 0 and lead.name != "new")
            rows = (
                round(abs(lead.value - lead.expected) * self.today["rows"][lead.place])
                if is_counted
                else None
            )
            kind = lead.kind if columns else "duplicates" if lead.facet < 0 else "repeated"
            found.append(Finding(columns, kind, self._sentence(lead, list(columns)), rows))
        return found

    @cached_property
    def new_levels(self) -> list[str]:
        """The columns that pass only because their change has lasted."""
        lasted = self.baseline.lasted
        if not lasted[-1:].any():
            return []
        strict = judge(self._records, self._usable & ~np.vstack([lasted, lasted[:1] & False]), self._setting)
        places = set(strict.series.place[strict.excess > 1].tolist()) - {each.place for each in self._failed}
        return [
            self._names[place] or "the share of repeated rows"
            for place in sorted(places)
            if lasted[-1, place]
        ]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Each column's completeness and mean, and for a column that failed, the series that show it."""
        series, found = self._judged.series, [self._verdict_of_break(place) for place in self._broken]
        failed = {each.index: each for each in self._failed}
        named = [
            each
            for each in self._failed
            if each.name != "copies" and not isinstance(self._metric(each.index)[0], Shape)
        ]
        shown = {each.place for each in named}
        leads = [
            each
            for group in causes(self._failed, self._names, self._partner)
            for each in group
            if each.place not in shown
        ]
        always = np.flatnonzero(
            series.named("missing", "mean", "age") & ~np.isin(series.place, list(self._broken))
        )
        chosen = dict.fromkeys([*always.tolist(), *(each.index for each in [*named, *leads])])
        return found + [self._verdict(index, failed.get(index)) for index in chosen]

    def _breaks(self) -> Iterator[tuple[int, tuple[str, str]]]:
        """What needs no history beyond the last good batch."""
        for place, name in enumerate(self._names[:-1]):
            holds, before = self.today["holds"][place], self.baseline.latest.get(name)
            held = Holds.NO_COLUMN if before is None else before["holds"]
            if place in self.errors:
                yield (
                    place,
                    ("unreadable", f"{name} could not be measured. {self.errors[place].rstrip('.')}."),
                )
            elif holds == Holds.NO_COLUMN != held:
                yield place, ("dropped", f"The column {name} is gone.")
            elif holds != held and holds in wording.HOLDINGS and held in wording.HOLDINGS:
                yield (
                    place,
                    ("retyped", f"{name} holds {wording.HOLDINGS[holds]}; it held {wording.HOLDINGS[held]}."),
                )

    def _note(self) -> None:
        judged, today = self._judged, self.today
        series = judged.series
        own = np.flatnonzero((series.facet < 0) & (judged.is_judged | (judged.excess > 1)))
        with np.errstate(over="ignore"):
            today["bands"][series.place[own], :, series.code[own]] = np.array(judged.band)[:, own].T
        today["failed"][series.place[own], series.code[own]] = judged.excess[own] > 1
        for each in self._failed:
            state = State.GROSS if judged.is_gross[each.index] else State.CHANGED
            today["state"][each.place] = max(today["state"][each.place], state)
        today["state"][list(self._broken)] = State.GROSS

    def _sentence(self, failure: Failure, columns: list[str]) -> str:
        if not columns:
            return wording.of_rows(failure)
        record = self.today[failure.place]
        partner = self._partner(failure.place) if failure.name == "link" else ""
        return wording.of_columns(
            failure, columns, record["holds"], record["measure"], partner, columns[0] in self.redact
        )

    def _partner(self, place: int) -> str:
        digests = self.baseline.records["partner"][self.baseline.usable[:, place], place].tolist()
        usual = max(set(digests), key=digests.count)
        return next((name for name in self._names if name_digest(name) == usual), "")

    def _metric(self, index: int) -> tuple[Analyzer, str, bool]:
        """The analyzer and part that a series is known by, and whether those are its opposite share."""
        series = self._judged.series
        place, name, key = int(series.place[index]), NAMES[series.code[index]], int(series.key[index])
        column = self._names[place]
        if name in METRICS and column:
            return METRICS[name][0](column), "", METRICS[name][1]
        if series.facet[index] == Facet.VALUE and name != "new" and place in self.labels:
            label = self.labels[place].get(key) or self.baseline.label(place, key)
            if label is not None and name == "usual":
                return Histogram(column), f"Histogram.ratio.{label}", False
        facet = "" if series.facet[index] < 0 or not column else " " + Facet(series.facet[index]).name.lower()
        return Shape(column), name + facet, False

    def _verdict(self, index: int, failure: Failure | None) -> Verdict:
        judged, place = self._judged, int(self._judged.series.place[index])
        analyzer, part, is_opposite = self._metric(index)
        title, points = analyzer.part_title(part) or part, int(judged.points[index])
        value, numbers = judged.series.values[-1, index], [each[index] for each in judged.band]
        if is_opposite:
            value, numbers = 1 - value, [1 - numbers[0], 1 - numbers[2], 1 - numbers[1]]
        status: Status = "anomaly" if failure else "ok" if judged.is_judged[index] else "not_evaluated"
        message = f"{title} is as expected."
        if failure:
            message = self._sentence(failure, [self._names[place]][: bool(self._names[place])])
        elif status == "not_evaluated":
            message, numbers = (
                f"{title} is not judged yet. Warming up, {min(points, WARM_UP - 1)} of {WARM_UP} points.",
                [np.nan] * 3,
            )
        if NAMES[judged.series.code[index]] in SHARES or judged.series.facet[index] >= 0:
            numbers = np.clip(numbers, 0, 1).tolist()
        expected, lower, upper = (float(each) if np.isfinite(each) else None for each in numbers)
        earlier = partial(self._earlier, index, is_opposite)
        found = Verdict(
            analyzer,
            "",
            part,
            title,
            self.time,
            status,
            float(value),
            expected,
            lower,
            upper,
            points,
            message,
            earlier=earlier,
        )
        if not failure and self._names[place] in self.new_levels:
            found = replace(found, change="new level")
        return self._reviewed(found, place)

    def _verdict_of_break(self, place: int) -> Verdict:
        name, (kind, sentence) = self._names[place], self._broken[place]
        was_amount = kind == "retyped" and self.baseline.latest[name]["measure"] == Measure.AMOUNT
        analyzer = Mean(name) if was_amount else Completeness(name)
        points = int(self.baseline.usable[:, place].sum())
        found = Verdict(
            analyzer, "", "", analyzer.title, self.time, "error", None, None, None, None, points, sentence
        )
        return self._reviewed(found, place)

    def _reviewed(self, verdict: Verdict, place: int) -> Verdict:
        if place not in self.accepted:
            return verdict
        if verdict.passed:
            return replace(verdict, accepted=True)
        return replace(
            verdict, status="ok", accepted=True, message=f"{verdict.message} A person has accepted it."
        )

    def _earlier(self, index: int, is_opposite: bool) -> np.ndarray:
        """For a chart. A tally's series has neither its failed points nor the bands that they had."""
        series, points = self._judged.series, np.zeros(len(self.baseline.times), POINT)
        own, code = self._records[:-1, series.place[index]], series.code[index]
        numbers, points["status"] = np.full((4, len(points)), np.nan), "ok"
        numbers[0] = series.values[:-1, index]
        if series.facet[index] < 0:
            numbers[0], numbers[1:] = own["values"][:, code], own["bands"][:, :, code].T
            points["status"] = np.where(
                own["failed"][:, code], "anomaly", np.where(np.isnan(numbers[1]), "not_evaluated", "ok")
            )
        numbers[~np.isfinite(numbers)] = np.nan
        if code < len(SHARES):
            numbers = numbers.clip(0, 1)
        numbers = 1 - numbers[[0, 1, 3, 2]] if is_opposite else numbers
        points["time"], points["value"], points["expected"], points["lower"], points["upper"] = (
            self.baseline.times,
            *numbers,
        )
        return points[~np.isnan(numbers[0])]
