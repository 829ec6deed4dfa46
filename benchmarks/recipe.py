"""The baseline for rows: the same features in pandas, and 600 trees in scikit-learn."""

from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

from benchmarks.tables import flights


def shuffled_flights() -> pd.DataFrame:
    """Without the columns that are constant or that identify a row."""
    table = flights().drop(columns=["year", "tailnum", "flight"])
    return table.sample(frac=1, random_state=0, ignore_index=True)


class Recipe:
    def __init__(self, train: pd.DataFrame) -> None:
        self.numbers = list(train.select_dtypes("number"))
        self.times = list(train.select_dtypes(["datetime", "datetimetz"]))
        self.nullable = list(train.columns[train.isna().any()])
        texts = train.drop(columns=self.numbers + self.times)
        self.shares = {name: column.value_counts(normalize=True) for name, column in texts.items()}
        self.forest = IsolationForest(n_estimators=600, random_state=0).fit(self.encode(train))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        features = [frame[self.numbers].fillna(0), frame[self.nullable].isna()]
        for name, shares in self.shares.items():
            codes = shares.index.get_indexer(frame[name])
            few = len(shares) <= 20
            features.append(codes[:, None] == np.arange(len(shares)) if few else np.append(shares, 0)[codes])
        for clock in (frame[name].dt for name in self.times):
            turns = 2 * np.pi * np.column_stack([clock.hour / 24, clock.dayofweek / 7, clock.month / 12])
            features += [np.sin(turns), np.cos(turns), clock.dayofweek >= 5]
        return np.column_stack([np.asarray(feature, np.float32) for feature in features])

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return -self.forest.score_samples(self.encode(frame))

    def shap(self, frame: pd.DataFrame) -> np.ndarray:
        return self.explainer.shap_values(self.encode(frame), check_additivity=False)

    @cached_property
    def explainer(self):
        import shap

        return shap.TreeExplainer(self.forest)
