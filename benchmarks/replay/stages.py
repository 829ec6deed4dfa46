"""Incidents by the stage of a pipeline that causes them: extract, parse, join, transform and load."""

import numpy as np
import pandas as pd

from benchmarks.replay.incidents import Batch, Damaged, Incident, is_category, is_positive, registering

STAGES: dict[str, Incident] = {}
incident = registering(STAGES)


def _with(batch: Batch, added: pd.DataFrame) -> Damaged:
    return pd.concat([batch.rows, added], ignore_index=True), set()


def _two(batch: Batch, names: list[str]) -> list[str]:
    return batch.random.choice(names, 2, replace=False).tolist() if len(names) > 1 else []


@incident
def a_page_twice_and_the_next_never(batch: Batch) -> Damaged:
    order, page = np.arange(len(batch.rows)), max(3, len(batch.rows) // 8)
    order[page : 2 * page] -= page
    return batch.rows.iloc[order].reset_index(drop=True), set()


@incident
def an_old_file_is_loaded(batch: Batch) -> Damaged:
    return batch.earlier[-10], set()


@incident
def last_load_is_not_cleared(batch: Batch) -> Damaged:
    return _with(batch, batch.earlier[-1])


@incident
def synthetic_rows_for_real_ones(batch: Batch) -> Damaged:
    drawn = {name: batch.random.permutation(batch.rows[name]) for name in batch.rows}
    return (pd.DataFrame(drawn), set()) if len(batch.numbers) > 2 else None


@incident
def headers_among_the_rows(batch: Batch) -> Damaged:
    headers = pd.DataFrame({name: [name] * 3 for name in batch.texts})
    return _with(batch, headers) if batch.texts else None


@incident
def subtotals_among_the_rows(batch: Batch) -> Damaged:
    totals = batch.rows[batch.numbers].groupby(batch.rows.index * 3 // len(batch.rows)).sum()
    return _with(batch, totals) if batch.numbers else None


@incident
def decimal_point_dropped(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, lambda past: (past.dropna() % 1 > 0).mean() > 0.5)
    return batch.alter(name, lambda old: (old * 100).round(), 0.2)


def _has_some_thousands(past: pd.Series) -> bool:
    return 0.1 < (past >= 1000).mean() < 0.9


@incident
def thousands_fail_to_parse(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, _has_some_thousands), lambda old: old.where(old < 1000))


@incident
def thousands_read_as_decimals(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, _has_some_thousands)
    return batch.alter(name, lambda old: old.where(old < 1000, old / 1000))


@incident
def integers_overflow(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, lambda past: 0.05 < (past > 127).mean() < 0.6)
    return batch.alter(name, lambda old: (old + 128) % 256 - 128)


@incident
def bytes_printed(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "b'" + old + "'", 0.1)


@incident
def column_too_narrow(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts, lambda past: past.str.len().nunique() > 5)
    return batch.alter(name, lambda old: old.str[: int(old.str.len().quantile(0.7))])


@incident
def delimiter_missed(batch: Batch) -> Damaged:
    if not (names := _two(batch, batch.texts)):
        return None
    return batch.alter(names[0], lambda old: old + " " + batch.rows[names[1]].fillna(""), 0.15)


@incident
def spaces_do_not_break(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str.replace(" ", "\xa0"), 0.2)


@incident
def only_the_first_word(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str.split().str[0])


@incident
def join_matches_two_versions(batch: Batch) -> Damaged:
    if (name := batch.choose(batch.numbers)) is None:
        return None
    twice = batch.rows[batch.some(0.3)]
    return _with(batch, twice.assign(**{name: batch.random.permutation(twice[name])}))


@incident
def join_doubles_a_sum(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: old * 2)


@incident
def join_drops_rare_values(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts, lambda past: 3 < past.nunique() < len(past) / 10)
    if name is None:
        return None
    shares = batch.past[name].value_counts(normalize=True)
    kept = batch.rows[name].isin(shares.index[shares.cumsum() - shares < 0.7])
    return (batch.rows[kept], {name}) if 0.4 < kept.mean() < 0.85 else None


@incident
def lookup_falls_back(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: "Unassigned", 0.12)


@incident
def codes_for_labels(batch: Batch) -> Damaged:
    name = batch.choose(batch.texts, is_category)
    return batch.alter(name, lambda old: old.astype("category").cat.codes.astype(str), 0.3)


@incident
def wrong_column_selected(batch: Batch) -> Damaged:
    names = _two(batch, batch.numbers)
    return batch.alter(names[0], lambda old: batch.rows[names[1]]) if names else None


@incident
def off_by_one_row(batch: Batch) -> Damaged:
    def follows_another(past: pd.Series) -> bool:
        others = batch.past[batch.numbers].drop(columns=past.name)
        return others.corrwith(past).abs().max() > 0.7 and past.autocorr() < 0.3

    return batch.alter(batch.choose(batch.numbers, follows_another), lambda old: np.roll(old, 1))


@incident
def deduplicated_on_the_wrong_key(batch: Batch) -> Damaged:
    name = batch.choose(batch.columns, lambda past: 0.2 < batch.rows[past.name].duplicated().mean() < 0.6)
    return (batch.rows.drop_duplicates(name), set()) if name else None


@incident
def running_total(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, is_positive)
    return batch.alter(name, lambda old: old.groupby(old.index // 5).cumsum())


@incident
def logarithm_stored(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers, is_positive), lambda old: np.log1p(old.abs()))


@incident
def mean_imputed(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers), lambda old: old.mean(), 0.15)


@incident
def averaged_over_neighbours(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers)
    return batch.alter(name, lambda old: old.groupby(old.index // 6).transform("median"))


@incident
def converted_without_rounding(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers), lambda old: old * 1.0837)


@incident
def divided_by_zero(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.numbers), lambda old: np.inf, 0.03)


@incident
def large_values_zeroed(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers, is_positive)
    return batch.alter(name, lambda old: old.mask(old > old.quantile(0.8), 0))


@incident
def drawn_at_random(batch: Batch) -> Damaged:
    name = batch.choose(batch.numbers)
    return batch.alter(name, lambda old: batch.random.uniform(old.min(), old.max(), len(old)).round())


@incident
def rare_branch_taken(batch: Batch) -> Damaged:
    name = batch.choose(
        batch.texts, lambda past: is_category(past) and past.value_counts(normalize=True).min() < 0.1
    )
    return batch.alter(name, lambda old: batch.past[name].value_counts().index[-1], 0.4)


@incident
def flag_keeps_its_default(batch: Batch) -> Damaged:
    name = batch.choose(
        list(batch.rows), lambda past: past.nunique() == 2 and past.value_counts(normalize=True).min() > 0.15
    )
    return batch.alter(name, lambda old: batch.past[name].mode()[0])


@incident
def masked_by_a_policy(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str[:1] + "***", 0.25)


@incident
def title_cased(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.texts), lambda old: old.str.title(), 0.4)


@incident
def local_time_for_utc(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old - pd.Timedelta(hours=8))


@incident
def century_lost(batch: Batch) -> Damaged:
    return batch.alter(batch.choose(batch.times), lambda old: old - pd.DateOffset(years=100), 0.04)
