"""Whether to train now. Causes count from the last attempt, so that one cause gives one training."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from dq_core.monitor.options import MonitorOptions
from dq_core.monitor.window import Window
from dq_core.storage.batches import ROW_CHECK, State, Training
from dq_core.storage.registry import ModelVersion


@dataclass(frozen=True)
class Due:
    """``cause`` is None if there is none; ``reason`` says why either way."""

    cause: str | None
    reason: str


def settings_of(options: MonitorOptions) -> str:
    """Changes when an option does that shapes the model."""
    return hashlib.sha256(json.dumps([options.training, sorted(options.redact or ())]).encode()).hexdigest()[
        :16
    ]


def decide(
    options: MonitorOptions, state: State, window: Window, champion: ModelVersion | None, now: datetime
) -> Due:
    if shortage := window.shortage(options.min_rows, first_model=champion is None):
        return Due(None, shortage)
    last = state.trainings[-1] if state.trainings else None
    if champion is None:
        tried = last and last.batches == window.ids and last.settings in ("", settings_of(options))
        if last and last.outcome != "promoted" and tried:
            return Due(None, f"{last.summary} The next good batch brings another attempt.")
        return Due("first model", f"There is no model, and {window.rows:,} good rows to learn from.")

    promoted = champion.promoted_at or champion.created_at
    if (
        last is None
        or last.cause == "given rows"
        or (last.version != champion.version and promoted > last.at)
    ):
        last = _chosen_by_hand(window, champion, promoted)
    if changed := _changed_options(options, state, last, champion):
        return changed
    is_new = set(window.ids) != set(last.batches)
    if is_new and (urgent := _urgent(state, window, last, champion)):
        return urgent
    routine = _routine(options, window, last, champion, now)
    if routine is None:
        reason = f"Version {champion.version} is up to date with the good batches."
        if state.batches and (failing := state.failing(state.batches[-1].batch.group)):
            reason += (
                f" Those from {failing[0].batch.label} on failed, and count only if a person accepts them."
            )
        return Due(None, reason)
    if not is_new and routine.cause != "schedule":
        return Due(None, f"{routine.reason} But no good batch has arrived since the last training.")
    rested = last.as_of + timedelta(minutes=options.cooldown_minutes)
    if now < rested:
        return Due(None, f"{routine.reason} Cooling down until {rested.astimezone(UTC):%Y-%m-%d %H:%M} UTC.")
    return routine


def _chosen_by_hand(window: Window, champion: ModelVersion, promoted: datetime) -> Training:
    """A rollback, or a model from the command line, counts as an attempt, and is not undone at once."""
    seen = [each for each in window.records if (each.review.at if each.review else each.at) <= promoted]
    rows = max(sum(each.rows or 0 for each in seen), champion.training_rows)
    ids = tuple(each.batch.id for each in seen)
    return Training("promoted", "", champion.version, ids, window.groups, rows, at=promoted, as_of=promoted)


def _changed_options(
    options: MonitorOptions, state: State, last: Training, champion: ModelVersion
) -> Due | None:
    # Columns that are tagged as personal are known only to the checks.
    before = [each.redacted for each in state.batches if each.at <= last.at and each.rows][-1:]
    since = {name for each in state.batches if each.at > last.at for name in each.redacted}
    if before and since.difference(*before).intersection(champion.columns):
        changed = True
    elif last.settings:
        changed = last.settings != settings_of(options)
    else:  # a model from elsewhere, or from a release that did not note its options
        changed = not all(map(options.watches, champion.columns))
    return Due("options", "The options for training have changed.") if changed else None


def _urgent(state: State, window: Window, last: Training, champion: ModelVersion) -> Due | None:
    """Causes that cannot repeat by themselves, and so skip the cooldown."""
    if last.outcome == "too few rows":
        return Due("retry", "The last attempt had too few good rows, and there are new ones.")
    learned, usable = state.training_of(champion.version), set(window.ids)
    for record in state.batches:
        if record.review is None or record.review.at <= last.at:
            continue
        rows_failed = ROW_CHECK in record.outcomes and not record.outcomes[ROW_CHECK].passed
        if record.batch.id in usable and (rows_failed or record.decision == "accept_change"):
            return Due("review", f"A person accepted {record.batch.label}.")
        if not record.good and learned and record.batch.id in learned.batches:
            return Due("review", f"A person rejected {record.batch.label}, which the model learned from.")
    if unknown := set(window.groups) - set(last.groups):
        return Due("new series", f"The model has not learned from {min(unknown)}.")
    if window.rows >= 2 * last.rows:
        return Due("more data", f"The good rows have grown from {last.rows:,} to {window.rows:,}.")
    return None


def _routine(
    options: MonitorOptions, window: Window, last: Training, champion: ModelVersion, now: datetime
) -> Due | None:
    if options.cron:
        from croniter import croniter

        tick = croniter(options.cron, last.as_of.astimezone(ZoneInfo(options.cron_timezone))).get_next(
            datetime
        )
        if tick <= now:
            return Due("schedule", f"Training was due at {tick:%Y-%m-%d %H:%M %Z}.")
    for record in window.records if options.retrain_on_drift else ():
        if (
            record.drifted
            and record.model_version == champion.version
            and record.batch.id not in last.batches
        ):
            return Due("drift", f"{record.batch.label} passed, but has drifted from the training data.")
    if options.max_age_days is not None and now - last.as_of >= timedelta(days=options.max_age_days):
        return Due("age", f"The last training was more than {options.max_age_days:g} days ago.")
    return None
