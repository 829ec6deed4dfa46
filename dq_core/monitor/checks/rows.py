"""The badges that use the row model: anomalous rows, and drift."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dq_core.errors import DataError
from dq_core.metrics.checks import SuggestedChecks
from dq_core.monitor.options import DRIFT_CHECK
from dq_core.monitor.session import ModelInUse, Subject
from dq_core.storage.batches import ROW_CHECK, Cause, Level, Outcome, Training

if TYPE_CHECKING:
    from dq_core.rows.results import BatchVerdict, DriftReport

# A model that has seen fewer groups cannot tell what groups have in common.
_FEWEST_GROUPS = 3
_MOST_CAUSES = 20
_SCORED_WHOLE, _FIRST_SAMPLE = 50_000, 10_000  # rows. Half a percent of the sample is 50, give or take 7
_NEW_ROWS = f"{ROW_CHECK} of new rows"


@dataclass(frozen=True)
class RowBadge:
    level: Level
    name: str = ROW_CHECK
    question: str = "Are this batch's rows like the good rows seen before?"

    def judge(self, subject: Subject) -> Outcome:
        if not subject.rows and _nothing_else_sees_emptiness(subject):
            cause = Cause((), "empty", "The batch has no rows, and no good batch before it was empty.")
            return Outcome(self.name, "failed", cause.sentence, (cause,))
        frame, new_rows = _rows_to_judge(subject)
        in_use = _model_for(subject)
        if isinstance(in_use, str):
            return Outcome(self.name, "not_judged", in_use)
        try:
            (verdict, drift), note = _judged(subject, in_use, frame, ROW_CHECK), ""
            subject.shared["drift"], subject.noted["drifted"] = drift, bool(drift.drifted)
            training = subject.session.state.training_of(in_use.version.version)
            if not verdict.passed and training and _predates(subject, training):
                note = (
                    " This partition is older than all that the model learned from, and may differ for that."
                )
            if new_rows is not None:
                of_new, _ = _judged(subject, in_use, new_rows, _NEW_ROWS)
                if verdict.passed or not of_new.passed:
                    rows = verdict.sampled_from or verdict.rows
                    verdict, note = of_new, f" The table has grown to {rows:,} rows; these are its new ones."
        except DataError as error:
            return _unreadable(self.name, subject, in_use, error)
        causes = () if verdict.passed else _causes(verdict)
        rows = verdict.sampled_from or verdict.rows
        numbers = _numbers(in_use, drift) | {
            "rows": rows,
            "flagged_rows": round(verdict.flagged_share * rows),
            "flagged_share": verdict.flagged_share,
            "allowed_share": verdict.allowed_share,
        }
        if verdict.sampled_from:
            numbers["scored_rows"] = verdict.rows
        shows_drift = drift.drifted and not subject.session.options.drift_check
        if shows_drift and verdict.passed:
            note += f" Drift, which fails nothing: {', '.join(drift.drifted_columns[:5])}."
        details = (verdict,) if subject.session.options.drift_check else (verdict, drift)
        where = f"{verdict.slice.column} = {verdict.slice.value}" if causes and verdict.slice else ""
        status: Any = "passed" if verdict.passed else "failed"
        return Outcome(
            self.name, status, verdict.summary + note, causes, numbers, slice=where, details=details
        )


@dataclass(frozen=True)
class DriftBadge:
    """Drift alone is no fault: it is the cue to learn from the batch."""

    level: Level = "warning"
    name: str = DRIFT_CHECK
    question: str = "Are this batch's columns distributed as they were in training?"

    def judge(self, subject: Subject) -> Outcome:
        in_use = _model_for(subject)
        if isinstance(in_use, str):
            return Outcome(self.name, "not_judged", in_use)
        try:
            drift = _drift(subject, in_use)
        except DataError as error:
            return Outcome(self.name, "warned", f"The model cannot read this batch. {error}")
        causes = tuple(Cause((each.column,), "drift", each.summary) for each in drift.columns if each.drifted)
        status: Any = "warned" if drift.drifted else "passed"
        return Outcome(self.name, status, drift.summary, causes, _numbers(in_use, drift), details=(drift,))


def _model_for(subject: Subject) -> ModelInUse | str:
    """The model, or why there is none for this batch."""
    state, in_use, group = subject.session.state, subject.session.model, subject.batch.group
    if in_use is None:
        why = (
            state.trainings[-1].summary
            if state.trainings
            else "One is trained once there are enough good rows."
        )
        return f"No model yet, so rows were not scored. {why}"
    training = state.training_of(in_use.version.version)
    if training and 0 < len(training.groups) < _FEWEST_GROUPS and group and group not in training.groups:
        known = " and ".join(filter(None, training.groups)) or "other partitions"
        return f"No model yet for {group}: version {in_use.version.version} knows only {known}."
    subject.noted["model_version"] = in_use.version.version
    return in_use


def _rows_to_judge(subject: Subject) -> tuple[Any, Any]:
    """The rows that count and, of an unpartitioned table that has grown, the new ones among them."""
    if "rows" not in subject.shared:
        subject.shared["rows"] = subject.frame, None
        if not subject.batch.partition:
            from dq_core.monitor.growth import Growth

            growth = Growth(subject.frame, subject.batch, subject.session.state, subject.session.options)
            mark = growth.grew_past(subject.rows)
            subject.noted |= {"highest": growth.highest(), "grew_past": mark}
            subject.shared["rows"] = growth.current_rows(), growth.rows_past(mark) if mark else None
    return subject.shared["rows"]


def _judged(
    subject: Subject, in_use: ModelInUse, frame: Any, name: str
) -> "tuple[BatchVerdict, DriftReport]":
    """``name`` is that of the notes. A large batch is scored whole only if a sample leaves a doubt."""
    from dq_core.engines import wrap
    from dq_core.monitor.checks import flagged

    options, table = subject.session.options, wrap(frame)

    def scored(rows: Any) -> "tuple[BatchVerdict, DriftReport]":
        verdict, drift = in_use.model.check_and_drift(
            rows,
            options.threshold,
            drift_threshold=options.drift_threshold,
            tolerated_share=options.tolerated_share,
            key_columns=options.key_columns,
            redact=subject.redact,
            ignore=options.exclude_columns or (),
        )
        subject.note(name, flagged.Flagged.of(verdict))
        if options.tolerated_share is None:  # else the rule is the user's
            verdict = flagged.against_history(
                verdict, flagged.history(subject.earlier, name), options.sensitivity
            )
        return verdict, drift

    total = subject.rows if frame is subject.frame else table.count()
    if total > _SCORED_WHOLE and table.sample_limit is None and options.tolerated_share is None:
        verdict, drift = scored(table.sample(table.columns, _FIRST_SAMPLE, 0))
        if _is_beyond_doubt(verdict) and not drift.drifted:
            summary = f"In a random sample from {total:,} rows, {verdict.summary}"
            # Rows are named by their place, which is not the same in a sample.
            causes = tuple(replace(each, examples=()) for each in verdict.all_causes)
            shown: Any = {"causes": causes, "all_causes": causes, "worst_rows": ()}
            return replace(verdict, summary=summary, sampled_from=total, **shown), replace(
                drift, sampled_from=total
            )
    return scored(table)


def _is_beyond_doubt(verdict: "BatchVerdict") -> bool:
    return (
        verdict.passed
        and verdict.flagged_share <= verdict.allowed_share / 2
        and verdict.severe <= verdict.allowed_severe_share * verdict.rows / 2
    )


def _drift(subject: Subject, in_use: ModelInUse) -> "DriftReport":
    if "drift" not in subject.shared:
        options = subject.session.options
        subject.shared["drift"] = in_use.model.drift(
            _rows_to_judge(subject)[0],
            threshold=options.drift_threshold,
            redact=subject.redact,
            ignore=options.exclude_columns or (),
        )
    subject.noted["drifted"] = bool(subject.shared["drift"].drifted)
    return subject.shared["drift"]


def _unreadable(name: str, subject: Subject, in_use: ModelInUse, error: DataError) -> Outcome:
    from dq_core.engines import wrap

    present, sentence = wrap(subject.frame).columns, f"The model cannot read this batch. {error}"
    named = tuple(each for each in in_use.model.columns if each not in present) or tuple(
        each for each in in_use.model.columns if repr(each) in sentence
    )
    return Outcome(name, "failed", sentence, (Cause(named, "unreadable", sentence),))


def _causes(verdict: "BatchVerdict") -> tuple[Cause, ...]:
    by_blame = {column: place for place, column in enumerate(verdict.columns)}
    return tuple(
        Cause((each.column,), each.kind, f"{each.column}: {each.kind} in {each.rows:,} rows.", each.rows)
        for each in sorted(verdict.causes[:_MOST_CAUSES], key=lambda each: by_blame[each.column])
    )


def _numbers(in_use: ModelInUse, drift: "DriftReport") -> dict[str, float]:
    furthest = max((float(column.score) for column in drift.columns), default=0.0)
    return {"model_version": in_use.version.version, "drift": furthest}


def _predates(subject: Subject, training: Training) -> bool:
    """Whether the model learned only from batches later than this one."""
    learned = set(training.batches)
    return bool(learned) and not any(
        record.batch.id in learned and record.batch.time <= subject.batch.time
        for record in subject.session.state.batches
    )


def _nothing_else_sees_emptiness(subject: Subject) -> bool:
    suggested = any(isinstance(check, SuggestedChecks) for check in subject.session.options.metric_checks())
    return not suggested and not any(record.good and record.rows == 0 for record in subject.earlier)
