"""Measure a batch, judge it against its history, and store it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from dq_core.engines import wrap
from dq_core.engines.periods import Every, Periods
from dq_core.engines.protocol import Frame
from dq_core.errors import ConfigError, DataError
from dq_core.metrics.analyzers.base import Analyzer, names
from dq_core.metrics.analyzers.counts import Size
from dq_core.metrics.checks import Check, MetricCheck, SuggestedChecks
from dq_core.metrics.keys import ResultKey, has_tags
from dq_core.metrics.ledger import Decisions, Ledger, Ledgers, Repository, Track, instant
from dq_core.metrics.measurement import Metric, measure, measure_periods
from dq_core.metrics.records import metric_records
from dq_core.metrics.redaction import Redaction
from dq_core.metrics.results import CheckResult, Verdict, VerificationResult
from dq_core.metrics.series import Comparison
from dq_core.metrics.shapes.log import ShapeLog
from dq_core.metrics.shapes.result import SuggestedResult
from dq_core.metrics.shapes.watch import Watch
from dq_core.metrics.suggestions import plain_check

# Of a table's past, suggested checks keep faults in these latest periods out of the baseline. What came
# before is taken as it is, and is judged only if its result is read.
JUDGED_AT_ONCE = 30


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
    completed = [MetricCheck(each) if isinstance(each, Analyzer) else each for each in checks]
    verifier = Verifier(completed, repository=repository, decisions=decisions)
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
        self._logs: dict[str, ShapeLog] = {}
        self._unstored: set[ResultKey] = set()
        # Of suggested checks, the size is a plain one.
        self._plain = [
            each if isinstance(each, MetricCheck) else plain_check(Size(), each) for each in self.checks
        ]
        depths = [each.depth for each in self._plain]
        # A few to spare, for the key itself and for points that are excluded or have no value.
        self._batches = None if None in depths else max(filter(None, depths)) + 20

    def verify(self, key: ResultKey, frame: Any, redact: Collection[str] = ()) -> VerificationResult:
        """Judge one batch. Nothing is stored before :meth:`save`."""
        table = None if frame is None else wrap(frame)
        watches = self._watches(table, _checked_key(key), redact, None)
        measured = {key: measure(table, self._analyzers(watches), now=key.time)}
        return self._judge_all(measured, watches, redact)[0]

    def fill(
        self,
        frame: Any,
        periods: Periods,
        tags: Mapping[str, str] | None,
        redact: Collection[str] = (),
        unfinished: Collection[datetime] = (),
    ) -> list[VerificationResult]:
        """Judge each period of a table as a batch, oldest first. The ``unfinished`` are not stored."""
        self._unstored |= {ResultKey(start, tags) for start in unfinished}
        table = wrap(frame)
        watches = self._watches(table, ResultKey(None, tags), redact, periods)
        measured = measure_periods(table, self._analyzers(watches), periods)
        return self._judge_all(
            {ResultKey(time, tags): each for time, each in measured.items()}, watches, redact
        )

    def save(self) -> None:
        self.ledgers.save()

    def _watches(
        self, table: Frame | None, key: ResultKey, redact: Collection[str], periods: Periods | None
    ) -> dict[int, Watch]:
        """By the place of the suggested check."""
        suggested = {
            place: each for place, each in enumerate(self.checks) if isinstance(each, SuggestedChecks)
        }
        if not suggested:
            return {}
        if table is None:
            raise DataError("Suggested checks need a table.")
        log = self._logs.setdefault(key.tags_text, ShapeLog(self.ledgers, key))
        return {
            place: Watch(each, table, self.ledgers, log, names(redact), periods)
            for place, each in suggested.items()
        }

    def _analyzers(self, watches: Mapping[int, Watch]) -> list[Analyzer]:
        return [
            *(each.analyzer for each in self._plain),
            *(one for each in watches.values() for one in each.analyzers),
        ]

    def _judge_all(
        self,
        measured: Mapping[ResultKey, list[Metric]],
        watches: Mapping[int, Watch],
        redact: Collection[str],
    ) -> list[VerificationResult]:
        keys, metrics, start = list(measured), list(measured.values()), len(self._plain)
        for place, watch in watches.items() if keys else ():
            own, start = slice(start, start + len(watch.analyzers)), start + len(watch.analyzers)
            with self.ledgers.afresh(keys[0]):
                ledger = self._ledger(keys[0].tags_text, self._plain[place], keys[0])
                watch.describe(
                    keys,
                    [each[place].value or 0 for each in metrics],
                    [each[own] for each in metrics],
                    ledger,
                )
        results = []
        for batch, key in enumerate(keys):
            with self.ledgers.afresh(key):
                results.append(
                    self._judge_batch(
                        key, metrics[batch], watches, batch, len(keys) - batch <= JUDGED_AT_ONCE, redact
                    )
                )
        return results

    def _judge_batch(
        self,
        key: ResultKey,
        metrics: list[Metric],
        watches: Mapping[int, Watch],
        batch: int,
        at_once: bool,
        redact: Collection[str],
    ) -> VerificationResult:
        results: list[CheckResult] = []
        found: dict[Analyzer, tuple[Metric, list[Verdict]]] = {}
        for place, (check, plain, metric) in enumerate(zip(self.checks, self._plain, metrics, strict=False)):
            if isinstance(check, SuggestedChecks):
                shapes = partial(watches[place].judge, batch) if metric.value else lambda: None
                result = SuggestedResult(check, partial(self._judge_size, plain, metric, key), shapes)
                verdicts = [result.size] if at_once else []
                results.append(result)
            else:
                metric, verdicts = self._judge(plain, metric, key, redact)
                results.append(CheckResult(check, (metric,), tuple(verdicts)))
            found.setdefault(metric.analyzer, (metric, []))[1].extend(verdicts)
        # Only now, so that no check finds what another has stored for this key.
        judged = {place: results[place].shapes if at_once else None for place in watches}  # type: ignore[attr-defined]
        if key in self._unstored:
            return VerificationResult(key, tuple(results))
        for place in (place for place in watches if metrics[place].value):
            watches[place].store(batch, judged[place])
        for analyzer, (metric, verdicts) in found.items():
            kind = "suggested" if watches and analyzer == Size() else "metric"
            self.ledgers.add(list(metric_records(key, metric, verdicts, kind)))
        return VerificationResult(key, tuple(results))

    def _judge_size(self, check: MetricCheck, metric: Metric, key: ResultKey) -> Verdict:
        comparison = self._compare(check, metric, key)
        (verdict,) = comparison.verdicts()
        earlier = comparison.own.between(("", ""), comparison.restart, instant(key.time))
        were_right = (earlier["accepted"] | (earlier["status"] != "anomaly")) & ~earlier["excluded"]
        if metric.value != 0 or verdict.accepted:
            return verdict
        if not (earlier["value"][were_right] == 0).any():
            return replace(
                verdict,
                status="anomaly",
                message="The batch has no rows, and no good batch before it was empty.",
            )
        return verdict

    def _judge(
        self, check: MetricCheck, metric: Metric, key: ResultKey, redact: Collection[str]
    ) -> tuple[Metric, list[Verdict]]:
        """The metric as it may be shown, and its verdicts."""
        comparison = self._compare(check, metric, key)
        redaction = Redaction.of(check.analyzer, names(redact))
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


def _checked_key(key: ResultKey) -> ResultKey:
    if not isinstance(key, ResultKey):
        raise ConfigError(f"Expected a key, such as ResultKey(time, tags), not {key!r}.")
    return key
