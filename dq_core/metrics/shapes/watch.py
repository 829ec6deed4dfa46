"""The suggested checks at work on one call's frame: read it, describe its batches, judge and store each."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from dq_core.columns import cells
from dq_core.columns.inference import column_roles
from dq_core.columns.privacy import Privacy
from dq_core.columns.roles import Role
from dq_core.engines.periods import Periods
from dq_core.engines.protocol import Frame
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.checks import SuggestedChecks
from dq_core.metrics.keys import ResultKey, microseconds
from dq_core.metrics.ledger import Ledger, Ledgers
from dq_core.metrics.measurement import Metric
from dq_core.metrics.records import Record, record
from dq_core.metrics.shapes import values
from dq_core.metrics.shapes.baseline import DAY, Baseline, baseline
from dq_core.metrics.shapes.comparison import ShapeComparison
from dq_core.metrics.shapes.counts import RepeatedRows, Shape
from dq_core.metrics.shapes.description import SAMPLED_ROWS, Batches, Description
from dq_core.metrics.shapes.log import ShapeLog
from dq_core.metrics.shapes.record import AT, LAYOUT, ROLES, ROWS, Holds, State, blank, encoded

SAMPLED_CELLS = 500_000  # of one batch; a wide table gives fewer rows
LEAST_SAMPLED_ROWS = 2_000
FILLING_SAMPLES = 50  # a table's past gives as many rows as so many batches would
ROLE_ROWS = 2_000
REPEATS_WITHIN = 0.475, 0.525  # the quantiles of an amount between which a large batch's rows are compared
_COMPARABLE = (Holds.NUMBERS, Holds.TEXT, Holds.TIMES, Holds.BOOLEANS)
_MONTH = 31 * DAY
_SPANS = {"hour": 3600, "day": DAY, "week": 7 * DAY, "month": _MONTH}
_EXACT = [AT[name] for name in ("missing", "zero", "negative", "mean", "age")]


class Watch:
    """One ``SuggestedChecks`` on one frame, which holds one batch or, with ``periods``, many."""

    def __init__(
        self,
        check: SuggestedChecks,
        frame: Frame,
        ledgers: Ledgers,
        log: ShapeLog,
        redact: Collection[str],
        periods: Periods | None = None,
    ) -> None:
        self._check, self._ledgers, self._log, self._periods = check, ledgers, log, periods
        self._columns = [name for name in frame.columns if name and check.watches(name)]
        hidden = {name.lower() for name in (*check.redact, *redact)}
        self._redact = {name for name in self._columns if name.lower() in hidden}
        self._most = int(
            np.clip(SAMPLED_CELLS / max(len(self._columns), 1), LEAST_SAMPLED_ROWS, SAMPLED_ROWS)
        )
        self._dates = frame.sql.find(periods.column) if periods else ""
        read = list(dict.fromkeys([*self._columns, *filter(None, [self._dates])]))
        rows = self._most * (FILLING_SAMPLES if periods else 1)
        self._sample = frame.sample(read, rows, 0) if read else pa.table({})
        self._suggested = column_roles(self._sample.select(self._columns)[:ROLE_ROWS])
        if empty := [name for name, role in self._suggested.items() if role == Role.EMPTY]:
            self._suggested |= column_roles(self._sample.select(empty))
        self._baseline: Baseline | None = None

    @cached_property
    def analyzers(self) -> list[Analyzer]:
        """A shape for each column. A sample seldom holds both copies of a row, so repeats are counted too."""
        shapes: list[Analyzer] = [Shape(name) for name in self._columns]
        if len(self._sample) < 0.9 * self._most:
            return shapes
        head = self._sample[: self._most]
        plain = [name for name in self._columns if values.holds(head[name].type) in _COMPARABLE]
        variety = {
            name: len(cells.decoded(head[name].combine_chunks()).unique())
            for name in plain
            if self._suggested[name] in (Role.SURROGATE_KEY, Role.IDENTIFIER, Role.AMOUNT)
        }
        for name in variety:
            if self._suggested[name] != Role.AMOUNT and variety[name] > 0.95 * len(head):
                return [Shape(each, is_key=each == name) for each in self._columns]
        amounts = [
            name
            for name in variety
            if self._suggested[name] == Role.AMOUNT
            if cells.is_number(head[name].type) and name not in self._redact
        ]
        within = None
        if amounts:
            name = max(amounts, key=variety.__getitem__)
            numbers = cells.read_numbers(name, head[name].combine_chunks())
            if np.isfinite(numbers).any():
                within = (
                    name,
                    *np.quantile(numbers[np.isfinite(numbers)], REPEATS_WITHIN, method="nearest").tolist(),
                )
        return [*shapes, RepeatedRows(plain, within)] if plain else shapes

    def describe(
        self,
        keys: Sequence[ResultKey],
        rows: Sequence[float],
        metrics: Sequence[Sequence[Metric]],
        ledger: Ledger,
    ) -> None:
        """``metrics`` has those of :attr:`analyzers` for each key. Keys are oldest first."""
        self._keys, self._ledger = keys, ledger
        self._baseline = earlier = self._find_baseline(keys[0])
        holds = {name: values.holds(self._sample[name].type) for name in self._columns}
        roles = {name: earlier.role(name, holds[name], self._suggested[name]) for name in self._columns}
        hidden = Privacy.of(roles, self._redact).hidden | Privacy.of(self._suggested).hidden
        self._named = {name for name, role in roles.items() if role in (Role.CATEGORY, Role.FLAG)} - hidden
        self._errors = {
            place: each.error for place, each in enumerate(metrics[0][: len(self._columns)]) if each.error
        }

        starts = (
            np.array([key.time.replace(tzinfo=None) for key in keys], "datetime64[us]").astype(np.int64) / 1e6
        )
        span = _SPANS[self._periods.every] if self._periods else earlier.spacing
        zone, sample, batch = (
            pa.scalar(keys[0].time).type.tz,
            self._sample,
            np.zeros(len(self._sample), np.int64),
        )
        if self._periods:
            dates = sample[self._dates].combine_chunks()
            times = cells.read_times(
                self._dates, dates, "UTC" if values.holds(dates.type) == Holds.TEXT else zone, lenient=True
            )
            batch = np.where(np.isnan(times), -1, starts.searchsorted(times, "right") - 1)
            batch[times >= starts[batch] + span] = -1
        is_kept = _at_most(batch, self._most)
        if not is_kept.all():
            sample, batch = sample.filter(is_kept), batch[is_kept]
        counts = {name: [each[place].values for each in metrics] for place, name in enumerate(self._columns)}
        counts[ROWS] = [each[-1].values if len(each) > len(self._columns) else {} for each in metrics]
        ends = starts + (_MONTH if 27 * DAY < span < _MONTH else span)
        batches = Batches(sample, batch, np.array(rows, float), counts, starts, ends, zone)
        self._description = Description(batches, roles, self._redact, self._named)
        records = self._description.records
        records["role"][:, :-1] = [ROLES.index(self._suggested[name]) for name in self._columns]
        exact = np.arcsinh(np.nan_to_num(records["values"][..., _EXACT])).sum(axis=2) + np.log1p(
            records["rows"]
        )
        content = (records["keys"] * records["counts"]).sum(axis=(2, 3), dtype=np.uint32) / 2.0**32
        self._checksums = exact + content * (records["sampled"][:, -1:] == records["rows"][:, -1:])

    def judge(self, batch: int) -> ShapeComparison:
        """Without storing anything."""
        key, described = self._keys[batch], self._description
        earlier = self._baseline if batch == 0 and self._baseline else self._find_baseline(key)
        today, count = blank(len(earlier.names)), len(self._columns)
        today[:count], today[-1] = described.records[batch, :-1], described.records[batch, -1]
        today["rows"] = today["rows"][-1]
        labels = {
            place: described.labels(batch, place)
            for place, name in enumerate(self._columns)
            if name in self._named
        }
        errors = dict(self._errors)
        for name in (
            set(self._check.columns or ()).intersection(earlier.names[count:]).difference(earlier.latest)
        ):
            errors[earlier.names.index(name)] = "There is no such column"
        time, checksums = microseconds(key.time), self._checksums_of(batch, earlier.names)
        is_decided = time in self._ledgers.decisions(key.tags_text)
        accepted = [
            place
            for place, name in enumerate(earlier.names)
            if not is_decided and self._log.feedback(time, name, checksums[place]) == "accept"
        ]
        return ShapeComparison(
            key.time, today, earlier, self._check.sensitivity, self._redact, labels, accepted, errors
        )

    def store(self, batch: int, judged: ShapeComparison | None) -> None:
        """A batch that was not judged counts as good."""
        key, described = self._keys[batch], self._description
        names, records = (
            (judged.baseline.names, judged.today) if judged else (described.names, described.records[batch])
        )
        sentences = {
            name: each.sentence
            for each in (judged.findings if judged else ())
            for name in each.columns or [ROWS]
        }
        states, holds = records["state"].tolist(), records["holds"].tolist()
        status, common = "ok" if judged and judged.statistics else "", record(key, "shape", "", part=LAYOUT)
        rows: list[Record] = []
        for place, (name, checksum) in enumerate(zip(names, self._checksums_of(batch, names), strict=True)):
            if holds[place] == Holds.NO_COLUMN and states[place] == State.PASSED:
                continue  # it is known to be gone
            labels = described.labels(batch, place) if name in self._named else {}
            own = {
                "value": checksum,
                "shape": encoded(records[place], labels),
                "message": sentences.get(name),
            }
            rows.append(common | _labels(name) | own | {"status": "anomaly" if states[place] else status})
        self._log.put(key, rows)

    def _find_baseline(self, key: ResultKey) -> Baseline:
        check = self._check
        columns = [*self._columns, *filter(check.watches, check.columns or ())]
        return baseline(self._log, self._ledgers, self._ledger, key, columns, check.watches, check.calendar)  # type: ignore[arg-type]

    def _checksums_of(self, batch: int, names: Sequence[str]) -> list[float]:
        *own, of_rows = self._checksums[batch].tolist()
        return [*own, *[of_rows] * (len(names) - len(own))]


def _at_most(batch: np.ndarray, most: int) -> np.ndarray:
    """Which rows to keep, so that no batch has more than ``most``. Those of batch -1 go."""
    is_kept, sizes = batch >= 0, np.bincount(batch + 1)[1:]
    for crowded in np.flatnonzero(sizes > most):
        rows = np.flatnonzero(batch == crowded)
        is_kept[np.random.default_rng(0).choice(rows, len(rows) - most, replace=False)] = False
    return is_kept


@cache
def _labels(name: str) -> dict[str, str]:
    shape = Shape(name)
    return {
        "analyzer": shape.id,
        "entity": "Column" if name else "Dataset",
        "instance": name,
        "name": "Shape",
        "metric": shape.part_title(""),
    }
