"""A person's decision about batches, written to the batch log and to the metric history."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from dq_core.errors import ConfigError
from dq_core.storage.batches import Action, Check, Ledger
from dq_core.storage.stores import Stores


def review(
    stores: Stores, monitor: str, action: Action, partitions: Sequence[str] = (), at: datetime | None = None
) -> list[Check]:
    """Decide on the named batches or, if none is named, on the newest that failed in a row.

    ``accept``: they were fine, and models may learn from them. ``accept_change``: they are the new normal, so
    baselines and the training window start again at the first of them. ``exclude``: never learn from them.
    """
    if action not in get_args(Action):
        raise ConfigError(f"action is {action!r}. Choose one of: {', '.join(get_args(Action))}.")
    ledger = stores.batches.read(monitor)
    chosen = [_named(ledger, monitor, name) for name in partitions] or _failing(ledger, monitor)
    chosen.sort(key=lambda check: check.batch.time)

    repository = stores.repository
    seen = set()
    for check in chosen:
        key = check.batch.result_key(monitor)
        if action == "exclude":
            repository.exclude(key)
            continue
        repository.accept(key)
        if action == "accept_change" and (series := frozenset(check.batch.series.items())) not in seen:
            seen.add(series)
            repository.restart(key)
    stores.batches.decide(monitor, (check.batch for check in chosen), action, at)
    return chosen


def _named(ledger: Ledger, monitor: str, name: str) -> Check:
    by_label = {check.batch.label: check for check in ledger.batches} | dict(ledger.current)
    if name not in by_label:
        newest = ", ".join(check.batch.label for check in ledger.batches[-5:]) or "none"
        raise ConfigError(f"{monitor} has no checked batch {name!r}. Its newest batches are: {newest}.")
    return by_label[name]


def _failing(ledger: Ledger, monitor: str) -> list[Check]:
    groups = dict.fromkeys(check.batch.group for check in ledger.batches)
    failing = [check for group in groups for check in ledger.failing(group)]
    if not failing:
        raise ConfigError(
            f"The newest batch of {monitor} has no failure to review. Name the batches that you mean."
        )
    return failing
