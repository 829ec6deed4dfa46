"""Measure a batch, judge it against its history, and store it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dq_core.errors import ConfigError
from dq_core.metrics import suggestions
from dq_core.metrics.analyzers.base import Analyzer, names
from dq_core.metrics.checks import Check, MetricCheck, SuggestedChecks
from dq_core.metrics.keys import ResultKey, has_tags
from dq_core.metrics.ledger import Decisions, Ledger, Ledgers, Repository, Track, instant
from dq_core.metrics.measurement import Metric, measure, measure_periods
from dq_core.metrics.periods import Every, Periods
from dq_core.metrics.records import metric_records
from dq_core.metrics.redaction import Redaction
from dq_core.metrics.results import CheckResult, Verdict, VerificationResult
from dq_core.metrics.series import Comparison
from dq_core.metrics.strategies.auto import AutoStrategy


def verify(
    frame: Any,
    checks: Iterable[Check],
    *,
    repository: Repository,
    key: ResultKey | None = None,
    save: bool = True,
    decisions: Decisions | None = None,
    redact: Collection[str] = (),
) -> VerificationResult:
    """Judge a batch against the earlier batches that have its tags, and store its metrics and verdicts.

    Running a key again replaces the metrics measured; its earlier values are never part of its baseline.

    Args:
        frame: Any supported frame, or None if all metrics are external.
        key: Now and no tags, by default.
        save: Off to judge without storing.
        decisions: "accept", "accept_change", "exclude" or None by key, in the place of the feedback that
            the repository holds for it. "accept_change" also restarts the baselines there. The decision
            on a key plays no part in judging that key.
        redact: No value of these columns is shown or stored. Their numbers are coarsened to steps of 5%,
            and their categories and groups get digests for names.
    """
    batch = (key or ResultKey(), frame)
    return verify_many([batch], checks, repository=repository, save=save, decisions=decisions, redact=redact)[
        0
    ]


def verify_many(
    batches: Iterable[tuple[ResultKey, Any]],
    checks: Iterable[Check],
    *,
    repository: Repository,
    save: bool = True,
    decisions: Decisions | None = None,
    redact: Collection[str] = (),
) -> list[VerificationResult]:
    """Like :func:`verify` for each key and frame, with one commit. Results are in the order given.

    A list is judged oldest first. A generator is judged as it comes, with one frame in memory at a time.
    """
    verifier = Verifier(checks, repository=repository, decisions=decisions)
    numbered: Iterable[tuple[int, tuple[ResultKey, Any]]] = enumerate(batches)
    if isinstance(batches, Sequence):
        numbered = sorted(numbered, key=lambda batch: _checked_key(batch[1][0]).time.timestamp())
    results = {position: verifier.verify(key, frame, redact) for position, (key, frame) in numbered}
    if save:
        verifier.save()
    return [results[position] for position in sorted(results)]


def fill_history(
    frame: Any,
    checks: Iterable[Check | Analyzer],
    *,
    date_column: str,
    repository: Repository,
    tags: Mapping[str, str] | None = None,
    every: Every = "day",
    timezone: str = "UTC",
    decisions: Decisions | None = None,
    redact: Collection[str] = (),
) -> list[VerificationResult]:
    """Store a table's past as if each period had been a batch, so that checks are useful on day one.

    The table is scanned as for one batch, however many periods it has. Each key is the start of a
    period; periods without rows get none. Returns their results, oldest first.
    """
    periods = Periods(date_column, every, timezone)
    checks = [MetricCheck(each) if isinstance(each, Analyzer) else each for each in checks]
    verifier = Verifier(checks, repository=repository, decisions=decisions)
    results = verifier.fill(frame, periods, tags, redact)
    verifier.save()
    return results


class Verifier:
    """Judges batches one after another, each with those before it, and stores them in one commit."""

    def __init__(
        self, checks: Iterable[Check], *, repository: Repository, decisions: Decisions | None = None
    ) -> None:
        self.checks = [checks] if isinstance(checks, Check) else list(checks)
        for check in self.checks:
            if not isinstance(check, Check):
                raise ConfigError(f"Expected a check, such as MetricCheck(Size()), not {check!r}.")
        if not self.checks:
            raise ConfigError("There are no checks. Give some, or [SuggestedChecks()].")
        self.ledgers = Ledgers(repository, decisions)
        self.redact: tuple[str, ...] = ()
        depths = [
            each.depth if isinstance(each, MetricCheck) else AutoStrategy.lookback for each in self.checks
        ]
        # A few to spare, for the key itself and for points that are excluded or have no value.
        self._batches = None if None in depths else max(filter(None, depths)) + 20

    def verify(self, key: ResultKey, frame: Any, redact: Collection[str] = ()) -> VerificationResult:
        self.redact = names(redact)  # type: ignore[arg-type]
        with self.ledgers.afresh(_checked_key(key)):
            expanded = self.expand(frame, key)
            analyzers = [check.analyzer for each in expanded for check in each]
            return self.judge(key, expanded, measure(frame, analyzers, now=key.time))

    def fill(
        self, frame: Any, periods: Periods, tags: Mapping[str, str] | None, redact: Collection[str] = ()
    ) -> list[VerificationResult]:
        self.redact = names(redact)  # type: ignore[arg-type]
        expanded = self.expand(frame, None)
        measured = measure_periods(frame, [check.analyzer for each in expanded for check in each], periods)
        results = []
        for time, metrics in measured.items():
            with self.ledgers.afresh(key := ResultKey(time, tags)):
                results.append(self.judge(key, expanded, metrics))
        return results

    def save(self) -> None:
        self.ledgers.save()

    def expand(self, frame: Any, key: ResultKey | None) -> list[list[MetricCheck]]:
        """The plain checks that each check stands for."""

        def suggest(check: SuggestedChecks) -> list[MetricCheck]:
            check = replace(check, redact=(*check.redact, *self.redact))
            if key is None:
                return suggestions.expand(check, frame)
            ledger = self.ledgers.get(key.tags_text, key.time, self._batches)
            return suggestions.expand(check, frame, key.time, suggestions.watched(ledger, key.time))

        return [[check] if isinstance(check, MetricCheck) else suggest(check) for check in self.checks]

    def judge(
        self, key: ResultKey, expanded: list[list[MetricCheck]], metrics: list[Metric]
    ) -> VerificationResult:
        """``metrics`` has one entry for each of the expanded checks."""
        remaining, results = iter(metrics), []
        for check, plain in zip(self.checks, expanded, strict=True):
            judged = [self._judge(each, next(remaining), key) for each in plain]
            verdicts = tuple(verdict for _, found in judged for verdict in found)
            results.append(CheckResult(check, tuple(metric for metric, _ in judged), verdicts))
        result = VerificationResult(key, tuple(results))
        self._remember(result)
        return result

    def _judge(self, check: MetricCheck, metric: Metric, key: ResultKey) -> tuple[Metric, list[Verdict]]:
        """The metric as it may be shown, and its verdicts."""
        comparison = self._compare(check, metric, key)
        redaction = Redaction.of(check.analyzer, self.redact)
        if redaction is None:
            return metric, comparison.verdicts()
        shown = redaction.metric(metric)
        # A fixed limit needs no history, so it can be held against the exact number.
        judged = replace(redaction, numbers=False).metric(metric) if check.lookback == 0 else shown
        own, track = redaction.track(comparison.own), redaction.track(comparison.track)
        verdicts = replace(comparison, metric=judged, own=own, track=track).verdicts()
        return shown, [redaction.verdict(each) for each in verdicts]

    def _compare(self, check: MetricCheck, metric: Metric, key: ResultKey) -> Comparison:
        analyzer, own = check.analyzer.id, self._ledger(key.tags_text, check, key)
        track = own.tracks[analyzer]
        if check.with_tags is not None:
            shared = [tags for tags in self.ledgers.tag_sets() if has_tags(tags, check.with_tags)]
            track = Track.merge([self._ledger(tags, check, key).tracks[analyzer] for tags in shared])
        return Comparison(
            check, metric, key.time, own.tracks[analyzer], track, own.start(analyzer, instant(key.time))
        )

    def _ledger(self, tags: str, check: MetricCheck, key: ResultKey) -> Ledger:
        ledger = self.ledgers.get(tags, key.time, self._batches)
        # The latest batches may be another check's, later than this one's bounds, or of no use to it.
        usable = ledger.tracks[check.analyzer.id].usable_before(instant(key.time))
        if usable < (check.depth or 0) or check.before is not None:
            return self.ledgers.get(tags, key.time, None)
        return ledger

    def _remember(self, result: VerificationResult) -> None:
        verdicts: defaultdict[Analyzer, list[Verdict]] = defaultdict(list)
        for verdict in result.verdicts:
            verdicts[verdict.analyzer].append(verdict)
        suggested = {
            metric.analyzer
            for each in result.checks
            if isinstance(each.check, SuggestedChecks)
            for metric in each.metrics
        }
        for analyzer, metric in {metric.analyzer: metric for metric in result.metrics}.items():
            kind = "suggested" if analyzer in suggested else "metric"
            self.ledgers.add(list(metric_records(result.key, metric, verdicts[analyzer], kind)))


def _checked_key(key: ResultKey) -> ResultKey:
    if not isinstance(key, ResultKey):
        raise ConfigError(f"Expected a key, such as ResultKey(time, tags), not {key!r}.")
    return key
