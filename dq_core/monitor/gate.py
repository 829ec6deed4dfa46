"""The test that a new model passes to become the champion."""

from dataclasses import dataclass

import pyarrow as pa

from dq_core.errors import DataError
from dq_core.monitor.options import MonitorOptions
from dq_core.rows.evaluation import evaluate
from dq_core.rows.model import RowModel
from dq_core.rows.results import Evaluation

_LEAST_RECALL = 0.2
_RECALL_LOSS = 0.15


@dataclass(frozen=True)
class Gate:
    passed: bool
    summary: str
    figures: dict[str, float]


def judge(candidate: RowModel, champion: RowModel | None, good: pa.Table, options: MonitorOptions) -> Gate:
    """Try both models on recent good rows that the candidate has not seen, clean and with planted faults."""
    ours = evaluate(candidate, good, threshold=options.threshold)
    nominal = 1 - options.threshold / 100
    most_alarms = options.max_false_alarms
    if most_alarms is None:
        most_alarms = 2 * nominal + 0.02 + 3 / ours.rows
    figures = {
        "gate_rows": ours.rows,
        "gate_false_alarms": ours.false_alarm_share,
        "gate_recall": ours.recall,
    }

    # The forest alone sees few planted faults, however well it is trained.
    least_recall = _LEAST_RECALL if options.detector == "auto" else 0.0
    if theirs := _evaluate(champion, good, options):
        figures |= {"champion_false_alarms": theirs.false_alarm_share, "champion_recall": theirs.recall}
        # A champion that flags good rows finds faults for free, and sets no standard.
        # Nor does one that watches other columns, or in another way.
        alike = (
            champion
            and champion.detector == candidate.detector
            and all(map(options.watches, champion.columns))
        )
        if theirs.false_alarm_share <= most_alarms and alike:
            least_recall = theirs.recall - _RECALL_LOSS - ours.planted**-0.5 if ours.planted else 0.0
    if options.min_recall is not None:
        least_recall = options.min_recall
    figures |= {"gate_max_false_alarms": most_alarms, "gate_min_recall": max(least_recall, 0.0)}

    return Gate(
        passed=ours.false_alarm_share <= most_alarms and (not ours.planted or ours.recall >= least_recall),
        summary=(
            f"It flagged {ours.false_alarm_share:.1%} of {ours.rows:,} recent good rows (at most "
            f"{most_alarms:.1%} allowed) and found {ours.recall:.0%} of {ours.planted:,} planted faults "
            f"(at least {max(least_recall, 0):.0%} needed)."
        ),
        figures=figures,
    )


def _evaluate(model: RowModel | None, good: pa.Table, options: MonitorOptions) -> Evaluation | None:
    try:
        return evaluate(model, good, threshold=options.threshold) if model else None
    except DataError:  # the table's columns have changed since it was trained
        return None
