"""Which field of a flagged row is to blame, and how much each contributes.

One bad cell makes the cells that depend on it look wrong too. So each suspect in turn is given its
expected value, and the culprit is the one that leaves the rest of the row in order.
"""

from dataclasses import dataclass

import numpy as np

from dq_core.rows.evidence.conditional.evidence import Conditional
from dq_core.rows.evidence.density import Density
from dq_core.rows.evidence.forest import Forest
from dq_core.rows.evidence.marginal import Marginal
from dq_core.rows.groups import groups
from dq_core.rows.scoring.combination import ordered_sum
from dq_core.rows.scoring.detector import Detector, Findings

SUSPECTS = 3
CLEAR_LEAD = 7.0  # in log odds; a suspect that is farther behind the first is not tried
CERTAIN_ODDS = 1e5  # beyond, only what is wrong with the cell by itself adds to the suspicion
STANDS_OUT = 50.0  # in odds; a row without such a cell is blamed on its distance from other rows
ORDINARY_ODDS = 10.0  # are left in any row
CULPRIT_LEAD = 1.05
TRACE = 1e-9  # breaks ties


@dataclass(frozen=True)
class Blame:
    fields: np.ndarray  # each row's culprit
    contributions: np.ndarray | None  # columns by rows, on any scale


def attribute(detector: Detector, findings: Findings, rows: np.ndarray, *, contributions: bool) -> Blame:
    schema = detector.profile.schema
    if findings.row_odds is None:
        return _by_shap(detector, findings, rows)
    own = _cell_odds(findings, Marginal.name, rows)
    odds = own + _cell_odds(findings, Conditional.name, rows) + TRACE
    if len(unclear := np.flatnonzero(odds.max(axis=0) < STANDS_OUT)):
        offsets = detector.part(Density).offsets(findings.batch.inputs[:, rows[unclear]])
        odds[:, unclear] += findings.row_odds[rows[unclear]] * offsets / (ordered_sum(offsets) + TRACE)
    odds[list(findings.batch.ignored)] = TRACE**2

    fields, places, suspicion = _suspects(odds, own)
    culprits = np.zeros(len(rows), int)
    culprits[places] = fields
    if not contributions:  # A lone suspect needs no trial.
        disputed = np.bincount(places)[places] > 1
        fields, places, suspicion = fields[disputed], places[disputed], suspicion[disputed]
    if not len(places):
        return Blame(culprits, None)
    left = own[:, places] + _after_repair(detector, findings, fields, rows[places])
    left = np.minimum(left, odds[:, places])
    left[fields, np.arange(len(fields))] = 0
    by_guilt = np.lexsort((np.log(ordered_sum(left) + ORDINARY_ODDS) - suspicion, places))
    best = by_guilt[np.diff(places[by_guilt], prepend=-1) > 0]
    culprits[places[best]] = fields[best]
    if not contributions:
        return Blame(culprits, None)

    # Each column counts for what is still wrong with it once the culprit is repaired.
    shares, everyone = schema.by_column(np.log(np.maximum(left[:, best], 1))), np.arange(len(rows))
    lead = np.maximum(np.log1p(odds[culprits, everyone]), CULPRIT_LEAD * shares.max(axis=0))
    shares[schema.column_of_field[culprits], everyone] += lead
    return Blame(culprits, shares)


def _cell_odds(findings: Findings, evidence: str, rows: np.ndarray) -> np.ndarray:
    odds = findings.assessments[evidence].cell_odds
    assert odds is not None
    return odds.take(rows, axis=1)


def _suspects(odds: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each suspect's field, the place of its row, and the log of the suspicion against it."""
    suspicion = np.minimum(odds, CERTAIN_ODDS) * (1 + own)
    places, fields = np.nonzero((suspicion > suspicion.max(axis=0) * np.exp(-CLEAR_LEAD)).T)
    logs = np.log(suspicion[fields, places])
    order = np.lexsort((-logs - 1e-3 * np.log(odds[fields, places]), places))
    kept = order[np.arange(len(order)) - np.searchsorted(places, places) < SUSPECTS]
    return fields[kept], places[kept], logs[kept]


def _after_repair(detector: Detector, findings: Findings, fields: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The conditional odds in each of these rows, once its one field has the likeliest value."""
    conditional, repaired = detector.part(Conditional), findings.batch.values.take(rows, axis=1)
    for field, alike in groups(fields):
        repaired[field, alike] = conditional.likeliest(
            findings.assessments[Conditional.name], field, rows[alike]
        )
    odds = conditional.score(detector.profile.prepare(repaired, findings.batch.ignored)).cell_odds
    assert odds is not None
    return odds


def _by_shap(detector: Detector, findings: Findings, rows: np.ndarray) -> Blame:
    """By how much each field shortens the row's paths."""
    schema = detector.profile.schema
    shortening = -detector.part(Forest).field_shap(findings.batch.inputs.take(rows, axis=1))
    shortening[list(findings.batch.ignored)] = -np.inf
    by_field = np.maximum(shortening, 0) + TRACE * (shortening == shortening.max(axis=0))
    by_column = schema.by_column(by_field)
    in_column = schema.column_of_field[:, None] == by_column.argmax(axis=0)
    return Blame(np.where(in_column, by_field, -1).argmax(axis=0), by_column)
