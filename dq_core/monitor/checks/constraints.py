"""The badges for what the user has declared: references to other tables, and plain rules."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from dq_core.monitor.checks import offenders
from dq_core.monitor.checks.offenders import Count, row_keys, rows_of
from dq_core.monitor.session import Subject
from dq_core.storage.batches import Level, Outcome


@dataclass(frozen=True)
class ReferenceBadge:
    level: Level
    name: str = "references"
    question: str = "Is every key that refers to another table found there?"

    def judge(self, subject: Subject) -> Outcome:
        from dq_core.engines import wrap
        from dq_core.engines.offenders import Unmatched

        table, references = subject.frame, subject.session.options.reference_list()
        keys = [tuple(map(table.sql.find, each.columns)) for each in references]
        with ExitStack() as loaded:
            others = [wrap(loaded.enter_context(_rows_of(each.table, subject))) for each in references]
            found = table.offenders(
                [
                    Unmatched(key, other.sql, each.other_columns, row_keys=row_keys(key, subject))
                    for key, other, each in zip(keys, others, references, strict=True)
                ]
            )
        counts = []
        for key, each, orphans in zip(keys, references, found, strict=True):
            ours, theirs = ", ".join(key), f"{', '.join(each.other_columns)} of {_name_of(each.table)}"
            sentence = (
                f"In {rows_of(orphans.rows, subject)}, {ours} has no match in {theirs} "
                f"({orphans.distinct:,} different {'values' if orphans.distinct > 1 else 'value'})."
            )
            counts.append(Count(f"Unmatched {ours}", key, "orphans", sentence, orphans))
        fine = f"Every value of {'; '.join(map(', '.join, keys))} has its match."
        return offenders.outcome(self.name, subject, counts, fine)


@dataclass(frozen=True)
class RuleBadge:
    level: Level
    name: str = "rules"
    question: str = "Does every row keep the rules?"

    def judge(self, subject: Subject) -> Outcome:
        from dq_core.rules.offenders import breaking
        from dq_core.rules.plain import ColumnRule

        table, options = subject.frame, subject.session.options
        rules = options.rule_list()
        about = [(table.sql.find(rule.column),) if isinstance(rule, ColumnRule) else () for rule in rules]
        keys = [table.sql.find(name) for name in options.key_columns or ()]
        shown = [list(dict.fromkeys([*keys, *own])) for own in about]
        offences = [
            replace(breaking(rule, table.sql, columns), row_keys=row_keys(columns, subject))
            for rule, columns in zip(rules, shown, strict=True)
        ]
        counts, titles = [], [rule.title for rule in rules]
        for place, (rule, own, found) in enumerate(zip(rules, about, table.offenders(offences), strict=True)):
            title = rule.title + (f" (rule {place + 1})" if titles.count(rule.title) > 1 else "")
            sentence = f"{title} is broken in {rows_of(found.rows, subject)}."
            counts.append(Count(title, own, "rule", sentence, found, rule.criticality == "warn"))
        return offenders.outcome(self.name, subject, counts, f"All {subject.rows:,} rows keep the rules.")


def _rows_of(table: Any, subject: Subject) -> AbstractContextManager[Any]:
    from dq_core.engines import is_frame

    source = subject.session.source
    return nullcontext(table) if is_frame(table) or source is None else source.reference(table)


def _name_of(table: Any) -> str:
    from dq_core.engines import is_frame
    from dq_core.engines.database import DatabaseTable

    if isinstance(table, DatabaseTable):
        return table.name
    if is_frame(table):
        return "the other table"
    return table if isinstance(table, str) else "/".join(getattr(table, "path", table))
