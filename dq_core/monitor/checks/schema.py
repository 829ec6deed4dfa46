"""The badge that names added, dropped, renamed and retyped columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from dq_core.monitor.session import Subject
from dq_core.storage.batches import Cause, Level, Outcome, Status

SCHEMA_CHECK = "schema"

Schema = Mapping[str, str]

_UNKNOWN = "null"  # the kind of a column with no values
_NAMED = 5
_RIGHT = ("passed", "not_judged", "warned")
# pandas turns integers into floats for a single null, so the kinds of number are one.
_WORDS = dict.fromkeys(("integer", "float", "decimal"), "numbers") | {
    "text": "text",
    "boolean": "true or false",
    "date": "dates",
    "timestamp": "times",
    "zoned timestamp": "times with a zone",
    "other": "nested or binary values",
}
_WIDER = {("dates", "times")}


@dataclass(frozen=True)
class SchemaBadge:
    level: Level
    name: str = SCHEMA_CHECK
    question: str = "Has this batch the columns of the last good one, with the same types?"

    def judge(self, subject: Subject) -> Outcome:
        watches, expected = subject.session.options.watches, self._expected(subject)
        # A column without values says nothing of its type.
        found = {
            name: expected.get(name, kind) if kind == _UNKNOWN else kind
            for name, kind in subject.frame.column_kinds().items()
        }
        subject.noted |= {"schema": found, "expected_schema": expected}
        if not expected:
            return Outcome(self.name, "not_judged", f"The first schema is noted: {len(found)} columns.")
        if not found:
            cause = Cause((), "dropped", "The batch has no columns.")
            return Outcome(self.name, "failed", cause.sentence, (cause,))
        before, after = ({name: each[name] for name in each if watches(name)} for each in (expected, found))
        causes = tuple(_changes(before, after))
        if not causes:
            return Outcome(self.name, "passed", f"All {len(after)} columns are as they were.")
        sentences = [cause.sentence for cause in causes[:_NAMED]]
        if len(causes) > _NAMED:
            sentences.append(f"{len(causes) - _NAMED} more columns have changed.")
        status: Status = "warned" if all(cause.kind == "added" for cause in causes) else "failed"
        return Outcome(self.name, status, " ".join(sentences), causes)

    def _expected(self, subject: Subject) -> Schema:
        """That of the last batch whose schema was right. A wrong one never becomes right by lasting."""
        expected: Schema = {}
        for record in reversed(subject.earlier):
            if self.name not in record.outcomes or not (record.schema or record.expected_schema):
                continue
            right = record.decision is None and record.outcomes[self.name].status in _RIGHT
            if record.schema and (right or record.accepted):
                return record.schema
            expected = record.expected_schema
        return expected


def _changes(before: Schema, after: Schema) -> Iterator[Cause]:
    """Those that fail come first."""
    added = [name for name in after if name not in before]
    for position, (name, kind) in enumerate(before.items()):
        if name in after:
            if not _fits(kind, after[name]):
                yield Cause(
                    (name,), "retyped", f"{name} holds {_WORDS[after[name]]}; it held {_WORDS[kind]}."
                )
            continue
        in_its_place = list(after)[position : position + 1]
        alike = [
            new for new in added if _fits(kind, after[new]) and (new in in_its_place or _alike(name, new))
        ]
        if alike:
            added.remove(alike[0])
            yield Cause((name, alike[0]), "renamed", f"{name} is gone, and seems to be renamed {alike[0]}.")
        else:
            yield Cause((name,), "dropped", f"The column {name} is gone.")
    for name in added:
        yield Cause((name,), "added", f"The column {name} is new.")


def _fits(before: str, after: str) -> bool:
    if _UNKNOWN in (before, after):
        return True
    return _WORDS[before] == _WORDS[after] or (_WORDS[before], _WORDS[after]) in _WIDER


def _alike(name: str, other: str) -> bool:
    return SequenceMatcher(None, name.lower(), other.lower()).ratio() >= 0.7
