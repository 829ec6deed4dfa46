"""Saying, for the cell to blame, what it holds and what was expected."""

import operator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dq_core.columns import wording
from dq_core.columns.privacy import REDACTED, Privacy
from dq_core.rows.faults import Fault, Reason
from dq_core.rows.fields.category import Category
from dq_core.rows.groups import groups
from dq_core.rows.scoring.detector import Detector, Findings


class Reasons:
    """The best reason for each of some rows that all blame the same field. Sentences are made on request.

    ``rows`` are their places in the findings, and ``array`` holds their cells as they came.
    """

    def __init__(
        self, detector: Detector, findings: Findings, index: int, rows: np.ndarray, array: pa.Array
    ) -> None:
        profile = detector.profile
        self._fields, self.field, self._array = profile.schema.fields, profile.schema.fields[index], array
        seen = profile.seen(findings.batch, index, rows)
        self._values, is_null = seen.values, np.isnan(seen.values)
        found = [
            reason
            for name, evidence in detector.evidence.items()
            for reason in evidence.reasons(findings.assessments[name], index, rows)
        ]
        found += self.field.reasons(seen)
        if is_null.any():
            share = profile.nulls[index] / profile.rows
            usual = (
                f"so were {wording.percent(share)} of training rows" if share else "it never was in training"
            )
            found += [Reason(Fault.NULL, is_null, lambda: f"; {usual}", has_values=False)]
            found += [replace(one, holds=one.holds & is_null) for one in self.field.unreadable(array)]
        self._reasons = sorted(found, key=lambda reason: reason.fault.precedence)
        self._chosen = np.array([reason.holds for reason in self._reasons]).argmax(axis=0)

    def by_fault(self) -> dict[Fault, np.ndarray]:
        """The places of the rows with each kind of fault."""
        faults = np.array([reason.fault for reason in self._reasons], object)
        present = dict.fromkeys(faults[np.flatnonzero(np.bincount(self._chosen))])
        return {fault: np.flatnonzero((faults == fault)[self._chosen]) for fault in present}

    def sentences(self, places: np.ndarray, privacy: Privacy) -> list[str]:
        sentences = np.empty(len(places), object)
        for chosen, alike in groups(self._chosen[places]):
            sentences[alike] = self._sentences(self._reasons[chosen], places[alike], privacy)
        return sentences.tolist()

    def _sentences(self, reason: Reason, places: np.ndarray, privacy: Privacy) -> list[str]:
        field = self.field
        is_digested = isinstance(field, Category) and field.salt is not None
        is_hidden = field.shows_value and (is_digested or privacy.hides(*field.columns))
        if reason.fault is Fault.NULL:
            subjects = [f"{field.column} is null"] * len(places)
        elif is_hidden:
            subjects = [f"{field.column} is {REDACTED}"] * len(places)
        elif reason.fault is Fault.UNREADABLE:
            subjects = [f"{field.column} is "] * len(places)
        else:
            subjects = field.subjects(self._values[places], self._array.take(places))
        # What was expected would give away the values that it was worked out from.
        sources = (self._fields[at] for at in reason.sources)
        if (is_hidden and reason.has_values) or any(privacy.hides(*one.columns) for one in sources):
            return [f"{subject}: {reason.fault}" for subject in subjects]
        return list(map(operator.add, subjects, reason.clauses(places)))
