"""The badge for keys: those that the user names, and the columns that have always been unique."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dq_core.monitor import notes
from dq_core.monitor.checks import offenders
from dq_core.monitor.checks.offenders import Count, row_keys, rows_of
from dq_core.monitor.session import Subject
from dq_core.monitor.slicing.progress import COUNTERS
from dq_core.storage.batches import BatchRecord, Level, Outcome, Status

if TYPE_CHECKING:
    from dq_core.engines.offenders import Offenders

_FEWEST_ROWS = 20  # from which to tell a key
_MOST_LEARNED = 3
# A column that refers to another table can be unique by chance, so all but a table's own key must prove it.
_PROVING_ROWS, _PROVING_BATCHES = 1_000, 10
_LUCK = 1e-5, 10  # expected repeats among random numbers, between which having none proves nothing


@dataclass(frozen=True)
class Keys:
    """The badge's note.

    Attributes:
        seen: The columns that have been considered.
        candidates: For each that has never repeated, the batches that must still show this.
        surrogates: Those of them that are counters or UUIDs, whose values may be shown.
    """

    seen: list[str] = field(default_factory=list)
    candidates: dict[str, int] = field(default_factory=dict)
    surrogates: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class KeyBadge:
    level: Level
    name: str = "keys"
    question: str = "Is each key, and each column that has always been unique, free of repeats?"

    def judge(self, subject: Subject) -> Outcome:
        table, options = subject.frame, subject.session.options
        named = [tuple(map(table.sql.find, key)) for key in options.unique_keys()]
        known = self._known(subject) if options.key_check else Keys()
        now = _with_new_columns(known, subject) if options.key_check else known
        learned = [(name,) for name in now.candidates if name in table.columns and options.watches(name)]
        keys = list(dict.fromkeys([*named, *learned]))
        found = _repeats(keys, now.surrogates, subject)

        counts, candidates = [], dict(now.candidates)
        for key, repeats in zip(keys, found, strict=True):
            if key in named or known.candidates.get(key[0]) == 0:
                sentence = (
                    f"{', '.join(key)} {'must be' if key in named else 'has always been'} unique, but "
                    f"{rows_of(repeats.rows, subject)} share theirs with another row."
                )
                counts.append(Count(_title(key), key, "duplicates", sentence, repeats))
            elif repeats.rows:
                del candidates[key[0]]
            elif subject.rows >= _PROVING_ROWS or candidates[key[0]] == 1:
                candidates[key[0]] = max(candidates[key[0]] - 1, 0)
        subject.note(self.name, Keys(now.seen, candidates, now.surrogates))
        if counts:
            fine = f"No repeats in {subject.rows:,} rows: {'; '.join(', '.join(c.columns) for c in counts)}."
            return offenders.outcome(self.name, subject, counts, fine, now.surrogates)
        if candidates:
            status: Status = "passed" if known.seen else "not_judged"
            return Outcome(self.name, status, f"Unique so far: {', '.join(candidates)}.")
        if known.seen:
            return Outcome(self.name, "passed", "No column has always been unique.")
        return Outcome(self.name, "not_judged", "No column is known to be a key.")

    def _known(self, subject: Subject) -> Keys:
        """A partition that is written again also learns from the batch that it replaces."""
        batch = subject.batch
        records = [
            record
            for record in subject.session.state.batches
            if record.batch.group == batch.group and record.batch.time < batch.time
        ]
        keys = Keys(**notes.latest(records, self.name))
        ended = {title for record in records for title in self._changed_for_good(record)}
        kept = {name: left for name, left in keys.candidates.items() if _title((name,)) not in ended}
        return Keys(keys.seen, kept, keys.surrogates)

    def _changed_for_good(self, record: BatchRecord) -> list[str]:
        if record.decision != "accept_change" or self.name not in record.outcomes:
            return []
        return [title for title, rows in record.outcomes[self.name].numbers.items() if rows]


def _repeats(keys: list[tuple[str, ...]], surrogates: list[str], subject: Subject) -> "list[Offenders]":
    from dq_core.engines.offenders import Offenders, Repeated

    digests, proven = {}, set()
    if subject.slices:
        # A digest holds a row's value, and is stored.
        hidden = offenders.hidden_columns(subject, surrogates)
        digests = subject.slices.counters.digests(
            [key[0] for key in keys if not (key[1:] or key[0] in hidden)]
        )
        proven = {(name,) for name in subject.slices.counters.still_unique}
    found = dict.fromkeys(keys, Offenders(0, 0, ()))
    if grouped := [key for key in keys if key not in proven]:
        offences = [Repeated(key, row_keys=row_keys(key, subject)) for key in grouped]
        found.update(zip(grouped, subject.frame.offenders(offences), strict=True))
    known = notes.latest(subject.earlier, COUNTERS)
    if digests or known:
        subject.note(
            COUNTERS, {name: known.get(name, []) if found[name,].rows else digests[name] for name in digests}
        )
    return list(found.values())


def _title(key: tuple[str, ...]) -> str:
    return f"Repeated {', '.join(key)}"


def _with_new_columns(keys: Keys, subject: Subject) -> Keys:
    from dq_core.columns import Role

    new = [name for name in subject.frame.columns if name not in keys.seen]
    if not new or len(subject.profiled) < _FEWEST_ROWS:
        return keys
    proofs = {name: _proof_needed(name, subject) for name in new if subject.session.options.watches(name)}
    surest = sorted(filter(proofs.get, proofs), key=proofs.__getitem__)
    chosen = {name: proofs[name] for name in surest[: _MOST_LEARNED - len(keys.candidates)]}
    surrogates = [name for name in chosen if subject.roles[name] == Role.SURROGATE_KEY]
    return Keys([*keys.seen, *new], keys.candidates | chosen, [*keys.surrogates, *surrogates])


def _proof_needed(column: str, subject: Subject) -> int:
    """In how many batches a column must be unique to count as a key; 0 if it is none."""
    import numpy as np
    import pyarrow.compute as pc

    from dq_core.columns import Role, cells
    from dq_core.columns.names import Name

    role, name = subject.roles[column], Name.of(column)
    if not (role in (Role.SURROGATE_KEY, Role.IDENTIFIER) or (role == Role.LABEL and name.is_code)):
        return 0
    values = cells.decoded(subject.profiled[column].combine_chunks()).drop_null()
    if not _FEWEST_ROWS <= len(values) == pc.count_distinct(values).as_py():
        return 0
    if role == Role.SURROGATE_KEY:
        return 1
    if cells.is_number(values.type):
        chance_repeats = subject.rows**2 / 2 / max(np.ptp(cells.read_numbers(column, values)), 1)
        if _LUCK[0] < chance_repeats < _LUCK[1]:
            return 0
    if name.words == ("id",) or (subject.is_whole_table and column == subject.frame.columns[0]):
        return 1
    return 2 if subject.is_whole_table else _PROVING_BATCHES
