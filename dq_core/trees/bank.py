"""Many ensembles over the same inputs, predicted and explained together."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from dq_core.trees.ensemble import Ensemble
from dq_core.trees.packing import DTYPES, PackedTrees, pack

if TYPE_CHECKING:  # Importing a kernel loads Numba and compiles, so each waits for its first use.
    from dq_core.trees.explanation import Explainer
    from dq_core.trees.prediction import Predictor
    from dq_core.trees.ranking import Ranking


class TreeBank:
    """Inputs are a float32 matrix without NaN, with a row per input and a column per data row.

    Calls use one thread and release the GIL. A data row's result never depends on the other rows.
    """

    def __init__(self, ensembles: Sequence[Ensemble] | PackedTrees) -> None:
        self._trees = ensembles if isinstance(ensembles, PackedTrees) else pack(ensembles)
        self.input_count = int(self._trees.feature_input.max(initial=-1)) + 1

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Each ensemble's sum of leaf values, shaped (ensembles, rows)."""
        return self._predictor(self._checked(inputs))

    def shap(self, inputs: np.ndarray) -> np.ndarray:
        """Exact path-dependent TreeSHAP of the sum of all ensembles, shaped (rows, features)."""
        return self._explainer(self._checked(inputs))

    @property
    def expected_value(self) -> float:
        """What a row's SHAP values are measured from: the mean prediction, weighted by cover."""
        return self._explainer.expected_value

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._trees, name) for name in DTYPES}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError unless the arrays describe whole trees."""
        if missing := [name for name in DTYPES if name not in arrays]:
            raise ValueError(f"These trees lack the arrays {', '.join(missing)}.")
        return cls(PackedTrees(**{name: np.ascontiguousarray(arrays[name]) for name in DTYPES}))

    def _checked(self, inputs: np.ndarray) -> np.ndarray:
        if inputs.ndim != 2 or len(inputs) < self.input_count:
            raise ValueError(
                f"These trees need inputs shaped ({self.input_count}, rows), not {inputs.shape}."
            )
        return np.ascontiguousarray(inputs, np.float32)

    @cached_property
    def _ranks(self) -> tuple["Ranking", np.ndarray]:
        from dq_core.trees.ranking import rank_thresholds

        return rank_thresholds(self._trees)

    @cached_property
    def _predictor(self) -> "Predictor":
        from dq_core.trees.prediction import Predictor

        return Predictor(self._trees, *self._ranks)

    @cached_property
    def _explainer(self) -> "Explainer":
        from dq_core.trees.explanation import Explainer

        return Explainer(self._trees, *self._ranks)
