"""Judging each new period of a table as a batch, and making one verdict of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from dq_core.columns import Role
from dq_core.columns.wording import listed
from dq_core.engines.kinds import TIMES
from dq_core.metrics.analyzers.base import Aggregation
from dq_core.metrics.analyzers.statistics import Freshness
from dq_core.metrics.checks import Check, MetricCheck, SuggestedChecks
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.results import Verdict, VerificationResult
from dq_core.metrics.verification import JUDGED_AT_ONCE
from dq_core.monitor.checks import Badge, DriftBadge, MetricBadge, RowBadge
from dq_core.monitor.session import Subject
from dq_core.monitor.slicing.lateness import OLDEST_AGE, WHOLE
from dq_core.monitor.slicing.progress import NOTE, Progress
from dq_core.monitor.slicing.slices import FAULTY_TOTALS, Slices
from dq_core.storage.batches import Cause, Outcome

_TOLD = 2  # periods in a summary
_FEWEST_ROWS = 30  # of an unfinished period, for anything to be said of it
# Factors beyond which a metric is wrong although its period is not comparable with those before.
_BEYOND_TIME_OF_DAY, _BEYOND_UPDATES = 20, 3
_BY_GRAVITY = ("not_judged", "passed", "warned", "failed")


class PeriodJudge:
    """Takes over the badges that are about rows and metrics. The others see the whole table."""

    def __init__(self, subject: Subject, slices: Slices) -> None:
        self._subject, self._slices, self._session = subject, slices, subject.session
        options = self._session.options
        # A limit that was set for a whole table must not come to hold for each day of it unasked.
        sliced = [
            check
            for check in options.metric_checks()
            if isinstance(check, SuggestedChecks) or (options.time_column and _can_be_split(check))
        ]
        self._checks = [check for check in sliced if check.name in self._session.selected]
        self._suggested = next((check.name for check in sliced if isinstance(check, SuggestedChecks)), None)
        subject.whole_table_checks = [each for each in subject.whole_table_checks if each not in self._checks]
        if self._checks and not slices.fills_history:
            tags = ResultKey(tags={**slices.known.series, "dataset": self._session.name}).tags_text
            slices.fills_history = tags not in self._session.stores.repository.tag_sets()
        self._parts: dict[str, Subject] = {}
        self._taken: list[str] = []
        self._failed: set[str] = set()
        self._short: set[str] = set()
        self._restart = ""

    def takes(self, badge: Badge) -> bool:
        return isinstance(badge, RowBadge | DriftBadge) or any(
            badge.name == each.name for each in self._checks
        )

    def judge(self, badge: Badge) -> Outcome:
        slices = self._slices
        self._taken.append(badge.name)
        judged = {label: self._outcome(badge, label) for label in slices.due}
        outcomes = {label: outcome for label, outcome in judged.items() if outcome}
        self._failed |= {label for label, outcome in outcomes.items() if not outcome.passed}
        sees_totals = badge.name == self._suggested or (not self._suggested and isinstance(badge, RowBadge))
        outcome = self._joined(badge, outcomes, [*slices.faults, *slices.gaps] if sees_totals else [])
        if badge.name == self._suggested:
            told = " ".join(filter(None, [outcome.summary, self._about_the_past(badge.name)]))
            return replace(
                outcome, summary=told, numbers={**outcome.numbers, "table_rows": slices.totals.rows}
            )
        return outcome

    def leave_notes(self, outcomes: Mapping[str, Outcome]) -> None:
        """The periods count as judged from here on, unless no check of theirs could judge them."""
        slices, subject = self._slices, self._subject
        for label in sorted(self._parts, key=lambda label: (label not in slices.unfinished, label)):
            noted = self._parts[label].noted
            drifted = subject.noted.get("drifted") or (
                noted.get("drifted") and label not in slices.unfinished
            )
            notes = subject.noted.get("notes", {}) | noted.get("notes", {})
            subject.noted |= noted | {"drifted": bool(drifted), "notes": notes}
        same = self._session.state.get(subject.batch.id)
        if not self._taken or any(outcomes[name].error for name in self._taken):
            if not (
                slices.known.finished or (same and NOTE in same.notes)
            ):  # the column is settled, at least
                subject.note(NOTE, replace(slices.known, front=slices.front))
            return
        if same and not same.outcomes.keys() <= outcomes.keys():  # another step ran the other checks
            self._failed.update(label for label in Progress.latest([same]).failed if label in slices.due)
        subject.note(NOTE, slices.progress(sorted(self._failed), sorted(self._short), self._restart))
        if slices.faults:
            subject.note(FAULTY_TOTALS, slices.totals)

    def _outcome(self, badge: Badge, label: str) -> Outcome | None:
        slices = self._slices
        is_unfinished = label in slices.unfinished
        if is_unfinished and not (isinstance(badge, RowBadge) or badge.name == self._suggested):
            return None
        if label not in self._parts:
            batch = replace(self._subject.batch, partition=label, series=slices.known.series)
            self._parts[label] = replace(
                self._subject,
                batch=batch,
                frame=slices.rows_of(label),
                rows=slices.counts[label],
                slices=None,
                noted={},
                shared={},
            )
        part = self._parts[label]
        if isinstance(badge, MetricBadge):
            part.verification = self._results[label]
            outcome = badge.judge(part)
            return self._allowing_for_age(outcome, label) if badge.name == self._suggested else outcome
        scored = part.frame.count()
        if not scored or (is_unfinished and scored < _FEWEST_ROWS):
            return None
        outcome = badge.judge(part)
        if scored < part.rows and outcome.status != "not_judged":
            said = f"Only a random sample of {scored:,} of its {part.rows:,} rows was scored."
            numbers = {**outcome.numbers, "sampled_from": part.rows}
            return replace(outcome, summary=f"{outcome.summary} {said}", numbers=numbers)
        return outcome

    @cached_property
    def _results(self) -> dict[str, VerificationResult]:
        """Every period's metrics, from one grouped scan."""
        slices, subject = self._slices, self._subject
        tags = {**slices.known.series, "dataset": self._session.name}
        unfinished = [slices.known.start(label) for label in slices.unfinished]
        results = self._session.verifier(self._checks).fill(
            slices.rows, slices.periods, tags, subject.redact, unfinished
        )
        return {slices.known.label(result.key.time): result for result in results}

    def _allowing_for_age(self, outcome: Outcome, label: str) -> Outcome | None:
        """Without the causes that come of the period's being young. It is judged again when it is older."""
        slices, result = self._slices, outcome.details[0]
        age, size = slices.ages.get(label, OLDEST_AGE), result.size
        arrived, is_unfinished = slices.lateness.arrived(age), label in slices.unfinished
        is_low = size.lower is not None and size.value < size.lower
        awaits_rows = is_low and size.value >= slices.lateness.least_rows(age, size.lower, size.expected)
        dropped = {"size"} if awaits_rows or (is_low and slices.has_only_lost_updated_rows(label)) else set()
        causes, why = [each for each in outcome.causes if each.kind not in dropped], ""
        if slices.rows_move:  # an updated row brings its old values again, which the table's past cannot show
            own = {name for name, role in self._subject.roles.items() if role != Role.CATEGORY}
            causes = [each for each in causes if each.kind != "new" or own.isdisjoint(each.columns)]
            causes = [each for each in causes if each.kind != "repeated"]
        if awaits_rows or is_unfinished or (age == 1 if arrived is None else arrived < WHOLE):
            times = {name for name, kind in slices.rows.column_kinds().items() if kind in TIMES}
            causes = [each for each in causes if each.kind == "missing" or times.isdisjoint(each.columns)]
            why = f"It has {slices.counts[label]:,} rows so far, and is judged again when more have come."
        if is_unfinished:
            enough = slices.counts[label] >= _FEWEST_ROWS
            wrong = _blatant(result.failures, _BEYOND_TIME_OF_DAY) if enough else set()
            causes = [
                each for each in causes if each.kind in ("size", "duplicates") or wrong & {*each.columns}
            ]
            if not causes:
                return None
        elif slices.rows_move and not slices.known.finished and causes:
            # Older periods hold only the rows that were never updated again.
            wrong = _blatant(result.failures, _BEYOND_UPDATES)
            if not (is_low or any(each.kind == "duplicates" or wrong & {*each.columns} for each in causes)):
                self._restart = label
                why = "Updates have changed the earlier periods, so the history starts here."
                return Outcome(outcome.name, "not_judged", why)
        if len(causes) == len(outcome.causes):
            return outcome
        self._short |= {label} if why and not is_unfinished else set()
        if causes:
            return replace(outcome, summary=_sentences(causes), causes=tuple(causes))
        return Outcome(outcome.name, "passed", why or "Its metrics are as expected.", numbers=outcome.numbers)

    def _joined(self, badge: Badge, outcomes: dict[str, Outcome], faults: list[Cause]) -> Outcome:
        """The gravest period gives the evidence. Of equals, that is the newest that is finished."""
        slices = self._slices
        ranked = sorted(
            outcomes,
            key=lambda label: (
                _BY_GRAVITY.index(outcomes[label].status),
                label not in slices.unfinished,
                label,
            ),
            reverse=True,
        )
        joined = outcomes[ranked[0]] if ranked else Outcome(badge.name, "not_judged", "")
        failing = [label for label in ranked if outcomes[label].status in ("failed", "warned")]
        sentences = [cause.sentence for cause in faults]
        for label in failing[:_TOLD] or ranked[: not faults]:
            so_far = ", so far" * (label in slices.unfinished)
            sentences.append(f"{slices.known.column} {label}{so_far}: {outcomes[label].summary}")
        if rest := failing[_TOLD:] or (not failing and not faults and ranked[1:]):
            verb = "failed" if failing else "judged"
            sentences.append(f"Also {verb}: {_some(rest)}.")
        causes = (*faults, *(cause for label in failing for cause in outcomes[label].causes))
        status: Any = "failed" if faults else joined.status
        summary = " ".join(sentences) or f"No {slices.known.every} of {slices.known.column} is finished yet."
        return replace(joined, status=status, summary=summary, causes=tuple(dict.fromkeys(causes)))

    def _about_the_past(self, name: str) -> str:
        slices = self._slices
        # Where updates have changed the past, its newest periods stand out for being the least changed.
        if not (slices.fills_history and slices.due) or self._restart:
            return ""
        past = [label for label in self._results if label < slices.due[0]]
        odd = [
            label
            for label in past[len(slices.due) - JUDGED_AT_ONCE :]
            if not next(each for each in self._results[label].checks if each.name == name).passed
        ]
        self._failed.update(odd)
        filled = f"The history was filled with {len(past):,} earlier {slices.known.every}s."
        return f"{filled} Not learned from, as they stand out: {_some(odd)}." if odd else filled * bool(past)


def _can_be_split(check: Check) -> bool:
    analyzer = check.analyzer if isinstance(check, MetricCheck) else None
    return isinstance(analyzer, Aggregation) and not isinstance(analyzer, Freshness)


def _blatant(failures: Iterable[Verdict], factor: float) -> set[str]:
    """The columns whose completeness or mean is off by a factor, which no mix of ordinary rows explains."""
    columns = set()
    for each in failures:
        if each.analyzer.labels[2] in ("Mean", "Completeness") and each.expected and each.value is not None:
            is_steady = each.lower is not None and each.lower / each.expected > 1 / 4
            ratio = abs(each.value / each.expected)
            if is_steady and (ratio >= factor or ratio <= 1 / max(factor, _BEYOND_TIME_OF_DAY)):
                columns.add(each.analyzer.labels[1])
    return columns


def _sentences(causes: list[Cause]) -> str:
    return " ".join(cause.sentence for cause in causes[:3])


def _some(labels: list[str]) -> str:
    labels = sorted(labels)
    return listed(labels if len(labels) <= 3 else [*labels[-2:], f"{len(labels) - 2} earlier ones"])
