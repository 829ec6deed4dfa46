"""Everything that training learns, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from dq_core.columns.roles import Role
from dq_core.rows.drift import Baseline, Baselines
from dq_core.rows.fields.schema import Schema
from dq_core.rows.scoring.batch import Detectors
from dq_core.rows.scoring.detector import Detector
from dq_core.rows.segments import Segments
from dq_core.rows.settings import TrainingSettings
from dq_core.rows.state import State, state_of
from dq_core.rows.variation import Allowance

_SETTINGS = (
    "columns exclude_columns segment_by detector seed ensemble_size trees sample_fraction max_rows redact"
)


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    settings: TrainingSettings
    detectors: Detectors
    baselines: Baselines
    allowances: tuple[Allowance, ...]
    roles: Mapping[str, Role]
    left_out: Mapping[str, str]
    key_columns: tuple[str, ...]
    training_rows: int
    validation: Mapping[str, float]

    def state(self) -> State:
        """Mappings are stored as pairs, so that a column's name is never a key."""
        return state_of(self, "allowances key_columns training_rows") | {
            "settings": state_of(self.settings, _SETTINGS),
            "schema": self.detectors.schema,
            "segments": self.detectors.segments,
            "detectors": self.detectors.members,
            "baselines": self.baselines.columns,
            "roles": [(name, role.value) for name, role in self.roles.items()],
            "left_out": list(self.left_out.items()),
            "validation": list(self.validation.items()),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        schema = Schema.from_state(state["schema"])
        members = tuple(Detector.from_state(one, schema) for one in state["detectors"])
        return cls(
            settings=TrainingSettings(**state["settings"]),
            detectors=Detectors(members, Segments(**state["segments"])),
            baselines=Baselines(members[0].profile, tuple(Baseline(**one) for one in state["baselines"])),
            allowances=tuple(Allowance(**one) for one in state["allowances"]),
            roles={name: Role(role) for name, role in state["roles"]},
            left_out=dict(state["left_out"]),
            key_columns=state["key_columns"],
            training_rows=state["training_rows"],
            validation=dict(state["validation"]),
        )
