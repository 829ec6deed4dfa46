"""Choosing fields from the columns' roles, and leaving out what only says when its row happened."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dq_core.columns.cells import SECONDS_PER_DAY
from dq_core.columns.names import Name
from dq_core.columns.roles import Role
from dq_core.errors import DataError
from dq_core.rows.fields import calendar, turnover
from dq_core.rows.fields.base import Field
from dq_core.rows.fields.candidates import COUNTER, RESTATES_CALENDAR, Candidate, candidate
from dq_core.rows.fields.category import Category, Spelling
from dq_core.rows.fields.number import Number
from dq_core.rows.fields.presence import Presence, WholeNumber
from dq_core.rows.fields.schema import Schema
from dq_core.rows.fields.time import Cycle, Gap, Restatement, Time

# Days that training must span before a cycle means anything. Until then, a new month is just new.
CYCLE_SPANS = {"hour": 3, "weekday": 14, "month": 350}
CODES = Role.IDENTIFIER, Role.LABEL
CHANGING = "its values keep changing"
MOST_NOVELTY = 0.15  # of rows; a category that brings more new values is not worth learning
MOST_NULLS = 0.001  # of a column that is left out, for a null in it to be a fault
MOST_TIMES = 8  # that a column is compared with


@dataclass(frozen=True)
class Discovery:
    schema: Schema
    left_out: Mapping[str, str]


def discover(
    sample: pa.RecordBatch,
    roles: Mapping[str, Role],
    *,
    insisted: Collection[str],
    batches: np.ndarray | None,
    cross_check: bool,
) -> Discovery:
    """Find the schema.

    Columns in ``insisted`` are never left out. ``batches`` numbers each row's batch. With
    ``cross_check``, a column that is left out is still checked for nulls and against its timestamp.
    """
    found = {name: candidate(name, sample[name], role, name in insisted) for name, role in roles.items()}
    times = sorted((one for one in found.values() if isinstance(one.field, Time)), key=_unlike_a_clock)
    for name, one in found.items():
        if not isinstance(one.field, Time) and not one.objection and (cross_check or name not in insisted):
            found[name] = _against_time(one, roles[name], times) or _against_batches(one, batches)
    if (periods := turnover.periods_of(times[0].values if times else None, batches)) is not None:
        found |= {
            name: _against_turnover(one, periods, has_clock=bool(times))
            for name, one in found.items()
            if not one.objection
        }
    elif times:  # Days are few, but an invoice's number is already seen not to come back an hour later.
        found |= {
            name: _against_turnover(one, times[0].values, has_clock=True)
            for name, one in found.items()
            if isinstance(one.field, Category) and roles[name] in CODES and not one.objection
        }
    if all(one.objection for one in found.values()):  # A table of nothing but counters is not keyed by them.
        found |= {
            name: replace(one, objection=None) for name, one in found.items() if one.objection == COUNTER
        }

    fields = [field for time in times for field in _time_fields(time, times[0])]
    left_out = {}
    for name, one in found.items():
        if one.objection and (name not in insisted or isinstance(one.field, Presence)):
            left_out[name] = one.objection
            fields += _cross_checks(one) if cross_check else []
        elif not isinstance(one.field, Time):
            fields.append(one.field)
            if cross_check and isinstance(one.field, Category):
                fields.append(Spelling(name, one.field))
    if all(field.optional for field in fields):
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:10])
        raise DataError(f"No column is left to learn from ({reasons}). Name some with columns=[...].")
    return Discovery(Schema(tuple(fields)), left_out)


def _cross_checks(one: Candidate) -> list[Field]:
    """What can still be asked of a column that is left out."""
    field = replace(one.field, optional=True)
    if isinstance(field, Restatement):
        return [field]
    if isinstance(field, Category) and one.objection == CHANGING:
        return [field, Spelling(field.column, field, optional=True)]
    if np.isnan(one.values).mean() >= MOST_NULLS:
        return []
    return [
        WholeNumber(field.column, *one.bounds, optional=True)
        if one.bounds
        else Presence(field.column, optional=True)
    ]


def _against_time(one: Candidate, role: Role, times: list[Candidate]) -> Candidate | None:
    """A column of whole numbers as the restatement of a time or of the calendar, if it is one."""
    name, known = one.field.column, one.values[~np.isnan(one.values)]
    if type(one.field) is not Number or np.mean(known == np.rint(known)) <= calendar.AGREEMENT:
        return None
    for time in times[:MOST_TIMES]:
        zoned = isinstance(time.field, Time) and time.field.zone is not None
        if reading := calendar.find_reading(one.values, time.values, zoned=zoned):
            field = Restatement(name, time.field.column, *reading)
            # A constant that happens to equal the month may as well be a quantity.
            if reading.constant is None or role == Role.CALENDAR_PART:
                return Candidate(field, one.values, f"restates {time.field.column}")
            if np.ptp(known) == 0:
                return Candidate(field, one.values)
    if role == Role.CALENDAR_PART and (bounds := calendar.unfinished_range(Name.of(name), known)):
        return replace(one, objection=RESTATES_CALENDAR, bounds=bounds)
    return None


def _against_batches(one: Candidate, batches: np.ndarray | None) -> Candidate:
    if batches is None or (each := turnover.value_of_each(one.values, batches)) is None:
        return one
    # A label that keeps coming back, such as a region, is a category like any other.
    distinct = len(np.unique(each))
    comes_back = isinstance(one.field, Category) and np.count_nonzero(np.diff(each)) >= 2 * distinct
    # From one batch alone, a constant may well be that batch's own date or number.
    restates = (distinct > 1 or len(each) == 1) and not comes_back
    return replace(one, objection="restates the partition") if restates else one


def _against_turnover(one: Candidate, periods: np.ndarray, *, has_clock: bool) -> Candidate:
    """Allow for the new values that time alone brings: the next campaign, today's exchange rate."""
    if isinstance(one.field, Category):
        novelty = turnover.novelty(one.values, periods)
        objection = CHANGING if novelty > MOST_NOVELTY or turnover.takes_turns(one.values, periods) else None
        return replace(one, field=replace(one.field, novelty=novelty), objection=objection)
    if type(one.field) is not Number:
        return one
    each = turnover.value_of_each(one.values, periods)
    if each is not None and len(np.unique(each)) >= max(len(each) / 2, turnover.LEAST_PERIODS):
        return replace(one, field=replace(one.field, is_label=True, periods=len(each)))
    if turnover.takes_turns(one.values, periods):
        return replace(one, objection=CHANGING)
    # Beside a clock, it is judged against its trend.
    if not has_clock and turnover.only_advances(one.values, periods):
        return replace(one, objection="rises from batch to batch")
    return one


def _unlike_a_clock(time: Candidate) -> tuple[bool, float, float]:
    """The clock is the fullest and latest time: when the row happened, not when its customer was born."""
    return _stands_still(time), round(np.isnan(time.values).mean(), 1), -np.nanmedian(time.values)


def _stands_still(time: Candidate) -> bool:
    """Whether most rows hold one date, such as 9999-12-31 for "still valid"."""
    known = time.values[~np.isnan(time.values)]
    return bool(np.mean(known == np.median(known)) > 0.5)


def _time_fields(time: Candidate, clock: Candidate) -> list[Field]:
    field, seconds = time.field, time.values[~np.isnan(time.values)]
    assert isinstance(field, Time)
    span = np.ptp(np.quantile(seconds, [0.001, 0.999])) / SECONDS_PER_DAY
    fields: list[Field] = [field]
    for cycle, least_span in CYCLE_SPANS.items():
        if span >= least_span and np.ptp(calendar.part_of(cycle, seconds)) > 0:
            fields.append(Cycle(field.column, field, cycle))
    if time is not clock and not _stands_still(time) and not np.isnan(time.values - clock.values).all():
        fields.append(Gap(field.column, clock=clock.field.column))
    return fields
