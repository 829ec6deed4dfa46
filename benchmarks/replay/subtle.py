"""Incidents that leave most values plausible: they touch one source, one stretch of rows, or a relation."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.replay.incidents import Batch, Damaged, Incident, is_category, is_positive, registering

SUBTLE: dict[str, Incident] = {}
incident = registering(SUBTLE)


def _one_source(batch: Batch) -> pd.Series | None:
    """The rows of a value that has filled a part of every batch."""
    for name in batch.random.permutation(batch.texts):
        for value in batch.past[name].value_counts().index[1:3]:
            if all(0.07 < (rows[name] == value).mean() < 0.45 for rows in [*batch.earlier, batch.rows]):
                return batch.rows[name] == value
    return None


def _in_one_source(batch: Batch, name: str | None, change: Callable[[pd.Series], object]) -> Damaged:
    source = _one_source(batch)
    if source is None or name is None:
        return None
    return batch.rows.assign(**{name: batch.rows[name].mask(source, change(batch.rows[name]))}), {name}


def _is_steady(batch: Batch) -> Callable[[pd.Series], bool]:
    def holds(past: pd.Series) -> bool:
        middles = [rows[past.name].median() for rows in batch.earlier]
        return is_positive(past) and max(middles) < 1.25 * min(middles)

    return holds


@incident
def one_source_missing(batch: Batch) -> Damaged:
    return None if (source := _one_source(batch)) is None else (batch.rows[~source], set())


@incident
def one_source_sent_twice(batch: Batch) -> Damaged:
    source = _one_source(batch)
    return None if source is None else (pd.concat([batch.rows, batch.rows[source]], ignore_index=True), set())


@incident
def one_source_sends_nulls(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, lambda past: past.isna().mean() < 0.05)
    return _in_one_source(batch, name, lambda old: np.nan)


@incident
def one_source_ten_times(batch: Batch) -> Damaged:
    return _in_one_source(batch, batch.choose(batch.numbers, is_positive), lambda old: old * 10)


@incident
def load_stops_early(batch: Batch) -> Damaged:
    name = batch.choose(batch.times)
    return (batch.rows[batch.rows[name] < batch.rows[name].quantile(0.55)], set()) if name else None


@incident
def rows_with_nulls_dropped(batch: Batch) -> Damaged:
    name = batch.choose(list(batch.rows), lambda past: 0.2 < past.isna().mean() < 0.6)
    return (batch.rows.dropna(subset=name), {name}) if name else None


@incident
def more_nulls_than_ever(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.columns, lambda past: past.isna().any()), lambda old: None, 0.4)


@incident
def tax_added(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, _is_steady(batch)), lambda old: (old * 1.4).round(2))


@incident
def offset_added(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers), lambda old: old + round(3 * batch.past[old.name].std()))


@incident
def signs_lost(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, lambda past: (past < 0).mean() > 0.1), abs)


@incident
def a_few_divided_by_a_hundred(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: old / 100, 0.06)


@incident
def noise_added(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers)
    return batch.alter(name, lambda old: (old + batch.random.normal(0, 2 * old.std(), len(old))).round())


@incident
def stuck_from_halfway(batch: Batch) -> Damaged:
    name = batch.choose(batch.columns, lambda past: past.value_counts(normalize=True).iloc[0] < 0.15)
    return batch.alter(name, lambda old: old.where(old.index <= len(old) // 2).ffill())


@incident
def flag_inverted(batch: Batch) -> Damaged:
    name = batch.choose(
        list(batch.rows), lambda past: past.nunique() == 2 and past.value_counts(normalize=True).iloc[0] > 0.7
    )
    values = batch.past[name].dropna().unique() if name else []
    return batch.alter(name, lambda old: old.map(dict(zip(values, values[::-1], strict=True))))


@incident
def categories_merged(batch: Batch) -> Damaged:
    name = batch.choose(
        batch.texts, lambda past: is_category(past) and past.value_counts(normalize=True).iloc[1] > 0.12
    )
    return batch.alter(name, lambda old: old.replace(*batch.past[name].value_counts().index[[1, 0]]))


@incident
def typos(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts, is_category)
    return batch.alter(name, lambda old: old.str[:1] + old.str[2:3] + old.str[1:2] + old.str[3:], 0.06)


@incident
def separators_changed(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str.replace("[ _-]", ".", regex=True), 0.3)


@incident
def first_character_lost(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str[1:], 0.25)


@incident
def values_hashed(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts)
    return batch.alter(name, lambda old: pd.util.hash_pandas_object(old, index=False).map("{:x}".format))


@incident
def blanks_for_a_few(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "", 0.05)


@incident
def made_up_rows_leak_in(batch: Batch) -> Damaged:
    made_up = dict.fromkeys(batch.texts, "test") | dict.fromkeys(batch.numbers, 1)
    added = batch.rows[batch.some(0.04)].assign(**made_up)
    return pd.concat([batch.rows, added], ignore_index=True), set()


@incident
def times_are_the_loads(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old.max())


@incident
def times_a_period_late(batch: Batch) -> Damaged:
    name = batch.choose(batch.times)
    return batch.alter(name, lambda old: old + (old.median() - batch.earlier[-2][name].median()).round("D"))


@incident
def minutes_lost(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old.dt.floor("h"))
