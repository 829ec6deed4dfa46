"""The straight-line part of an expected number: sums and products of other columns.

Trees only approximate ``total = price * quantity``. A few linear terms, on plain or logarithmic
scales, get it exactly, and they hold beyond the training range.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from dq_core.rows.profile import LARGEST, Prepared, Profile
from dq_core.rows.trend import WIDENING_PER_DOUBT

MOST_TERMS = 12
SHORTLIST = 64
PAIR_GAIN = 0.1
PAIRED_TERMS = 4
NO_PAIRS = np.zeros((0, 2), int)
FIT_ROWS = 4_000
PRECISION = 1e-5  # in spreads; smaller errors are rounding


def arcsinh(values: np.ndarray) -> np.ndarray:
    """Like a logarithm for large values, yet defined for all. NumPy's own takes twice as long."""
    sizes = np.minimum(np.abs(values), 1e18)
    return np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)), values)


@dataclass(frozen=True)
class Scale:
    """A standardised view of one number: as it is, or logarithmic beyond ``knee``."""

    field: int
    knee: float | None
    centre: float
    spread: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        values = np.minimum(np.maximum(values, -1e200), 1e200)
        bent = values if self.knee is None else arcsinh(values / self.knee)
        return np.minimum(np.maximum((bent - self.centre) / self.spread, -LARGEST), LARGEST)

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        bent = scaled * self.spread + self.centre
        return bent if self.knee is None else np.sinh(np.clip(bent, -600, 600)) * self.knee

    def log_stretch(self, values: np.ndarray) -> float:
        """The mean log of the units that one unit of this scale stands for."""
        bend = 0 if self.knee is None else np.log(np.hypot(values, self.knee)).mean()
        return float(np.log(self.spread) + bend)


@dataclass(frozen=True)
class Terms:
    """Everything that a line may use: scales, then null flags, then days (if anything trends)."""

    profile: Profile
    scales: tuple[Scale, ...]

    @cached_property
    def fields(self) -> np.ndarray:
        """The field behind each term; -1 for the days."""
        trend = [-1] if self.profile.slope.any() else []
        return np.array([*(scale.field for scale in self.scales), *self.profile.nullable, *trend], int)

    def daily_change(self, line: "Line") -> float:
        """How much the line moves in a day, all else being equal, and its target's range widens."""
        if not self.profile.moves:
            return 0.0
        field = self.scales[line.target].field
        widening = WIDENING_PER_DOUBT * self.profile.widening[field].max() / self.profile.spread[field]
        return float(np.abs(line.weights[np.flatnonzero(self.fields[line.terms] < 0)]).sum() + widening)

    def read(self, batch: Prepared, term: int) -> np.ndarray:
        if term < len(self.scales):
            field = self.scales[term].field
            values, missing = batch.values[field], batch.missing[field]
            if missing.any():
                values = np.where(missing, self.profile.usual_value(field, batch.days), values)
            return self.scales[term].apply(values)
        flag = term - len(self.scales)
        if flag < len(self.profile.nullable):
            return batch.missing[self.profile.nullable[flag]].astype(float)
        return batch.days


@dataclass(frozen=True)
class Line:
    target: int  # a term
    terms: np.ndarray
    pairs: np.ndarray  # of terms, to multiply
    weights: np.ndarray  # of the terms, then of the pairs
    intercept: float

    def predict(self, terms: np.ndarray | dict[int, np.ndarray], rows: int) -> np.ndarray:
        total = np.full(rows, self.intercept)
        for part, weight in zip(_parts(terms, self.terms, self.pairs), self.weights.tolist(), strict=True):
            total += weight * part
        return total


def _parts(
    values: np.ndarray | dict[int, np.ndarray], terms: np.ndarray, pairs: np.ndarray
) -> list[np.ndarray]:
    return [*(values[term] for term in terms.tolist()), *(values[a] * values[b] for a, b in pairs.tolist())]


def fit_terms(profile: Profile, batch: Prepared) -> Terms:
    scales = []
    hours = [index for index, field in enumerate(profile.schema.fields) if field.cycle == "hour"]
    daily = [index for index, field in enumerate(profile.schema.fields) if field.occasions]
    for field in [*profile.measures, *daily, *hours]:
        values = batch.values[field, usable_rows(profile, batch, field)]
        if len(values) < 20 or np.ptp(values) == 0:
            continue
        scales.append(Scale(field, None, float(values.mean()), float(values.std())))
        if field not in hours and len(np.unique(values)) > 5:
            sizes = np.abs(values[values != 0])
            knee = float(sizes.min() / 100 if values.min() > 0 else np.quantile(sizes, 0.25))
            bent = np.arcsinh(values / knee)
            if np.corrcoef(bent, values)[0, 1] < 0.99999:
                scales.append(Scale(field, knee, float(bent.mean()), float(bent.std())))
    return Terms(profile, tuple(scales))


def usable_rows(profile: Profile, batch: Prepared, field: int) -> np.ndarray:
    levels = batch.levels[field]
    return (levels >= profile.low[field]) & (levels <= profile.high[field]) & np.isfinite(levels)


def fit_line(terms: Terms, matrix: np.ndarray, values: np.ndarray, field: int) -> Line:
    """The better of the field's scales, from a few other terms. ``matrix`` is terms by rows."""
    matrix, values = matrix[:, :FIT_ROWS], values[:FIT_ROWS]
    fits = []
    for target, scale in enumerate(terms.scales):
        if scale.field == field:
            others = _shortlist(matrix, target, np.flatnonzero(terms.fields != field))
            chosen = others[_select(matrix[others], matrix[target])]
            line, trust = _robust_fit(matrix, target, chosen, NO_PAIRS)
            # Choose again without the rows that broke the first line, which may be dirt.
            rows = trust > 0.2
            chosen = others[_select(matrix[others].compress(rows, axis=1), matrix[target, rows])]
            line, _ = _robust_fit(matrix, target, chosen, _select_pairs(terms, matrix, rows, target, chosen))
            errors = np.abs(matrix[target] - line.predict(matrix, len(values)))
            error = np.mean(np.minimum(errors, np.quantile(errors, 0.98))) + PRECISION
            fits.append((np.log(error) + scale.log_stretch(values), target, line))
    return min(fits)[2]


def _shortlist(matrix: np.ndarray, target: int, others: np.ndarray) -> np.ndarray:
    """In a wide table, the terms that correlate most with the target."""
    if len(others) <= SHORTLIST:
        return others
    sizes = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) + 1e-9
    closeness = np.abs(matrix @ (matrix[target] - matrix[target].mean())) / sizes
    return others[np.argsort(-closeness[others], kind="stable")[:SHORTLIST]]


def _select(candidates: np.ndarray, target: np.ndarray, least_gain: float = 0.003) -> list[int]:
    """Add the term that explains most of what is left, while that is more than chance would."""
    candidates = candidates - candidates.mean(axis=1, keepdims=True)
    left = target - target.mean()
    # Squared, and of the part of each candidate that the chosen ones do not explain.
    lengths = np.einsum("ij,ij->i", candidates, candidates)
    negligible = 1e-6 * lengths + 1e-12
    least_gain = max(least_gain, (4 + 2 * np.log(len(candidates) + 1)) / len(target))
    chosen: list[int] = []
    directions = np.zeros((0, len(target)))
    while len(chosen) < min(MOST_TERMS, len(candidates)) and left.std() > PRECISION:
        gains = np.where(lengths > negligible, (candidates @ left) ** 2 / np.maximum(lengths, negligible), 0)
        best = int(gains.argmax())
        if gains[best] < least_gain * (left @ left):
            usable = np.flatnonzero(lengths > negligible)
            first = _first_of_pair(_units_beside(directions, candidates[usable]), left)
            if first is None:
                break
            best = int(usable[first])
        chosen.append(best)
        (direction,) = _units_beside(directions, candidates[[best]])
        directions = np.vstack([directions, direction])
        left -= (left @ direction) * direction
        lengths -= (candidates @ direction) ** 2
    return chosen


def _units_beside(directions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """What orthonormal ``directions`` leave of each vector, at length 1."""
    rest = vectors - (vectors @ directions.T) @ directions
    return rest / np.sqrt(np.einsum("ij,ij->i", rest, rest))[:, None]


def _first_of_pair(units: np.ndarray, target: np.ndarray) -> int | None:
    """Revenue and cost may each say nothing about profit, and together say everything."""
    overlap, along = units @ units.T, units @ target
    gains = (along[None, :] - overlap * along[:, None]) ** 2 / np.maximum(1 - overlap**2, 1e-6)
    return int(gains.max(axis=1).argmax()) if gains.max(initial=0) > 0.5 * (target @ target) else None


def _select_pairs(
    terms: Terms, matrix: np.ndarray, rows: np.ndarray, target: int, chosen: np.ndarray
) -> np.ndarray:
    """Products of the leading terms, if they take away most of the error. Never of a term that trends."""
    fields = terms.fields[chosen]
    steady = chosen[(fields >= 0) & (terms.profile.slope[fields] == 0)][:PAIRED_TERMS]
    if not len(steady):
        return NO_PAIRS
    pairs = np.array(list(combinations_with_replacement(steady, 2)))
    design = np.vstack([matrix[chosen], np.ones(matrix.shape[1])]).T[rows]
    wanted = np.vstack([matrix[target], matrix[pairs[:, 0]] * matrix[pairs[:, 1]]]).T[rows]
    left = (wanted - design @ np.linalg.lstsq(design, wanted)[0]).T
    return pairs[_select(left[1:], left[0], PAIR_GAIN)]


def _robust_fit(
    matrix: np.ndarray, target: int, terms: np.ndarray, pairs: np.ndarray
) -> tuple[Line, np.ndarray]:
    """Least squares that trusts a row less the farther it lies from the line."""
    design = np.vstack([*_parts(matrix, terms, pairs), np.ones(matrix.shape[1])])
    trust = np.ones(matrix.shape[1])
    for _ in range(8):
        weighted = design * trust
        weights = np.linalg.lstsq(weighted @ design.T, weighted @ matrix[target], rcond=1e-13)[0]
        errors = matrix[target] - weights @ design
        trust = 1 / (1 + (errors / (2 * np.quantile(np.abs(errors), 0.85) + PRECISION)) ** 2)
    return Line(target, terms, pairs, weights[:-1], float(weights[-1])), trust
