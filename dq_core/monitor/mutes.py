"""Columns and checks that a person has silenced for a while."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

from dq_core.errors import ConfigError
from dq_core.metrics.keys import Time, as_datetime
from dq_core.storage.batches import ROW_CHECK, Mute, Outcome, State, utc_now

# The row model also blames a few neighbours of a faulty cell.
_SIDE_EFFECT_SHARE = 0.2


def new_mute(state: State, column: str, check: str, until: Time | None, note: str, author: str) -> Mute:
    """A date means through that day. Without ``until``, it ends an earlier mute."""
    if bool(column) == bool(check):
        raise ConfigError("Name either a column or a check.")
    known = [name for each in state.batches for name in (each.schema if column else each.outcomes)]
    if known and (column or check) not in known:  # a misspelt name would silence nothing
        kind = "column" if column else "check"
        raise ConfigError(
            f"There is no {kind} {column or check!r}. There are: {', '.join(dict.fromkeys(known))}."
        )
    if until is None:
        return Mute(column, check, utc_now(), note, author)
    is_day = len(until) <= len("2024-01-31") if isinstance(until, str) else type(until) is date
    end = as_datetime(until) + is_day * timedelta(days=1, microseconds=-1)
    if end <= utc_now():
        raise ConfigError(f"until is {until}, which has passed. Give a later date.")
    return Mute(column, check, end, note, author)


def with_mutes(outcome: Outcome, mutes: Sequence[Mute], now: datetime) -> Outcome:
    """The outcome says what is muted. It passes if nothing else is wrong; an error is never muted."""
    active = [each for each in mutes if each.until > now and each.check_name in ("", outcome.name)]
    if not active or outcome.status == "error":
        return outcome
    said = " ".join(f"{each.column or 'This check'} is muted until {each.until:%Y-%m-%d}." for each in active)
    if outcome.status not in ("failed", "warned"):
        return replace(outcome, summary=f"{outcome.summary} {said}")
    columns, whole = {each.column for each in active}, any(each.check_name for each in active)
    muted = [cause for cause in outcome.causes if whole or (cause.columns and set(cause.columns) <= columns)]
    least = _SIDE_EFFECT_SHARE * sum(cause.rows or 0 for cause in muted) * (outcome.name == ROW_CHECK)
    left = tuple(cause for cause in outcome.causes if cause not in muted and (cause.rows or least) >= least)
    if left or not (muted or whole):
        return replace(outcome, summary=f"{outcome.summary} {said}", causes=left)
    return replace(outcome, status="muted", summary=f"{said} {outcome.summary}")
