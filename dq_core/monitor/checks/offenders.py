"""What the badges for keys, references and rules share: counts of offending rows, with examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq_core.monitor import notes
from dq_core.monitor.session import Subject
from dq_core.storage.batches import Cause, Outcome, Status

if TYPE_CHECKING:
    from dq_core.engines.offenders import Offenders

_TOLD = 3  # causes in a summary


@dataclass(frozen=True)
class Count:
    """The rows that break one constraint. ``title`` names it from batch to batch."""

    title: str
    columns: tuple[str, ...]
    kind: str
    sentence: str
    found: "Offenders"
    only_warns: bool = False


@dataclass(frozen=True)
class Examples:
    """The commonest offending values that may be shown. The last column counts their rows."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[object, ...], ...]


def outcome(
    name: str, subject: Subject, counts: Sequence[Count], fine: str, harmless: Sequence[str] = ()
) -> Outcome:
    """``fine`` is the summary if nothing offends. The ``harmless`` columns are known to hold no secrets."""
    numbers = {count.title: float(count.found.rows) for count in counts}
    accepted = _accepted(name, subject)
    broken = [count for count in counts if count.found.rows > accepted.get(count.title, 0)]
    if not broken:
        left = sum(count.found.rows for count in counts)
        summary = f"No more rows offend than a person has accepted: {left:,}." if left else fine
        return Outcome(name, "passed", summary, numbers=numbers)
    broken.sort(key=lambda count: (count.only_warns, -count.found.rows))
    sentences = [count.sentence for count in broken[:_TOLD]]
    if len(broken) > _TOLD:
        sentences.append(f"{len(broken) - _TOLD} more are broken.")
    hidden = hidden_columns(subject, harmless)
    examples = tuple(filter(None, (_examples(count, hidden) for count in broken)))
    status: Status = "warned" if broken[0].only_warns else "failed"
    causes = tuple(Cause(count.columns, count.kind, count.sentence, count.found.rows) for count in broken)
    return Outcome(name, status, " ".join(sentences), causes, numbers, details=examples)


def hidden_columns(subject: Subject, harmless: Sequence[str]) -> set[str]:
    return set(subject.privacy.hidden).difference(harmless).union(subject.redact)


def row_keys(columns: Sequence[str], subject: Subject) -> list[str]:
    """What names an offending row whose own values may not be shown: the user's keys, or a surrogate one."""
    from dq_core.columns import Role

    if columns and not subject.privacy.hides(*columns):
        return []
    named = [subject.frame.sql.find(name) for name in subject.session.options.key_columns or ()]
    surrogates = [name for name, role in subject.roles.items() if role == Role.SURROGATE_KEY]
    return [name for name in named or surrogates[:1] if not (name in columns or subject.privacy.hides(name))]


def rows_of(count: int, subject: Subject) -> str:
    return f"{count:,} of {subject.rows:,} rows"


def _accepted(name: str, subject: Subject) -> dict[str, float]:
    """Offenders stay in a whole table. As many as a person accepted are no news, until they are repaired."""
    if not subject.is_whole_table:
        return {}
    key = f"{name} accepted"
    records = [record for record in subject.earlier if key in record.notes and name in record.outcomes]
    # The oldest note stands for the batches that are no longer read.
    allowed = notes.latest(records[:1], key)
    for record in records:
        for title, rows in record.outcomes[name].numbers.items():
            allowed[title] = rows if record.accepted else min(rows, allowed.get(title, 0))
    subject.note(key, {title: rows for title, rows in allowed.items() if rows})
    return allowed


def _examples(count: Count, hidden: set[str]) -> Examples | None:
    examples = count.found.examples
    shown = [name for name in examples[0].values if name not in hidden] if examples else []
    rows = tuple((*(_as_text(each.values[name]) for name in shown), each.rows) for each in examples)
    # A row key stands for all the rows that share a hidden value.
    is_one_of = any(each.rows > 1 for each in examples)
    header = (f"Example {name}" if is_one_of and name not in count.columns else name for name in shown)
    return Examples(count.title, (*header, "Rows"), rows) if shown else None


def _as_text(value: object) -> str | None:
    """Or a key would be shown with thousands separators."""
    from dq_core.metrics.plans import as_text

    return None if value is None else as_text(value)
