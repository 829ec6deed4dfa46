"""How rare a value is among those seen, including values beyond any that was seen."""

from dataclasses import dataclass

import numpy as np

FAR = 1e4


@dataclass(frozen=True)
class Tail:
    """Surprise, -log of the share of a sample that is at least as large, as a rising line."""

    values: np.ndarray
    surprises: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, self.surprises)

    def value_at(self, share: float) -> float:
        """The value that this share of the sample reaches."""
        return float(np.interp(-np.log(share), self.surprises, self.values))


def fit_tail(sample: np.ndarray, *, knots: int, slopes: tuple[float, float], fewest: int = 5) -> Tail:
    """Follow the sample up to its ``fewest`` largest values, then go on at a slope within ``slopes``."""
    ordered = np.sort(sample.astype(float))
    size = len(ordered)
    ranks = np.geomspace(size, min(fewest, size), knots).round().astype(int)
    values = np.unique(ordered[size - ranks])
    surprises = np.log(size / (size - np.searchsorted(ordered, values)))
    top = ordered[-3 * fewest :]
    slope = np.clip(1 / max(np.mean(top - top[0]), 1e-12), *slopes)
    return Tail(np.append(values, values[-1] + FAR), np.append(surprises, surprises[-1] + slope * FAR))
