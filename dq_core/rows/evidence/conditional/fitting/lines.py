"""Fitting a number's line: forward selection of a few terms, then least squares that resists outliers."""

from itertools import combinations_with_replacement

import numpy as np

from dq_core.rows.evidence.conditional.linear import DAYS, Line, Scale, Terms
from dq_core.rows.fields.number import Number
from dq_core.rows.fields.profile import SMALLEST_SPREAD, Prepared, Profile

FIT_ROWS = 4_000
LEAST_ROWS = 20
FEW_CLASSES = 5  # a number with no more values is only a class
MOST_TERMS = 12
SHORTLIST = 64
LEAST_GAIN = 0.003  # of the variance that is left, for a term
LEAST_PRODUCT_GAIN = 0.5  # products go wild outside the training rows, so they must explain much
LEAST_JOINT_GAIN = 0.5  # for two terms that say nothing alone
MULTIPLIED_TERMS = 4
PRECISION = 1e-5  # in spreads; smaller errors are rounding
MOST_REWEIGHTINGS = 8
CAUCHY_WIDTHS, CAUCHY_QUANTILE = 2, 0.85  # a row is half trusted at so many times this quantile of the errors
CONVERGED = 0.98  # of the last round's width
CLIPPED_QUANTILE = 0.98  # larger errors do not count in the choice of a scale
LEAST_TRUST = 0.2  # of a row that takes part in the second selection
KNEE_BELOW_LEAST = 0.01  # a positive number's scale is logarithmic throughout
KNEE_QUANTILE = 0.25  # any other's is linear around zero, up to here
NO_PAIRS = np.zeros((0, 2), int)


def fit_terms(profile: Profile, batch: Prepared) -> Terms:
    fields, hours, scales = profile.schema.fields, profile.schema.cycles("hour"), []
    daily = [index for index, field in enumerate(fields) if isinstance(field, Number) and field.periods]
    for field in [*profile.measures, *daily, *hours]:
        values = batch.values[field, profile.in_range(batch, field)]
        if len(values) >= LEAST_ROWS and np.ptp(values) > SMALLEST_SPREAD:
            scales.append(plain := Scale(field, None, float(values.mean()), float(values.std())))
            if field not in hours and (logarithmic := _logarithmic(plain, values)):
                scales.append(logarithmic)
    return Terms(profile, tuple(scales))


def _logarithmic(plain: Scale, values: np.ndarray) -> Scale | None:
    """None if it would be the plain scale again."""
    if len(np.unique(values)) <= FEW_CLASSES:
        return None
    sizes = np.abs(values[values != 0])
    knee = max(
        float(KNEE_BELOW_LEAST * sizes.min() if values.min() > 0 else np.quantile(sizes, KNEE_QUANTILE)),
        SMALLEST_SPREAD,
    )
    bent = np.arcsinh(values / knee)
    differs = bent.std() > 0 and np.corrcoef(bent, values)[0, 1] < 1 - PRECISION
    return Scale(plain.field, knee, float(bent.mean()), float(bent.std())) if differs else None


class LineFitter:
    """All targets share one matrix of products of terms, so choosing terms never goes back to the rows."""

    def __init__(self, terms: Terms, batch: Prepared) -> None:
        self._terms, self._batch = terms, batch
        self._matrix = np.vstack([terms.read(batch), np.ones(len(batch))])
        self._head = np.ascontiguousarray(self._matrix[:, :FIT_ROWS])
        self._products = self._head @ self._head.T

    def fit(self, field: int, usable: np.ndarray) -> Line:
        """On the better of the field's scales."""
        matrix, products, rows, values = (
            self._head,
            self._products,
            usable[:FIT_ROWS],
            self._batch.values[field],
        )
        if rows.mean() < 0.5:  # A sparse column needs rows from further on.
            places = np.flatnonzero(usable)[:FIT_ROWS]
            matrix, rows, values = self._matrix[:, places], np.ones(len(places), bool), values[places]
            products = matrix @ matrix.T
        fits = []
        for target in np.flatnonzero(self._terms.fields[: len(self._terms.scales)] == field).tolist():
            line, errors = self._fit_scale(matrix, products, rows, target)
            error = np.mean(np.minimum(errors, _quantile(errors, CLIPPED_QUANTILE))) + PRECISION
            stretch = self._terms.scales[target].log_stretch(values[: len(rows)][rows])
            fits.append((np.log(error) + stretch, target, line))
        return min(fits)[2]

    def _fit_scale(
        self, matrix: np.ndarray, products: np.ndarray, rows: np.ndarray, target: int
    ) -> tuple[Line, np.ndarray]:
        others = self._shortlist(products, target)
        listed = np.append(others, [target, -1])

        def chosen_from(kept: np.ndarray) -> np.ndarray:
            dropped = matrix[np.ix_(listed, np.flatnonzero(~kept))]
            return others[_select(products[np.ix_(listed, listed)] - dropped @ dropped.T, LEAST_GAIN)]

        _, trust, _ = _robust_fit(matrix, target, chosen_from(rows), NO_PAIRS, rows, rows.astype(float))
        # Choose again without the rows that broke the first line, which may be faulty.
        chosen = chosen_from(trusted := trust > LEAST_TRUST)
        if len(pairs := self._pairs(matrix, trusted, target, chosen)):
            chosen = _with_small_terms(matrix, trusted, target, chosen, pairs, others)
        line, _, errors = _robust_fit(matrix, target, chosen, pairs, rows, trust)
        return line, errors

    def _shortlist(self, products: np.ndarray, target: int) -> np.ndarray:
        """Other columns' terms; in a wide table, those that correlate most with the target."""
        others = np.flatnonzero(self._terms.fields != self._terms.fields[target])
        if len(others) <= SHORTLIST:
            return others
        covariance = products[target] - products[-1] * products[-1, target] / products[-1, -1]
        closeness = np.abs(covariance) / (np.sqrt(products.diagonal()) + 1e-9)
        return others[np.argsort(-closeness[others], kind="stable")[:SHORTLIST]]

    def _pairs(self, matrix: np.ndarray, rows: np.ndarray, target: int, chosen: np.ndarray) -> np.ndarray:
        """Products of the leading terms, if they take away much of the error. Never of a term that trends."""
        moving = {DAYS, *self._terms.profile.trending}
        steady = [term for term in chosen.tolist() if self._terms.fields[term] not in moving]
        if not steady:
            return NO_PAIRS
        pairs = np.array(list(combinations_with_replacement(steady[:MULTIPLIED_TERMS], 2)))
        design = _design(matrix, chosen, pairs, [target, -1])
        design *= rows
        found = _select(design @ design.T, LEAST_PRODUCT_GAIN, given=len(chosen))
        return pairs[np.array(found, int) - len(chosen)]


def _with_small_terms(
    matrix: np.ndarray,
    rows: np.ndarray,
    target: int,
    chosen: np.ndarray,
    pairs: np.ndarray,
    others: np.ndarray,
) -> np.ndarray:
    """Shipping shows in a total only once price times quantity is explained."""
    rest, given = np.setdiff1d(others, chosen), len(chosen) + len(pairs)
    design = _design(matrix, chosen, pairs, [*rest, target, -1]) * rows
    return np.append(chosen, rest[np.array(_select(design @ design.T, LEAST_GAIN, given), int) - given])


def _design(matrix: np.ndarray, terms: np.ndarray, pairs: np.ndarray, last: list[int]) -> np.ndarray:
    design = matrix[[*terms, *pairs[:, 0], *last]]
    design[len(terms) : len(terms) + len(pairs)] *= matrix[pairs[:, 1]]
    return design


def _select(products: np.ndarray, least_gain: float, given: int = 0) -> list[int]:
    """Add the candidate that explains most of what is left, while that is more than chance would.

    ``products`` are those of the candidates, the target and a constant. The first few are ``given``.
    """
    rows, count = products[-1, -1], len(products) - 2
    left = (products - np.outer(products[-1], products[-1]) / rows)[
        :-1, :-1
    ]  # what the chosen do not explain
    negligible = 1e-6 * np.abs(left.diagonal()[:-1]) + 1e-12 * (1 + products.diagonal()[:-2])
    least_gain = max(least_gain, (4 + 2 * np.log(count - given + 1)) / rows)
    chosen: list[int] = []
    while len(chosen) < min(given + MOST_TERMS, count) and left[-1, -1] > rows * PRECISION**2:
        lengths = left.diagonal()[:-1]
        usable = lengths > negligible
        gains = usable * left[-1, :-1] ** 2 / np.maximum(lengths, negligible)
        best = len(chosen) if len(chosen) < given else int(gains.argmax())
        if len(chosen) >= given and gains[best] < least_gain * left[-1, -1]:
            best = _first_of_pair(left, np.flatnonzero(usable))
            if best < 0:
                break
        chosen.append(best)
        if usable[best]:
            left -= left[best] * (left[best, :, None] / left[best, best])
    return chosen[given:]


def _first_of_pair(left: np.ndarray, usable: np.ndarray) -> int:
    """Revenue and cost may each say nothing about profit, and together say everything. -1 if none do."""
    sizes = np.sqrt(left.diagonal()[usable])
    overlap, along = left[np.ix_(usable, usable)] / np.outer(sizes, sizes), left[-1, usable] / sizes
    gains = (along[None, :] - overlap * along[:, None]) ** 2 / np.maximum(1 - overlap**2, 1e-6)
    return (
        int(usable[gains.max(axis=1).argmax()])
        if gains.max(initial=0) > LEAST_JOINT_GAIN * left[-1, -1]
        else -1
    )


def _robust_fit(
    matrix: np.ndarray, target: int, terms: np.ndarray, pairs: np.ndarray, rows: np.ndarray, trust: np.ndarray
) -> tuple[Line, np.ndarray, np.ndarray]:
    """Least squares with Cauchy weights. Returns the line, the trust in each row, and the rows' errors."""
    design, reach = _design(matrix, terms, pairs, [-1]), np.inf
    for _ in range(MOST_REWEIGHTINGS):
        weighted = design * trust
        weights = np.linalg.lstsq(weighted @ design.T, weighted @ matrix[target], rcond=1e-13)[0]
        errors = np.abs(matrix[target] - weights @ design)
        before, reach = reach, CAUCHY_WIDTHS * _quantile(errors[rows], CAUCHY_QUANTILE) + PRECISION
        trust = rows / (1 + (errors / reach) ** 2)
        if reach > CONVERGED * before:
            break
    return Line(target, terms, pairs, weights[:-1], float(weights[-1])), trust, errors[rows]


def _quantile(values: np.ndarray, share: float) -> float:
    place = int(share * (len(values) - 1))
    return float(np.partition(values, place)[place])
