"""Whether a column's distribution in a batch has moved away from the one in training."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from dq_core.columns import wording
from dq_core.columns.privacy import Privacy
from dq_core.rows.fields.category import Category
from dq_core.rows.fields.number import FLOAT32_ERROR, Boolean, Number
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.results import ColumnDrift, DriftReport
from dq_core.rows.state import State, state_of

NUMBER_BINS = 10
CATEGORY_BINS = 30
MOST_ROWS = 50_000
COMMON_LOWEST = 0.02  # the lowest value has a bin of its own if this share of rows holds it, as with zeros
MOST_ROUNDING = 1e-3  # of the spread
BLURRED = 0.1  # of the spread; a trend that may be off by more says little about the distribution
# The score is this times the root of the population stability index. A shift by one standard
# deviation gives an index near 1, so the default threshold of 3 is a shift by about 0.6.
SCALE = 5.0
LEAST_SHARE = 0.005  # is added to every share, so that a bin which is nearly empty cannot dominate
DEVIATIONS = 4.0  # of sampling noise, taken off the index
NAMED_COLUMNS = 5


@dataclass(frozen=True)
class Baseline:
    """One field in training, as counts in the bins that ``edges`` close; the last bin is for nulls."""

    field: int
    edges: np.ndarray
    counts: np.ndarray

    def count(self, levels: np.ndarray, spread: float) -> np.ndarray:
        # A value on an edge stays in its bin after a trip through a float32. The first edge is below its bin.
        edges = np.minimum(FLOAT32_ERROR * np.abs(self.edges), MOST_ROUNDING * spread)
        edges[:1] *= -1 if self.opens_below else 1
        nulls = np.count_nonzero(np.isnan(levels))
        at_most = [np.count_nonzero(levels <= edge) for edge in (self.edges + edges).tolist()]
        return np.diff([0, *at_most, len(levels) - nulls, len(levels)])

    @property
    def opens_below(self) -> bool:
        return self.edges.dtype.kind == "f"

    def state(self) -> State:
        return state_of(self, "field edges counts")


@dataclass(frozen=True)
class Baselines:
    profile: Profile
    columns: tuple[Baseline, ...]

    @classmethod
    def fit(cls, profile: Profile, shown: np.ndarray, values: np.ndarray) -> Self:
        """A baseline for each modelled column; for a timestamp or a day's own number, only of its nulls.

        The bins' edges come from ``shown``, in which hidden columns are dithered.
        """
        edges_from, levels = (profile.prepare(one[:, :MOST_ROWS]).levels for one in (shown, values))
        baselines = []
        for index in profile.schema.learned:
            edges = _edges(profile, index, edges_from[index])
            counts = Baseline(index, edges, np.zeros(0)).count(levels[index], profile.spread[index])
            baselines.append(Baseline(index, edges, counts))
        return cls(profile, tuple(baselines))

    def count(self, batch: Prepared) -> np.ndarray:
        """The rows, and then the counts of all baselines end to end, so that batches add up."""
        counts = []
        for baseline in self.columns:
            field, levels, spread = (
                baseline.field,
                batch.levels[baseline.field],
                self.profile.spread[baseline.field],
            )
            if not (trend := self.profile.trending.get(field)):
                counts.append(baseline.count(levels, spread))
                continue
            # Far from training, a trend's margin blurs the distribution, so only far values count.
            centre = self.profile.centre[field]
            blurred = np.abs(trend.moved(centre, batch.margin) - centre) > BLURRED * spread
            usual = blurred & (np.abs(batch.inputs[field]) <= 1) & ~batch.missing[field]
            shares = np.append(baseline.counts[:-1], 0) / max(baseline.counts[:-1].sum(), 1)
            counts.append(baseline.count(levels[~usual], spread) + usual.sum() * shares)
        return np.concatenate([[len(batch)], *counts]).astype(float)

    def report(
        self,
        counts: np.ndarray | None,
        threshold: float,
        privacy: Privacy,
        ignore: Collection[str],
        sampled_from: int | None,
    ) -> DriftReport:
        if counts is None:
            return DriftReport(False, "The batch has no rows to compare.", 0, threshold, ())
        ends = np.cumsum([1, *(len(baseline.counts) for baseline in self.columns)])
        columns = [
            self._compare(baseline, part, threshold, privacy)
            for baseline, part in zip(self.columns, np.split(counts, ends)[1:], strict=False)
            if self.profile.schema.fields[baseline.field].column not in ignore
        ]
        columns.sort(key=lambda column: -column.score)
        moved = [column.column for column in columns if column.drifted]
        summary = f"No column has drifted: every score is below {threshold:g}."
        if moved:
            names = moved[:NAMED_COLUMNS] + [f"{len(moved) - NAMED_COLUMNS} more"] * (
                len(moved) > NAMED_COLUMNS
            )
            summary = f"Drift in {wording.listed(names)}. {columns[0].summary}"
        if sampled_from:
            summary += f" That is in a random sample of {counts[0]:,.0f} of {sampled_from:,} rows."
        return DriftReport(bool(moved), summary, int(counts[0]), threshold, tuple(columns), sampled_from)

    def _compare(
        self, baseline: Baseline, counts: np.ndarray, threshold: float, privacy: Privacy
    ) -> ColumnDrift:
        field = self.profile.schema.fields[baseline.field]
        shown = (baseline.counts > 0) | (counts > 0)
        before, now = baseline.counts[shown], counts[shown]
        score = _score(before, now)
        labels = self._labels(baseline)
        if len(baseline.edges) and (
            privacy.hides(field.column) or (isinstance(field, Category) and field.salt)
        ):
            labels[:-1] = (f"bin {number}" for number in np.cumsum(shown[:-1]))
        bins = [label for label, keep in zip(labels, shown, strict=True) if keep]
        before, now = before / before.sum(), now / now.sum()
        most = int(np.argmax(now - before))
        summary = (
            f"{field.column} scores {score:.1f} against a threshold of {threshold:g}: "
            f"{wording.percent(now[most])} of rows are {bins[most]}, "
            f"against {wording.percent(before[most])} in training."
        )
        shares = tuple(before.tolist()), tuple(now.tolist())
        return ColumnDrift(field.column, score, score >= threshold, summary, tuple(bins), *shares)

    def _labels(self, baseline: Baseline) -> list[str]:
        field, edges = self.profile.schema.fields[baseline.field], baseline.edges.tolist()
        if not edges:
            return ["present", "null"]
        if isinstance(field, Category):
            return [*map(wording.shortened, field.labels[: len(edges) - 1]), "other", "new", "null"]
        if isinstance(field, Boolean):
            return ["other", *map(field.shown, edges[1:]), "other", "null"]
        inner = [wording.span(low, high) for low, high in pairwise(edges)]
        return [
            f"below {wording.number(edges[0], 4)}",
            *inner,
            f"above {wording.number(edges[-1], 4)}",
            "null",
        ]


def _edges(profile: Profile, index: int, levels: np.ndarray) -> np.ndarray:
    field = profile.schema.fields[index]
    if isinstance(field, Category):
        return np.append(np.arange(min(field.codes, CATEGORY_BINS)), field.codes - 1)
    ordered = np.sort(levels[np.isfinite(levels)])
    if not isinstance(field, Number) or field.periods or not len(ordered):
        return np.zeros(0)
    edges = np.unique(ordered[np.arange(NUMBER_BINS + 1) * (len(ordered) - 1) // NUMBER_BINS])
    first = 0 if np.mean(ordered == edges[0]) > COMMON_LOWEST or len(edges) < 3 else 1
    return np.append(np.nextafter(edges[0], -np.inf), edges[first:])


def _score(before: np.ndarray, now: np.ndarray) -> float:
    """The stability index, less what sampling alone would give, on the threshold's scale."""
    pooled = (before + now) / (before.sum() + now.sum())
    first, second = before / before.sum() + LEAST_SHARE, (now + pooled) / (now.sum() + 1) + LEAST_SHARE
    index = np.sum((second - first) * np.log(second / first))
    freedom = len(before) - 1
    by_chance = (freedom + DEVIATIONS * np.sqrt(2 * freedom)) * (1 / before.sum() + 1 / now.sum())
    return float(SCALE * np.sqrt(max(index - by_chance, 0)))
