"""Keeping a table that is judged whole apart from a history that ``fill_history`` made of its periods."""

from dataclasses import replace

from dq_core.engines.protocol import Frame
from dq_core.metrics.analyzers.counts import Size
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.ledger import Ledgers, instant
from dq_core.monitor.session import Session
from dq_core.storage.batches import Batch

_WHOLE = {"period": "whole table"}
_FEWEST_PERIODS, _COMPARED = 3, 30


def apart_from_filled_history(batch: Batch, table: Frame, session: Session) -> Batch:
    """A table that holds several of the filled periods gets a series of its own. One period's rows do not."""
    if batch.partition or batch.series:
        return batch
    earlier = [each for each in session.state.before(batch) if not each.batch.partition and each.rows]
    if earlier and earlier[-1].batch.series == _WHOLE:
        return replace(batch, series=_WHOLE)
    if not session.options.metric_checks():
        return batch
    key = ResultKey(batch.time, {"dataset": session.name})
    ledger = Ledgers(session.stores.repository).get(key.tags_text, key.time, _COMPARED)
    points = ledger.tracks[Size().id].before(("", ""), instant(key.time))[-_COMPARED:]
    # A check's time has microseconds, and a period starts on a quarter of an hour.
    is_filled = points["time"].astype("int64") % (15 * 60 * 10**6) == 0
    own = {instant(each.batch.time) for each in session.state.batches}
    sizes = sorted(point["value"] for point in points[is_filled] if point["time"] not in own)
    holds_several = (
        len(sizes) >= _FEWEST_PERIODS and table.count() >= _FEWEST_PERIODS * sizes[len(sizes) // 2]
    )
    return replace(batch, series=_WHOLE) if holds_several else batch
