"""The result of the suggested checks on one batch."""

import math
from collections.abc import Callable
from functools import cached_property

from dq_core.columns.wording import listed
from dq_core.metrics.checks import SuggestedChecks
from dq_core.metrics.measurement import Metric
from dq_core.metrics.results import CheckResult, Finding, Verdict
from dq_core.metrics.shapes.comparison import ShapeComparison

_TOLD = 3  # causes in a message


class SuggestedResult(CheckResult):
    """Judges and words only when asked, as a filled history has thousands of these."""

    def __init__(
        self,
        check: SuggestedChecks,
        size: Callable[[], Verdict],
        shapes: Callable[[], ShapeComparison | None],
    ) -> None:
        vars(self).update(check=check, _judge_size=size, _judge_shapes=shapes)

    @cached_property
    def size(self) -> Verdict:
        return vars(self).pop("_judge_size")()

    @cached_property
    def shapes(self) -> ShapeComparison | None:
        """None for a batch without rows."""
        return vars(self).pop("_judge_shapes")()

    @cached_property
    def verdicts(self) -> tuple[Verdict, ...]:
        return (self.size, *(self.shapes.verdicts if self.shapes else ()))

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        plain = (each for each in self.verdicts if not each.part and each.value is not None)
        return tuple(Metric(each.analyzer, each.value) for each in plain)

    @property
    def passed(self) -> bool:
        return not self.causes

    @property
    def judged(self) -> bool:
        return self.size.status != "not_evaluated" or bool(
            self.shapes and (self.shapes.statistics or self.causes)
        )

    @cached_property
    def causes(self) -> tuple[Finding, ...]:
        found, size = self.shapes.findings if self.shapes else [], self.size
        if size.passed:
            return tuple(found)
        rows = None if size.value is None or size.expected is None else round(abs(size.value - size.expected))
        of_size = Finding((), "empty" if size.value == 0 else "size", _of_size(size), rows)
        # Rows that came twice explain the size, and so do rows that a filter lost.
        explained = [each for each in found[:1] if each.kind in ("duplicates", "repeated", "lost")]
        return (*explained, of_size, *found[len(explained) :])

    @property
    def message(self) -> str:
        sentences = [each.sentence for each in self.causes[:_TOLD]]
        if rest := self.causes[_TOLD:]:
            names = list(dict.fromkeys(name for each in rest for name in each.columns))
            named = names if len(names) <= 5 else [*names[:4], f"{len(names) - 4} more columns"]
            sentences += [f"{listed(named)} also changed."] if named else []
        if not self.judged:
            sentences = ["No metric is judged yet.", self.size.message]
        elif not sentences:
            count = (self.size.status != "not_evaluated") + (self.shapes.statistics if self.shapes else 0)
            accepted = [
                each.message
                for each in self.verdicts
                if each.accepted and each.message.endswith("accepted it.")
            ]
            sentences = accepted[:_TOLD] or [
                f"All {count:,} metrics are as expected." if count > 1 else self.size.message
            ]
        levels = ["the size"] * (self.size.change == "new level") + (
            self.shapes.new_levels if self.shapes else []
        )
        if levels:
            sentences.append(f"A change in {listed(levels[:5])} has lasted, and is now taken as a new level.")
        return " ".join(sentences)


def _of_size(size: Verdict) -> str:
    """In whole rows, with the strategy's note."""
    if not size.value or size.lower is None or size.upper is None:
        return size.message
    least, most = max(math.ceil(size.lower), 1), math.floor(size.upper)
    expected = f"{least:,} to {most:,}" if least < most else f"{max(round(size.upper), 0):,}"
    note = size.message.partition("). ")[2]
    return f"Size is {size.value:,.0f} row{'s' * (size.value != 1)}; expected {expected}. {note}".strip()
