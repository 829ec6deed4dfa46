"""Deciding from a sample what each column is, and which to leave out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dq_core.errors import DataError
from dq_core.rows import calendar, cells, identifiers, turnover
from dq_core.rows.schema import Field, Kind, Schema

# Days that training must span before a cycle means anything. Until then, a new month is just new.
CYCLE_SPANS = {"hour": 3, "weekday": 14, "month": 350}
IDENTIFIER, COUNTER = "identifier", "identifier (a counter)"
CHANGING = "its values keep changing"
MOST_ARRIVALS = 0.15  # of rows; a category that brings more new values is not worth learning


@dataclass(frozen=True)
class Discovery:
    schema: Schema
    left_out: Mapping[str, str]
    key_columns: tuple[str, ...]


@dataclass(frozen=True)
class _Candidate:
    """A column as its field, and the reason to leave it out if there is one."""

    field: Field
    values: np.ndarray
    objection: str | None = None
    bounds: tuple[float, float] | None = None  # of whole numbers that are left out


def discover(
    sample: pa.RecordBatch, *, insisted: Sequence[str], batches: np.ndarray | None, cross_check: bool
) -> Discovery:
    """Find the schema.

    Columns in ``insisted`` are never left out. ``batches`` numbers each row's batch. With
    ``cross_check``, a column that is left out is still checked for nulls and against its timestamp.
    """
    found = {name: _candidate(name, sample[name], name in insisted) for name in sample.schema.names}
    times = [one for one in found.values() if one.field.kind == Kind.TIME and not one.objection]
    # The clock is the fullest and latest time: when the row happened, not when its customer was born.
    times.sort(
        key=lambda one: (_stands_still(one), round(np.isnan(one.values).mean(), 1), -np.nanmedian(one.values))
    )
    for name, one in found.items():
        if one.field.kind != Kind.TIME and one.objection is None and (cross_check or name not in insisted):
            found[name] = _against_time(one, times, batches)
    if (periods := turnover.periods_of(times[0].values if times else None, batches)) is not None:
        found |= {
            name: _against_turnover(one, periods, has_clock=bool(times))
            for name, one in found.items()
            if one.objection is None
        }
    if all(one.objection for one in found.values()):
        found = {name: _despite_counting(one) for name, one in found.items()}

    if cross_check:
        found |= _find_labels(found)

    fields = [field for time in times for field in _time_fields(time, times[0])]
    left_out = {}
    for name, one in found.items():
        if one.objection and (name not in insisted or one.field.kind == Kind.PRESENCE):
            left_out[name] = one.objection
            fields += _cross_checks(one) if cross_check else []
        elif one.field.kind != Kind.TIME:
            fields.append(one.field)
            if cross_check and one.field.kind == Kind.CATEGORY:
                fields.append(Field(name, Kind.SPELLING))
    if all(field.optional for field in fields):
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:10])
        raise DataError(f"No column is left to learn from ({reasons}). Name some with columns=[...].")
    return Discovery(Schema(tuple(fields)), left_out, _key_columns(sample, left_out))


def _cross_checks(one: _Candidate) -> list[Field]:
    """What can still be asked of a column that is left out."""
    if one.field.restatement:
        return [replace(one.field, optional=True)]
    if one.objection == CHANGING:
        return [replace(one.field, optional=True), Field(one.field.column, Kind.SPELLING, optional=True)]
    if np.isnan(one.values).mean() >= 0.001:
        return []
    return [
        Field(one.field.column, Kind.FORM if one.bounds else Kind.PRESENCE, bounds=one.bounds, optional=True)
    ]


def _candidate(name: str, array: pa.Array, insisted: bool) -> _Candidate:
    array = cells.decoded(array)
    kind, presence = array.type, cells.read_presence(array)
    if np.isnan(presence).all():
        return _Candidate(Field(name, Kind.PRESENCE), presence, "always null")
    if cells.is_text(kind):
        return _text_candidate(name, cells.read_text(name, array), insisted)
    if cells.is_time(kind):
        zone = getattr(kind, "tz", None)
        return _Candidate(Field(name, Kind.TIME, zone=zone), cells.read_times(name, array, zone))
    if pa.types.is_boolean(kind):
        return _Candidate(Field(name, Kind.BOOLEAN), cells.read_numbers(name, array))
    if cells.is_number(kind) or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind)):
        return _number_candidate(name, array, insisted)
    if insisted:
        raise DataError(f"Column {name!r} has the type {kind}, which cannot be modelled. Flatten or drop it.")
    return _Candidate(Field(name, Kind.PRESENCE), presence, f"has the type {kind}")


def _number_candidate(name: str, array: pa.Array, insisted: bool) -> _Candidate:
    values = cells.read_numbers(name, array)
    number, finite = Field(name, Kind.NUMBER), values[np.isfinite(values)]
    if not len(finite):
        return _Candidate(Field(name, Kind.PRESENCE), values, "has no finite value")
    if insisted:
        return _Candidate(number, values)
    if _is_epoch_or_date(name, finite):
        return _Candidate(number, values, "a time written as a number")
    if np.any(finite != np.round(finite)):
        return _Candidate(number, values)
    bounds = (0, np.inf) if finite.min() >= 0 else None
    if identifiers.is_named_as_code(name) and len(np.unique(finite)) > 20:
        return replace(_category(name, cells.read_text(name, array), insisted), bounds=bounds)
    return (
        _Candidate(number, values, COUNTER, bounds)
        if identifiers.is_counter(finite)
        else _Candidate(number, values)
    )


def _is_epoch_or_date(name: str, finite: np.ndarray) -> bool:
    low, high = np.quantile(finite, [0.01, 0.99])
    if low >= 1990_01_01 and high <= 2100_12_31:
        return bool(np.mean((finite % 100 <= 31) & (finite // 100 % 100 <= 12)) > 0.98)
    named = {"ts", "time", "timestamp", "epoch", "at", "date", "created", "updated"}
    is_epoch = any(low >= 9e8 * unit and high <= 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return is_epoch and not named.isdisjoint(identifiers.name_words(name))


def _text_candidate(name: str, text: pa.Array, insisted: bool) -> _Candidate:
    """Dates and numbers often arrive as text."""
    head, parsed = text.drop_null()[:1_000], None
    if _mostly(head, r"^\s*\d{4}-\d\d-\d\d"):
        parsed = cells.parse_times(text)
    elif _mostly(head, r"^\s*-?\d+\.\d+\s*$", 0.2) and pc.count_distinct(head).as_py() > 20:
        parsed = pa.array(cells.read_numbers(name, text, lenient=True), from_pandas=True)
    if parsed is None or len(parsed.drop_null()) < 0.7 * len(text.drop_null()):
        return _category(name, text, insisted)
    found = _candidate(name, parsed, insisted)
    return replace(found, field=replace(found.field, from_text=True))


def _mostly(text: pa.Array, pattern: str, share: float = 0.5) -> bool:
    return bool(pc.mean(pc.match_substring_regex(text, pattern)).as_py() > share)


def _category(name: str, text: pa.Array, insisted: bool) -> _Candidate:
    tally = pa.Table.from_struct_array(text.drop_null().value_counts())
    tally = tally.sort_by([("counts", "descending"), ("values", "ascending")]).combine_chunks()
    labels, counts = tally["values"].chunk(0), tally["counts"].to_numpy()
    objection = identifiers.why_not_a_category(name, labels, counts)
    if objection and not insisted:
        return _Candidate(Field(name, Kind.PRESENCE), cells.read_presence(text), objection)
    if objection:
        labels = labels.filter(pa.array(counts > 1))
    field = Field(name, Kind.CATEGORY, labels=tuple(labels[: identifiers.MAX_CATEGORIES].to_pylist()))
    if not insisted and all(calendar.PERIOD_LABEL.fullmatch(label) for label in field.labels):
        objection = "restates the calendar"
    values = cells.read_codes(name, text, field.label_array)
    return _Candidate(field, values, None if insisted else objection)


def _against_time(one: _Candidate, times: list[_Candidate], batches: np.ndarray | None) -> _Candidate:
    """Object to a column that only says when its row happened, or in which batch."""
    name, known = one.field.column, one.values[~np.isnan(one.values)]
    if one.field.kind == Kind.NUMBER and np.mean(known == np.round(known)) > calendar.AGREEMENT:
        for time in times[:8]:
            found = calendar.find_restatement(one.values, time.values, zoned=time.field.zone is not None)
            if found:
                field = Field(name, Kind.RESTATEMENT, timestamp=time.field.column, restatement=found)
                # A constant that happens to equal the month may as well be a quantity.
                is_named = not set(found.parts).isdisjoint(identifiers.name_words(name))
                if found.constant is None or is_named:
                    return _Candidate(field, one.values, f"restates {time.field.column}")
                if np.ptp(known) == 0:
                    return _Candidate(field, one.values)
        if bounds := calendar.unfinished_calendar(identifiers.name_words(name), known):
            return replace(one, objection="restates the calendar", bounds=bounds)
    if batches is not None and _restates_batch(one, batches):
        return replace(one, objection="restates the partition")
    return one


def _restates_batch(one: _Candidate, batches: np.ndarray) -> bool:
    if (per_batch := turnover.value_of_each(one.values, batches)) is None:
        return False
    # A label that keeps coming back, such as a region, is a category like any other.
    distinct = len(np.unique(per_batch))
    comes_back = one.field.kind == Kind.CATEGORY and np.count_nonzero(np.diff(per_batch)) >= 2 * distinct
    # From one batch alone, a constant may well be that batch's own date or number.
    return (distinct > 1 or len(per_batch) == 1) and not comes_back


def _against_turnover(one: _Candidate, periods: np.ndarray, *, has_clock: bool) -> _Candidate:
    """Allow for the new values that time alone brings: the next campaign, today's exchange rate."""
    if one.field.kind == Kind.CATEGORY:
        share = turnover.arrival_share(one.values, periods)
        objection = CHANGING if share > MOST_ARRIVALS else None
        return replace(one, field=replace(one.field, arrival_share=share), objection=objection)
    if one.field.kind != Kind.NUMBER:
        return one
    each = turnover.value_of_each(one.values, periods)
    if each is not None and len(np.unique(each)) >= max(len(each) / 2, turnover.LEAST_PERIODS):
        return replace(one, field=replace(one.field, is_label=True, occasions=len(each)))
    # Beside a clock, it is judged against its trend.
    if not has_clock and turnover.only_advances(one.values, periods):
        return replace(one, objection="rises from batch to batch")
    return one


def _find_labels(found: dict[str, _Candidate]) -> dict[str, _Candidate]:
    kept = {name: one for name, one in found.items() if not one.objection}
    numbers, categories = (
        {name: one.values[:20_000] for name, one in kept.items() if one.field.kind == kind}
        for kind in (Kind.NUMBER, Kind.CATEGORY)
    )
    return {
        name: replace(kept[name], field=replace(kept[name].field, is_label=True))
        for name, values in numbers.items()
        if identifiers.is_label(
            values,
            [other for other in numbers.values() if other is not values][:50],
            list(categories.values())[:50],
        )
    }


def _despite_counting(one: _Candidate) -> _Candidate:
    """A table of nothing but counters is not keyed by them."""
    return replace(one, objection=None) if one.objection == COUNTER else one


def _stands_still(time: _Candidate) -> bool:
    """Whether most rows hold one date, such as 9999-12-31 for "still valid"."""
    known = time.values[~np.isnan(time.values)]
    return bool(np.mean(known == np.median(known)) > 0.5)


def _time_fields(time: _Candidate, clock: _Candidate) -> list[Field]:
    name, seconds = time.field.column, time.values[~np.isnan(time.values)]
    span = np.ptp(np.quantile(seconds, [0.001, 0.999])) / cells.SECONDS_PER_DAY
    fields = [time.field]
    for cycle, least_span in CYCLE_SPANS.items():
        if span >= least_span and np.ptp(calendar.part_of(cycle, seconds)) > 0:
            fields.append(Field(name, Kind.CYCLE, cycle=cycle))
    if time is not clock and not _stands_still(time) and not np.isnan(time.values - clock.values).all():
        fields.append(Field(name, Kind.GAP, timestamp=clock.field.column))
    return fields


def _key_columns(sample: pa.RecordBatch, left_out: Mapping[str, str]) -> tuple[str, ...]:
    """The identifier that best tells rows apart, if it is fit to be shown in a report."""
    distinct = {
        name: pc.count_distinct(cells.decoded(sample[name])).as_py()
        for name, why in left_out.items()
        if why == COUNTER or (why == IDENTIFIER and identifiers.is_named_as_key(name))
    }
    best = max(distinct, key=distinct.__getitem__, default=None)
    return () if best is None or distinct[best] < 0.1 * len(sample) else (best,)
