"""Fitting one detector, and learning from held-out rows what its raw scores mean."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from dq_core.rows.detectors import AutoDetector, Detector, Findings, ForestDetector, blend, combine, row_views
from dq_core.rows.forecast import Forecast
from dq_core.rows.forest import Forest, fit_forest
from dq_core.rows.neighbours import fit_neighbours
from dq_core.rows.profile import Prepared, Profile, fit_profile
from dq_core.rows.rarity import fit_rarity
from dq_core.rows.schema import Schema
from dq_core.rows.settings import TrainingSettings
from dq_core.rows.tail import Tail, fit_tail

HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 40_000
MOST_FITTED = 30_000  # for trees and clusters; ranges and categories come from the whole sample
FEW_ROWS = 4_000
SEVERE_SURPRISE = 12.0
DIRT_LOG_ODDS = 8.5
MOST_DIRT = 0.05


@dataclass(frozen=True)
class Calibrated:
    """A detector and the surprise, -log of the share of good rows scored as high, of its scores."""

    detector: Detector
    tail: Tail
    dirt_share: float  # of held-out rows: so plainly faulty that they do not count as good
    severe_surprise: float  # of a row that is far beyond any in training

    def score(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, Findings]:
        """Each row's score from 0 to 1, its surprise, and what lies behind them."""
        findings = self.detector.examine(self.detector.profile.prepare(values))
        surprise = self.tail(findings.raw)
        score = findings.raw if isinstance(self.detector, ForestDetector) else surprise / (surprise + 5)
        return score, surprise, findings

    def impute(self, values: np.ndarray, columns: tuple[str, ...]) -> None:
        """Give these columns, in place, the values that the rest of each row suggests."""
        profile, rows = self.detector.profile, np.arange(values.shape[1])
        fields = [index for index, field in enumerate(profile.schema.fields) if field.column in columns]
        for field in fields:
            values[field] = profile.usual_value(field, profile.prepare(values).days)
        if isinstance(self.detector, AutoDetector):
            for field in fields:
                values[field] = Forecast(self.detector.expectations, profile.prepare(values)).likeliest(
                    field, rows
                )


def held_out_count(rows: int) -> int:
    return min(round(HELD_OUT_SHARE * rows), MOST_HELD_OUT)


def fit_calibrated(schema: Schema, values: np.ndarray, settings: TrainingSettings) -> Calibrated:
    """``values`` are in random order, and the first ``held_out_count`` rows are held out."""
    _blur_utc_hours(schema, values, settings.seed)
    profile = fit_profile(schema, values)
    split = held_out_count(values.shape[1])
    held_out = profile.prepare(values[:, :split])
    known = profile.prepare(values[:, split : split + MOST_FITTED])
    forest, first_member = fit_forest(profile, known.inputs, settings)
    if settings.detector == "isolation_forest":
        tail = fit_tail(forest.scores(held_out.inputs), knots=300, slopes=(10, 500))
        return Calibrated(ForestDetector(forest), tail, 0.0, SEVERE_SURPRISE)

    # These fits are too small to gain from threads, which also make their rounding vary.
    with _one_thread():
        detector, raw = _fit_auto(forest, first_member, values, known, held_out, settings.seed)
    good = raw[raw <= max(DIRT_LOG_ODDS, np.quantile(raw, 1 - MOST_DIRT))]
    tail = fit_tail(good, knots=300, slopes=(0.7, 2.0))
    # A small table gives smaller odds against what it never saw, and that must still be severe.
    severe = min(SEVERE_SURPRISE, float(tail(np.log([10.0 * profile.rows]))[0]))
    return Calibrated(detector, tail, 1 - len(good) / len(raw), severe)


def _fit_auto(
    forest: Forest, first_member: Forest, values: np.ndarray, known: Prepared, held_out: Prepared, seed: int
) -> tuple[AutoDetector, np.ndarray]:
    """The detector, and the raw scores of the held-out rows."""
    from dq_core.rows.fitting.expectations import fit_expectations

    profile = forest.profile
    rarity = fit_rarity(profile, profile.prepare(values))
    known = _without_dirt(profile, known)
    expectations = fit_expectations(rarity, known, held_out, seed)
    neighbours = fit_neighbours(profile, known.inputs, seed)
    given, surprise = Forecast(expectations, held_out).odds()
    views = row_views(first_member, neighbours, held_out, surprise)
    slopes = ((10, 100), (2, 12), (1, 6), (2, 20))
    tails = tuple(fit_tail(view, knots=60, slopes=limits) for view, limits in zip(views, slopes, strict=True))
    row_tail = fit_tail(blend(tails, views), knots=60, slopes=(0.7, 1.5))
    # From here on the held-out rows are known too, which errs towards flagging fewer.
    if len(known) < FEW_ROWS:
        neighbours = fit_neighbours(
            profile, _without_dirt(profile, profile.prepare(values[:, :MOST_FITTED])).inputs, seed
        )
    expectations = expectations.counting(held_out)
    detector = AutoDetector(forest, first_member, rarity, expectations, neighbours, tails, row_tail)

    # A held-out row must not vouch for its own range or category.
    others = values[:, len(held_out) :]
    unseen = fit_profile(profile.schema, others)
    own = fit_rarity(unseen, unseen.prepare(others)).odds(unseen.prepare(held_out.values))
    return detector, combine(own + given, detector.row_odds(views))


def _one_thread() -> AbstractContextManager[object]:
    import sklearn.cluster  # noqa: F401  The limit holds only for libraries that are loaded.
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def _without_dirt(profile: Profile, batch: Prepared) -> Prepared:
    clean = ~profile.out_of_range(batch).any(axis=0)
    return profile.prepare(batch.values.compress(clean, axis=1)) if clean.mean() > 0.5 else batch


def _blur_utc_hours(schema: Schema, values: np.ndarray, seed: int) -> None:
    """Life follows local time, so its UTC hours move by one when summer time starts or ends."""
    shifted = {
        field.timestamp for field in schema.fields if field.restatement and field.restatement.shifts[0]
    }
    shifted |= {field.column for field in schema.fields if field.zone in ("UTC", "Etc/UTC", "+00:00")}
    hours = [
        index
        for index, field in enumerate(schema.fields)
        if field.cycle == "hour" and field.column in shifted
    ]
    if hours:
        values[hours] = (values[hours] + np.random.default_rng(seed).integers(-1, 2, values.shape[1])) % 24
