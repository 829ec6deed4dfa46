"""What a team would use instead. Each learns from the good batches and names the columns that it blames."""

from collections import deque

import numpy as np
import pandas as pd

WHOLE = ""  # blames no column

Profile = dict[tuple[str, str], float]


def profile(rows: pd.DataFrame) -> Profile:
    found = {(WHOLE, "rows"): len(rows)}
    for name, column in rows.items():
        values = column.dropna()
        found[name, "missing"] = 1 - len(values) / len(rows)
        if pd.api.types.infer_dtype(values) == "string":
            values, prefix = values.str.len(), "length "
        elif values.dtype.kind in "if":
            found[name, "zeros"], prefix = (values == 0).mean(), ""
        else:
            continue
        found |= {(name, prefix + each): getattr(values, each)() for each in ("min", "max", "mean", "std")}
    return found


class ZScores:
    """Each column statistic within three deviations of its last 14 values, and the same columns."""

    def __init__(self) -> None:
        self._past: deque[Profile] = deque(maxlen=14)

    def learn(self, rows: pd.DataFrame) -> None:
        self._past.append(profile(rows))

    def blame(self, rows: pd.DataFrame) -> list[str]:
        past, today = pd.DataFrame(map(pd.Series, self._past)), pd.Series(profile(rows))
        gone = past.dropna(axis=1).columns.difference(today.index)
        deviation = past.std()
        distance = ((today - past.mean()) / deviation[deviation > 1e-9]).abs()
        return [name for name, _ in [*gone, *distance[distance > 3].sort_values(ascending=False).index]]


class NearestProfiles:
    """The mean distance to the five nearest earlier profiles (Redyuk and others, 2021)."""

    def __init__(self) -> None:
        self._past: list[pd.Series] = []

    def learn(self, rows: pd.DataFrame) -> None:
        self._past.append(self._profile(rows))

    def blame(self, rows: pd.DataFrame) -> list[str]:
        past = pd.DataFrame(self._past)
        low, width = past.min(), (past.max() - past.min()).replace(0, 1)
        known = ((past - low) / width).fillna(0).to_numpy()
        today = ((self._profile(rows).reindex(past.columns) - low) / width).fillna(0).to_numpy()
        among = np.sort(np.linalg.norm(known[:, None] - known, axis=2))[:, 1:6].mean(axis=1)
        if np.sort(np.linalg.norm(known - today, axis=1))[:5].mean() <= np.quantile(among, 0.99):
            return []
        return [past.columns[np.abs(today - np.median(known, axis=0)).argmax()][0]]

    @staticmethod
    def _profile(rows: pd.DataFrame) -> pd.Series:
        counts = {name: column.value_counts(dropna=False) for name, column in rows.items()}
        return pd.Series(
            profile(rows)
            | {(name, "distinct"): len(each) for name, each in counts.items()}
            | {(name, "commonest"): each.max() / len(rows) for name, each in counts.items()}
        )


class LearnedRules:
    """What held in all good batches must hold again, with room to spare.

    The rules are on types, size, copies, missing values, ranges, lengths and the members of a category.
    """

    def __init__(self) -> None:
        self._past: list[pd.DataFrame] = []
        self._has_copies = False

    def learn(self, rows: pd.DataFrame) -> None:
        self._past.append(rows)
        self._all = pd.concat(self._past, ignore_index=True)
        self._missing = pd.DataFrame([each.isna().mean() for each in self._past]).max()
        self._has_copies |= rows.duplicated().any()

    def blame(self, rows: pd.DataFrame) -> list[str]:
        broken = pd.Series({name: self._broken_share(name, rows.get(name)) for name in self._all})
        sizes = [len(each) for each in self._past]
        is_odd = not min(sizes) / 1.5 <= len(rows) <= max(sizes) * 1.5
        is_odd |= not self._has_copies and rows.duplicated().mean() > 0.02
        return [*broken[broken > 0.02].sort_values(ascending=False).index, *([WHOLE] if is_odd else [])]

    def _broken_share(self, name: str, column: pd.Series | None) -> float:
        if column is None:
            return 1
        past, values = self._all[name].dropna(), column.dropna()
        missing = column.isna().mean() - 1.5 * self._missing[name]
        is_text = [pd.api.types.infer_dtype(each) == "string" for each in (past, values)]
        if values.empty or past.empty or past.dtype.kind == "M":
            return missing
        if is_text[0] != is_text[1]:
            return 1
        if is_text[0] and past.nunique() <= min(50, len(past) / 20):
            return max(missing, 1 - values.isin(past.unique()).mean())
        past, values = (each.str.len() if is_text[0] else each.astype(float) for each in (past, values))
        room = (past.max() - past.min()) / 4
        lowest = max(past.min() - room, 0) if past.min() >= 0 else past.min() - room
        is_counting = past.is_monotonic_increasing
        return max(missing, 0 if is_counting else 1 - values.between(lowest, past.max() + room).mean())


BASELINES = {"learned rules": LearnedRules, "nearest profiles": NearestProfiles, "z-scores": ZScores}
