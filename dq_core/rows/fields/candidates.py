"""The field that a column's role calls for, before it is compared with time."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dq_core.columns import cells, texts
from dq_core.columns.names import Name
from dq_core.columns.numbers import FEW_VALUES, MANY_VALUES, is_serial_date, is_written_time
from dq_core.columns.roles import Role
from dq_core.errors import DataError
from dq_core.rows.fields.base import Field
from dq_core.rows.fields.category import Category
from dq_core.rows.fields.number import Boolean, Number
from dq_core.rows.fields.presence import Presence
from dq_core.rows.fields.time import Time

IDENTIFIER, COUNTER, FREE_TEXT = "identifier", "identifier (a counter)", "free text"
RESTATES_CALENDAR = "restates the calendar"
MOST_SEEN_ONCE = 0.25  # of the rows, for codes to be learned as categories


@dataclass(frozen=True)
class Candidate:
    """A column as its field, and the reason to leave it out if there is one."""

    field: Field
    values: np.ndarray
    objection: str | None = None
    bounds: tuple[float, float] | None = None  # of whole numbers that are left out


def candidate(name: str, array: pa.Array, role: Role, insisted: bool) -> Candidate:
    array = cells.decoded(array)
    if role == Role.EMPTY:
        why = "always null" if np.isnan(cells.read_presence(array)).all() else "has no finite value"
        return Candidate(Presence(name), np.full(len(array), np.nan), why)
    if role == Role.OTHER:
        if insisted:
            raise DataError(
                f"Column {name!r} has the type {array.type}, which cannot be modelled. Flatten or drop it."
            )
        return _read(Presence(name), array, f"has the type {array.type}")
    is_text = cells.is_text(array.type)
    if role == Role.CLOCK and (times := cells.parse_times(array) if is_text else array).null_count < len(
        array
    ):
        return _read(Time(name, getattr(times.type, "tz", None), from_text=is_text), times)
    if is_text and role != Role.AMOUNT:
        return _category(name, array, role, insisted)
    if pa.types.is_boolean(array.type):
        return _read(Boolean(name), array)
    return _number(_read(Number(name, from_text=is_text), array), array, role, insisted)


def _read(field: Field, array: pa.Array, objection: str | None = None) -> Candidate:
    return Candidate(field, field.read(array, {}), objection)


def _number(plain: Candidate, array: pa.Array, role: Role, insisted: bool) -> Candidate:
    column, finite = plain.field.column, plain.values[np.isfinite(plain.values)]
    name = Name.of(column)
    if role == Role.CALENDAR_PART and is_serial_date(name, finite):
        return _read(Time(column, is_serial=True), array)
    if role == Role.CALENDAR_PART and is_written_time(name, finite) and not insisted:
        return replace(plain, objection="a time written as a number")
    is_named = name.is_code or name.is_personal
    if role == Role.LABEL and (insisted or (not is_named and len(np.unique(finite)) > MANY_VALUES)):
        return replace(plain, field=Number(column, is_label=True))
    if insisted or role not in (Role.SURROGATE_KEY, Role.IDENTIFIER, Role.LABEL):
        return plain
    bounds = (0, np.inf) if finite.min() >= 0 else None
    if role != Role.LABEL and not is_named:
        return replace(plain, objection=COUNTER, bounds=bounds)
    if role == Role.SURROGATE_KEY:
        return replace(plain, objection=IDENTIFIER, bounds=bounds)
    return replace(_category(column, array, role, insisted), bounds=bounds)


def _category(name: str, array: pa.Array, role: Role, insisted: bool) -> Candidate:
    text = cells.read_text(name, array)
    objection = {Role.FREE_TEXT: FREE_TEXT, Role.SURROGATE_KEY: IDENTIFIER}.get(role)
    if objection and not insisted:
        return _read(Presence(name), text, objection)
    tally = pa.Table.from_struct_array(text.drop_null().value_counts())
    tally = tally.sort_by([("counts", "descending"), ("values", "ascending")]).combine_chunks()
    labels, counts = tally["values"].chunk(0), tally["counts"].to_numpy()
    if role in (Role.IDENTIFIER, Role.LABEL):
        # Codes that come again and again, such as those of shops, are learned as categories.
        recur = len(counts) <= MANY_VALUES and np.sum(counts == 1) <= MOST_SEEN_ONCE * counts.sum()
        is_personal = Name.of(name).is_personal or texts.are_personal(labels[:FEW_VALUES].to_pylist())
        objection = None if recur and not is_personal else IDENTIFIER
    if objection and not insisted:
        return _read(Presence(name), text, objection)
    if objection:
        labels = labels.filter(pa.array(counts > 1))
    field = Category(name, tuple(labels[: texts.MOST_CATEGORIES].to_pylist()))
    return _read(field, text, RESTATES_CALENDAR if role == Role.CALENDAR_PART and not insisted else None)
