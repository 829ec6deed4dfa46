"""Deciding from a sample what each column is, and which to leave out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, texts
from dq_core.columns.inference import column_roles
from dq_core.columns.names import Name
from dq_core.columns.numbers import FEW_VALUES, MANY_VALUES, is_written_time
from dq_core.columns.roles import Role
from dq_core.errors import DataError
from dq_core.rows import calendar, turnover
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
    roles: Mapping[str, Role]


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
    roles = column_roles(sample)
    found = {name: _candidate(name, sample[name], role, name in insisted) for name, role in roles.items()}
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
    return Discovery(Schema(tuple(fields)), left_out, _key_columns(roles, left_out), roles)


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


def _candidate(name: str, array: pa.Array, role: Role, insisted: bool) -> _Candidate:
    array = cells.decoded(array)
    kind, presence = array.type, cells.read_presence(array)
    if role == Role.EMPTY:
        why = "always null" if np.isnan(presence).all() else "has no finite value"
        return _Candidate(Field(name, Kind.PRESENCE), np.full(len(array), np.nan), why)
    if role == Role.OTHER and insisted:
        raise DataError(f"Column {name!r} has the type {kind}, which cannot be modelled. Flatten or drop it.")
    if role == Role.OTHER:
        return _Candidate(Field(name, Kind.PRESENCE), presence, f"has the type {kind}")
    is_text = cells.is_text(kind)
    if role == Role.CLOCK:
        times = cells.parse_times(array) if is_text else array
        if times.null_count == len(times):
            return _category(name, cells.read_text(name, array), role, insisted)
        zone = getattr(times.type, "tz", None)
        return _Candidate(
            Field(name, Kind.TIME, zone=zone, from_text=is_text), cells.read_times(name, times, zone)
        )
    if is_text and role != Role.AMOUNT:
        return _category(name, cells.read_text(name, array), role, insisted)
    values = cells.read_numbers(name, array, lenient=True)
    if pa.types.is_boolean(kind):
        return _Candidate(Field(name, Kind.BOOLEAN), values)
    number, finite = Field(name, Kind.NUMBER, from_text=is_text), values[np.isfinite(values)]
    if insisted or role in (Role.AMOUNT, Role.FLAG, Role.CATEGORY):
        return _Candidate(replace(number, is_label=role == Role.LABEL), values)
    if role == Role.CALENDAR_PART:
        is_time = is_written_time(Name.of(name), finite)
        return _Candidate(number, values, "a time written as a number" if is_time else None)
    bounds = (0, np.inf) if finite.min() >= 0 else None
    is_named = Name.of(name).is_code or Name.of(name).is_personal
    if role == Role.LABEL and not is_named and len(np.unique(finite)) > MANY_VALUES:
        return _Candidate(replace(number, is_label=True), values)
    if role != Role.LABEL and not is_named:
        return _Candidate(number, values, COUNTER, bounds)
    return replace(_category(name, cells.read_text(name, array), role, insisted), bounds=bounds)


def _category(name: str, text: pa.Array, role: Role, insisted: bool) -> _Candidate:
    tally = pa.Table.from_struct_array(text.drop_null().value_counts())
    tally = tally.sort_by([("counts", "descending"), ("values", "ascending")]).combine_chunks()
    labels, counts = tally["values"].chunk(0), tally["counts"].to_numpy()
    objection = None
    if role == Role.FREE_TEXT:
        objection = "free text"
    elif role not in (Role.CATEGORY, Role.CALENDAR_PART):
        # Codes that come again and again, such as those of shops, are learned as categories.
        recur = len(counts) <= MANY_VALUES and np.sum(counts == 1) <= counts.sum() / 4
        is_personal = Name.of(name).is_personal or texts.are_personal(labels[:FEW_VALUES].to_pylist())
        objection = None if recur and not is_personal else IDENTIFIER
    if objection and not insisted:
        return _Candidate(Field(name, Kind.PRESENCE), cells.read_presence(text), objection)
    if objection:
        labels = labels.filter(pa.array(counts > 1))
    field = Field(name, Kind.CATEGORY, labels=tuple(labels[: texts.MOST_CATEGORIES].to_pylist()))
    objection = "restates the calendar" if role == Role.CALENDAR_PART and not insisted else None
    return _Candidate(field, cells.read_codes(name, text, field.label_array), objection)


def _against_time(one: _Candidate, times: list[_Candidate], batches: np.ndarray | None) -> _Candidate:
    """Object to a column that only says when its row happened, or in which batch."""
    name, known = one.field.column, one.values[~np.isnan(one.values)]
    if one.field.kind == Kind.NUMBER and np.mean(known == np.round(known)) > calendar.AGREEMENT:
        for time in times[:8]:
            found = calendar.find_restatement(one.values, time.values, zoned=time.field.zone is not None)
            if found:
                field = Field(name, Kind.RESTATEMENT, timestamp=time.field.column, restatement=found)
                # A constant that happens to equal the month may as well be a quantity.
                is_named = not set(found.parts).isdisjoint(Name.of(name).words)
                if found.constant is None or is_named:
                    return _Candidate(field, one.values, f"restates {time.field.column}")
                if np.ptp(known) == 0:
                    return _Candidate(field, one.values)
        if bounds := calendar.unfinished_calendar(list(Name.of(name).words), known):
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


def _key_columns(roles: Mapping[str, Role], left_out: Mapping[str, str]) -> tuple[str, ...]:
    """Only a surrogate key is fit to be shown unasked."""
    return tuple(name for name in left_out if roles[name] == Role.SURROGATE_KEY)[:1]
