"""Whether a column's distribution in a batch has moved away from the one in training."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dq_core.columns import wording
from dq_core.rows.profile import Profile
from dq_core.rows.results import ColumnDrift, DriftReport
from dq_core.rows.schema import Kind

NUMBER_BINS = 10
CATEGORY_BINS = 30
# The score is this times the root of the population stability index. A shift by one standard
# deviation gives an index near 1, so the default threshold of 3 is a shift by about 0.6.
SCALE = 5.0


@dataclass(frozen=True)
class Baseline:
    """One field in training, as counts in the bins that ``edges`` close; the last bin is for nulls."""

    field: int
    edges: np.ndarray
    counts: np.ndarray

    def count(self, levels: np.ndarray) -> np.ndarray:
        bins = np.where(np.isnan(levels), len(self.edges) + 1, np.searchsorted(self.edges, levels))
        return np.bincount(bins, minlength=len(self.edges) + 2)


@dataclass(frozen=True)
class Baselines:
    profile: Profile
    columns: tuple[Baseline, ...]

    def count(self, batch: pa.RecordBatch, _start: int | None = None) -> np.ndarray:
        """The counts of all baselines end to end, so that batches add up."""
        prepared = self.profile.prepare(self.profile.schema.read(batch))
        counts = []
        for baseline in self.columns:
            field, levels = baseline.field, prepared.levels[baseline.field]
            if not (slope := abs(self.profile.slope[field])):
                counts.append(baseline.count(levels))
                continue
            # Far from training, a trend's own doubt blurs the distribution, so only far values count.
            blurred = slope * prepared.doubt > 0.1 * self.profile.spread[field]
            usual = blurred & (np.abs(prepared.inputs[field]) <= 1) & ~prepared.missing[field]
            counts.append(_counting_as_usual(baseline, levels, usual))
        return np.concatenate([[len(batch)], *counts]).astype(float)

    def report(
        self, counts: np.ndarray | None, threshold: float, redact: Collection[str], ignore: Collection[str]
    ) -> DriftReport:
        if counts is None:
            return DriftReport(False, "The batch has no rows to compare.", 0, threshold, ())
        ends = np.cumsum([1, *(len(baseline.counts) for baseline in self.columns)])
        columns = [
            self._compare(baseline, part, threshold, redact)
            for baseline, part in zip(self.columns, np.split(counts, ends)[1:], strict=False)
            if self.profile.schema.fields[baseline.field].column not in ignore
        ]
        columns.sort(key=lambda column: -column.score)
        moved = [column.column for column in columns if column.drifted]
        summary = f"No column has drifted: every score is below {threshold:g}."
        if moved:
            names = moved[:5] + [f"{len(moved) - 5} more"] * (len(moved) > 5)
            summary = f"Drift in {wording.listed(names)}. {columns[0].summary}"
        return DriftReport(bool(moved), summary, int(counts[0]), threshold, tuple(columns))

    def _compare(
        self, baseline: Baseline, counts: np.ndarray, threshold: float, redact: Collection[str]
    ) -> ColumnDrift:
        name = self.profile.schema.fields[baseline.field].column
        shown = (baseline.counts > 0) | (counts > 0)
        before, now = baseline.counts[shown], counts[shown]
        score = _score(before, now)
        bins = [label for label, keep in zip(self._labels(baseline), shown, strict=True) if keep]
        if name in redact:
            bins = [f"bin {number + 1}" for number in range(len(bins))]
        before, now = before / before.sum(), now / now.sum()
        most = int(np.argmax(now - before))
        summary = (
            f"{name} scores {score:.1f} against a threshold of {threshold:g}: "
            f"{wording.percent(now[most])} of rows are {bins[most]}, "
            f"against {wording.percent(before[most])} in training."
        )
        return ColumnDrift(
            name, score, score >= threshold, summary, tuple(bins), tuple(before.tolist()), tuple(now.tolist())
        )

    def _labels(self, baseline: Baseline) -> list[str]:
        field, edges = self.profile.schema.fields[baseline.field], baseline.edges
        if not len(edges):
            return ["present", "null"]
        if field.kind == Kind.CATEGORY:
            return [
                *map(wording.shortened, field.labels[: min(len(edges) - 1, CATEGORY_BINS)]),
                "other",
                "new",
                "null",
            ]
        if field.kind == Kind.BOOLEAN:
            return ["other", *(str(bool(edge)).lower() for edge in edges[1:]), "other", "null"]
        inner = [wording.span(low, high) for low, high in pairwise(edges)]
        return [
            f"below {wording.number(edges[0], 4)}",
            *inner,
            f"above {wording.number(edges[-1], 4)}",
            "null",
        ]


def fit_baselines(profile: Profile, values: np.ndarray) -> Baselines:
    """A baseline for each modelled column; for a timestamp or a day's own number, only of its nulls."""
    levels = profile.prepare(values[:, :200_000]).levels
    baselines = []
    for index in profile.schema.learned(Kind.NUMBER, Kind.BOOLEAN, Kind.CATEGORY, Kind.TIME):
        field, edges = profile.schema.fields[index], np.zeros(0)
        finite = levels[index][np.isfinite(levels[index])]
        if field.kind == Kind.CATEGORY:
            edges = np.append(np.arange(min(field.known_codes, CATEGORY_BINS)), field.known_codes - 1)
        elif field.is_numeric and len(finite) and not field.occasions:
            edges = np.unique(np.quantile(finite, np.linspace(0, 1, NUMBER_BINS + 1), method="lower"))
            # The lowest value has a bin of its own if many rows hold it, as with zeros.
            first = 0 if np.mean(finite == edges[0]) > 0.02 or len(edges) < 3 else 1
            edges = np.append(np.nextafter(edges[0], -np.inf), edges[first:])
        empty = Baseline(index, edges, np.zeros(0))
        baselines.append(Baseline(index, edges, empty.count(levels[index])))
    return Baselines(profile, tuple(baselines))


def _counting_as_usual(baseline: Baseline, levels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Counts in which the ``usual`` rows are spread over the bins as the training rows were."""
    shares = np.append(baseline.counts[:-1], 0) / max(baseline.counts[:-1].sum(), 1)
    return baseline.count(levels[~usual]) + usual.sum() * shares


def _score(before: np.ndarray, now: np.ndarray) -> float:
    """The stability index, less what sampling alone would give, on the threshold's scale."""
    pooled = (before + now) / (before.sum() + now.sum())
    # Half a percent is added to every share, so that a bin which is nearly empty cannot dominate.
    first, second = before / before.sum() + 0.005, (now + pooled) / (now.sum() + 1) + 0.005
    index = np.sum((second - first) * np.log(second / first))
    freedom = len(before) - 1
    by_chance = (freedom + 4 * np.sqrt(2 * freedom)) * (1 / before.sum() + 1 / now.sum())
    return float(SCALE * np.sqrt(max(index - by_chance, 0)))
