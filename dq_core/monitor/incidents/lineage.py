"""Whether a fault in one table explains a fault in another."""

from collections.abc import Mapping
from functools import cache

from dq_core.engines.kinds import NUMBERS
from dq_core.monitor.incidents.episodes import WHOLE_TABLE, Episode
from dq_core.storage.batches import State

_SAME_LOAD_SECONDS = 60  # tables of one load are not always seen in the order in which they were written


class Lineage:
    def __init__(self, states: Mapping[str, State]) -> None:
        self._parents: dict[str, set[str]] = {}
        self._columns: dict[str, set[str]] = {}
        for record in (record for state in states.values() for record in state.batches):
            self._parents.setdefault(record.batch.asset, set()).update(record.batch.provenance.upstream)
            self._columns.setdefault(record.batch.asset, set()).update(map(str.lower, record.schema))
        self.ancestors = cache(self._ancestors)

    def explains(self, up: Episode, down: Episode) -> bool:
        if not _at_once(up, down):
            return False
        if up.could_not_run or down.could_not_run:
            return (
                up.could_not_run and down.could_not_run and _same_error(up, down, self.ancestors(down.table))
            )
        if up.only_late and down.only_late and _loaded_together(up, down):
            return True
        if up.table not in self.ancestors(down.table):
            return False
        blamed, shown = ({name.lower() for name in each.subjects} for each in (up, down))
        if blamed & shown:
            return True
        same_run = bool(up.first.run_id) and up.first.run_id == down.first.run_id
        if not same_run and up.first.batch.written > down.first.batch.written + _SAME_LOAD_SECONDS:
            return False
        # Missing or repeated rows and broken keys can upset anything that is made from them.
        if WHOLE_TABLE in blamed or not all(_is_number(up, name) for name in up.subjects):
            return WHOLE_TABLE in blamed or bool(self._made_here(down))
        # A wrong amount shows only in numbers that are computed from it.
        return any(_is_number(down, name) for name in self._made_here(down))

    def _made_here(self, episode: Episode) -> set[str]:
        """Its subjects, but for columns that an ancestor has too. There they passed."""
        inherited = {name for table in self.ancestors(episode.table) for name in self._columns.get(table, ())}
        return {name for name in episode.subjects if name.lower() not in inherited}

    def _ancestors(self, table: str) -> frozenset[str]:
        found: set[str] = set()
        waiting = [table]
        while waiting:
            new = self._parents.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return frozenset(found - {table})


def _at_once(up: Episode, down: Episode) -> bool:
    """The upstream fault began before the downstream one ended, and lasted until it was loaded."""
    last_good = down.before.batch.written if down.before else 0.0
    return up.first.batch.written <= down.ended and last_good < up.ended


def _loaded_together(one: Episode, other: Episode) -> bool:
    """Then one job that does not run makes both late."""
    return bool(one.before and other.before and one.before.run_id == other.before.run_id != "")


def _same_error(one: Episode, other: Episode, ancestors: frozenset[str]) -> bool:
    """Such as a warehouse that is down for every table."""
    texts = {each.symptoms[0].cause.sentence.replace(each.table, "") for each in (one, other)}
    return one.table in ancestors or len(texts) == 1


def _is_number(episode: Episode, column: str) -> bool:
    return {**episode.first.schema, **episode.first.expected_schema}.get(column) in NUMBERS
