"""Ways in which pipelines break. Each takes a batch and gives the damaged rows and the columns at fault."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

Damaged = tuple[pd.DataFrame, set[str]] | None  # None where the incident does not apply

Incident = Callable[["Batch"], Damaged]


def registering(family: dict[str, Incident]) -> Callable[[Incident], Incident]:
    return lambda damage: family.setdefault(damage.__name__.replace("_", " "), damage)


INCIDENTS: dict[str, Incident] = {}
incident = registering(INCIDENTS)


class Batch:
    """A batch, with what is needed to choose a column in which an incident would be a fault."""

    def __init__(self, rows: pd.DataFrame, earlier: list[pd.DataFrame], seed: int) -> None:
        self.rows, self.earlier, self.random = rows, earlier, np.random.default_rng(seed)
        usable = [name for name in rows if rows[name].nunique() > 1 and rows[name].notna().mean() > 0.5]
        kinds = {name: rows[name].dtype.kind for name in usable}
        self.numbers = [name for name in usable if kinds[name] in "if" and self.past[name].nunique() > 20]
        self.texts = [name for name in usable if pd.api.types.infer_dtype(rows[name]) == "string"]
        self.times = [name for name in usable if kinds[name] == "M"]
        self.columns = self.numbers + self.texts + self.times

    @cached_property
    def past(self) -> pd.DataFrame:
        return pd.concat(self.earlier, ignore_index=True)

    def some(self, share: float) -> np.ndarray:
        return self.random.permutation(len(self.rows)) < max(3, share * len(self.rows))

    def choose(self, names: list[str], suits: Callable[[pd.Series], object] = len) -> str | None:
        """A column whose past suits the incident."""
        return next((str(name) for name in self.random.permutation(names) if suits(self.past[name])), None)

    def alter(self, name: str | None, change: Callable[[pd.Series], object], share: float = 1) -> Damaged:
        if name is None:
            return None
        old = self.rows[name]
        new = old.where(~self.some(share) | old.isna(), change(old))
        if (new.ne(old) & old.notna()).sum() < max(3, share * len(old) / 5):
            return None
        return self.rows.assign(**{name: new}), {name}


def is_category(past: pd.Series) -> bool:
    return 1 < past.nunique() <= 12


def is_positive(past: pd.Series) -> bool:
    return past.min() >= 0 and past.median() > 0


@incident
def join_fans_out(batch: Batch) -> Damaged:
    return pd.concat([batch.rows, batch.rows[batch.some(0.25)]], ignore_index=True), set()


@incident
def retry_overlaps_the_last_load(batch: Batch) -> Damaged:
    kept = batch.rows[~batch.some(0.3)]
    return pd.concat([batch.earlier[-1].tail(len(batch.rows) - len(kept)), kept], ignore_index=True), set()


@incident
def stale_rows_with_fresh_times(batch: Batch) -> Damaged:
    stale = batch.earlier[-1]
    times = [name for name in stale if stale[name].dtype.kind == "M"]
    return stale.assign(**{name: np.resize(batch.rows[name], len(stale)) for name in times}), set()


@incident
def lookup_misses(batch: Batch) -> Damaged:
    names = [name for name in batch.columns if batch.past[name].isna().mean() < 0.02][-3:]
    missed = batch.some(0.15)
    return (
        (batch.rows.assign(**{n: batch.rows[n].mask(missed) for n in names}), set(names)) if names else None
    )


@incident
def upstream_field_renamed(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.columns), lambda old: None)


@incident
def nulls_filled_in(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers + batch.texts, lambda past: past.isna().mean() > 0.1)
    if name is None or batch.rows[name].isna().sum() < 3:
        return None
    return batch.rows.fillna({name: "" if name in batch.texts else 0}), {name}


@incident
def nulls_as_text(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "nan", 0.15)


@incident
def default_value_creeps_in(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, lambda past: past.value_counts(normalize=True).iloc[0] < 0.1)
    return batch.alter(name, lambda old: old.dropna().iloc[0], 0.35)


@incident
def high_sentinel(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, lambda past: past.max() < 5_000), lambda old: 99_999, 0.04)


@incident
def sign_flipped(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: -old, 0.1)


@incident
def thousands_for_units(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: old / 1000)


@incident
def one_source_in_another_currency(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: old * 150, 0.2)


@incident
def amounts_tripled(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: old * 3)


@incident
def values_capped(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers)
    return batch.alter(name, lambda old: old.clip(upper=old.quantile(0.6, interpolation="lower")))


@incident
def rounded_to_tens(batch: Batch) -> Damaged:
    return batch.alter(
        batch.choose(batch.numbers, lambda past: (past % 10 > 0).mean() > 0.6), lambda old: old.round(-1)
    )


@incident
def numbers_swapped(batch: Batch) -> Damaged:
    if len(batch.numbers) < 2:
        return None
    one, other = batch.random.choice(batch.numbers, 2, replace=False).tolist()
    return batch.rows.assign(**{one: batch.rows[other], other: batch.rows[one]}), {one, other}


@incident
def column_sorted_alone(batch: Batch) -> Damaged:
    """Of a column that another decides, as a product decides its department."""

    def is_decided(past: pd.Series) -> bool:
        keys = [
            name
            for name in batch.texts
            if name != past.name and batch.rows[name].nunique() < len(batch.rows) / 2
        ]
        is_varied = past.value_counts(normalize=True).iloc[0] < 0.7
        return is_varied and any(past.groupby(batch.past[key]).nunique().max() == 1 for key in keys)

    return batch.alter(
        batch.choose(batch.texts, is_decided), lambda old: old.sample(frac=1, random_state=0).to_numpy()
    )


@incident
def text_truncated(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts, lambda past: past.str.len().median() >= 6)
    return batch.alter(name, lambda old: old.str[: int(old.str.len().median() * 0.6)])


@incident
def text_lower_cased(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str.lower())


@incident
def quotes_left_on(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: '"' + old + '"', 0.2)


@incident
def carriage_returns(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old + "\r", 0.1)


@incident
def markup_left_in(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "<p>" + old + "</p>", 0.1)


@incident
def wrong_encoding(batch: Batch) -> Damaged:
    return batch.alter(
        batch.choose(batch.texts), lambda old: old.str.replace("[ou]", "\ufffd", regex=True), 0.15
    )


@incident
def error_page_scraped(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "Access denied", 0.2)


@incident
def crawler_slips_here_and_there(batch: Batch) -> Damaged:
    rows, names = batch.rows.copy(), batch.random.permutation(batch.texts)[:3].tolist()
    slips = [lambda old: old + " â€¦", lambda old: "nan", lambda old: None]
    for name, slip in zip(names, slips, strict=False):
        rows[name] = rows[name].mask(batch.random.random(len(rows)) < 0.08, slip(rows[name]))
    return (
        (rows, set(names))
        if (rows[names].ne(batch.rows[names]) & batch.rows[names].notna()).sum().sum() >= 3
        else None
    )


@incident
def category_renamed(batch: Batch) -> Damaged:
    return batch.alter(
        batch.choose(batch.texts, is_category), lambda old: old.replace(old.mode()[0], old.mode()[0][::-1])
    )


@incident
def categories_exchanged(batch: Batch) -> Damaged:
    name = batch.choose(
        batch.texts, lambda past: is_category(past) and past.value_counts(normalize=True).iloc[0] > 0.75
    )
    if name is None:
        return None
    first, second = batch.past[name].value_counts().index[:2]
    return batch.alter(name, lambda old: old.replace({first: second, second: first}))


@incident
def filter_left_on(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers)
    return (batch.rows[batch.rows[name] > batch.rows[name].median()], set()) if name else None


@incident
def fields_shifted_in_some_rows(batch: Batch) -> Damaged:
    if len(batch.texts) < 2:
        return None
    names, shifted = batch.texts[-3:], batch.some(0.1)
    moved = {
        name: batch.rows[name].mask(shifted, batch.rows[names[place - 1]]) for place, name in enumerate(names)
    }
    return batch.rows.assign(**moved), set(names)


@incident
def dates_a_year_ahead(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old + pd.Timedelta(days=365), 0.05)


@incident
def day_and_month_swapped(batch: Batch) -> Damaged:
    def swapped(old: pd.Series) -> pd.Series:
        return pd.to_datetime(old.dt.strftime("%Y-%d-%m %X"), format="%Y-%m-%d %X", errors="coerce").fillna(
            old
        )

    return batch.alter(batch.choose(batch.times), swapped)


@incident
def time_of_day_lost(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old.dt.normalize())


@incident
def twelve_hour_clock(batch: Batch) -> Damaged:
    name = batch.choose(batch.times)
    return batch.alter(name, lambda old: old.mask(old.dt.hour >= 12, old - pd.Timedelta(hours=12)))
