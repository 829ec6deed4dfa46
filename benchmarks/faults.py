"""Faults to plant in a real table, each changing one row in the way a pipeline might."""

import numpy as np
import pandas as pd

NUMBER_FAULTS = {
    "unit": lambda value, other, rng: value * rng.choice([1000, 100, 60, 0.01, 0.001]),
    "decimal slip": lambda value, other, rng: value * rng.choice([10, 0.1]),
    "sign": lambda value, other, rng: -value,
    "placeholder": lambda value, other, rng: rng.choice([0, -1, -999, 9999, 999_999]),
    "another row's number": lambda value, other, rng: other,
    "null number": lambda value, other, rng: np.nan,
}
TEXT_FAULTS = {
    "respelled": lambda value, other, rng: rng.choice([value.swapcase(), value + " ", value[:-1]]),
    "placeholder text": lambda value, other, rng: rng.choice(["N/A", "?", "null", "TBD"]),
    "another row's text": lambda value, other, rng: other,
    "null text": lambda value, other, rng: None,
}


def damage(table: pd.DataFrame, share: float, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """A copy with a share of its rows damaged, and each row's damaged column ("" for none)."""
    rng = np.random.default_rng(seed)
    numbers = list(table.select_dtypes("number"))
    texts = list(table.select_dtypes(["object", "string"]))
    table = table.astype(dict.fromkeys(numbers, float)).reset_index(drop=True)
    damaged, blame = table.copy(), pd.Series("", index=table.index)
    full = set(table.columns[table.notna().all()])
    faults = [(name, fault, numbers) for name, fault in NUMBER_FAULTS.items() if numbers]
    faults += [(name, fault, texts) for name, fault in TEXT_FAULTS.items() if texts]
    left = max(1, round(share * len(table)))
    for row in rng.permutation(len(table)):
        name, fault, columns = faults[rng.integers(len(faults))]
        column = columns[rng.integers(len(columns))]
        value, other = table.at[row, column], table.at[rng.integers(len(table)), column]
        if pd.isna(value) or pd.isna(other) or (name.startswith("null") and column not in full):
            continue
        if (wrong := fault(value, other, rng)) != value:
            damaged.at[row, column], blame[row] = wrong, column
            if not (left := left - 1):
                break
    return damaged, blame
