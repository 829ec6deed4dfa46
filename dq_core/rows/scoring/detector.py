"""A detector: some kinds of evidence on one profile, combined and calibrated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self, TypeVar, cast

import numpy as np

from dq_core.rows.evidence.conditional.evidence import Conditional
from dq_core.rows.evidence.density import Density
from dq_core.rows.evidence.forest import Forest
from dq_core.rows.evidence.marginal import Marginal
from dq_core.rows.evidence.protocol import Assessment, Evidence, TrainingRows
from dq_core.rows.fields.profile import Prepared, Profile
from dq_core.rows.fields.schema import Schema
from dq_core.rows.scoring.calibration import Calibration
from dq_core.rows.scoring.combination import Combination, raw_scores
from dq_core.rows.state import State, state_of

# Where two have equally good reasons, that of the first is given.
_KINDS: list[type[Evidence]] = [Conditional, Marginal, Density, Forest]
EVIDENCE = {kind.name: kind for kind in _KINDS}

Kind = TypeVar("Kind", bound=Evidence)


@dataclass(frozen=True)
class Findings:
    """What a detector makes of a batch."""

    batch: Prepared
    assessments: Mapping[str, Assessment]
    row_odds: np.ndarray | None
    score: np.ndarray
    surprise: np.ndarray


@dataclass(frozen=True)
class Detector:
    """Without a ``combination``, the forest is the only evidence, and its score is the raw score."""

    profile: Profile
    evidence: Mapping[str, Evidence]
    combination: Combination | None
    calibration: Calibration

    @classmethod
    def fit(cls, training: TrainingRows) -> tuple[Self, np.ndarray]:
        """The detector, and the surprise of each held-out row."""
        profile = training.profile
        if training.settings.detector == "isolation_forest":
            forest, assessment = Forest.fit(training)
            (raw,) = assessment.row_scores
            detector = cls(profile, {Forest.name: forest}, None, Calibration.of_forest(raw))
        else:
            fitted = {name: kind.fit(training) for name, kind in EVIDENCE.items()}
            evidence = {name: one for name, (one, _) in fitted.items()}
            held_out = {name: assessment for name, (_, assessment) in fitted.items()}
            conditional = cast(Conditional, evidence[Conditional.name])
            combination = Combination.fit(held_out, len(conditional.numbers), len(conditional.classes))
            raw = raw_scores(held_out, combination.row_odds(held_out))
            detector = cls(profile, evidence, combination, Calibration.of_log_odds(raw, profile.rows))
        return detector, detector.calibration.scores(raw)[1]

    def part(self, kind: type[Kind]) -> Kind:
        return cast(Kind, self.evidence[kind.name])

    def examine(self, values: np.ndarray, ignore: Collection[str] = ()) -> Findings:
        """Score a matrix of fields. The columns to ``ignore`` count for nothing."""
        batch = self._imputed(values, ignore) if ignore else self.profile.prepare(values)
        assessments = {name: evidence.score(batch) for name, evidence in self.evidence.items()}
        if self.combination is None:
            (raw,), row_odds = assessments[Forest.name].row_scores, None
        else:
            for one in assessments.values():
                if batch.ignored and one.cell_odds is not None:
                    one.cell_odds[list(batch.ignored)] = 0
            row_odds = self.combination.row_odds(assessments)
            raw = raw_scores(assessments, row_odds)
        return Findings(batch, assessments, row_odds, *self.calibration.scores(raw))

    def state(self) -> State:
        evidence = [{"name": name, "state": one} for name, one in self.evidence.items()]
        return state_of(self, "profile combination calibration") | {"evidence": evidence}

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        profile = Profile.from_state(state["profile"], schema)
        evidence = {
            one["name"]: EVIDENCE[one["name"]].from_state(one["state"], profile) for one in state["evidence"]
        }
        combination = state["combination"] and Combination.from_state(state["combination"])
        return cls(profile, evidence, combination, Calibration.from_state(state["calibration"]))

    def _imputed(self, values: np.ndarray, ignore: Collection[str]) -> Prepared:
        """With the values that the rest of each row suggests, so that the row as a whole stays ordinary."""
        profile, rows = self.profile, np.arange(values.shape[1])
        ignored = [
            at for at, field in enumerate(profile.schema.fields) if not set(ignore).isdisjoint(field.columns)
        ]
        days = profile.prepare(values).days
        guessed = [field for field in ignored if field != profile.schema.clock]  # No time means no trend.
        for field in guessed:
            values[field] = profile.usual_value(field, days)
        if self.combination:
            conditional = self.part(Conditional)
            assessment = conditional.score(profile.prepare(values))
            values[guessed] = np.reshape(
                [conditional.likeliest(assessment, one, rows) for one in guessed], (-1, len(rows))
            )
        return profile.prepare(values, frozenset(ignored))
