"""The suggested checks on real batches: how many ordinary ones pass, and how many damaged ones fail."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import dq_core as dq
from benchmarks.figures import Figure
from benchmarks.metric_batches import damage, flights_by_day, stays_by_week

CHECKS = [dq.SuggestedChecks()]


def judged(name: str, batches: list, numbers: list[str], texts: list[str], **target) -> Iterator[Figure]:
    repository = dq.InMemoryRepository()
    results = dq.verify_many(
        [(dq.ResultKey(time), rows) for time, rows in batches], CHECKS, repository=repository
    )
    detail = f"{len(results)} batches, {len(results[-1].verdicts)} series"
    yield Figure(
        f"{name}: ordinary batches passed", np.mean([each.passed for each in results]), detail, **target
    )

    caught = defaultdict(list)
    passed = [position for position, result in enumerate(results) if result.passed and position >= 14]
    for position in passed[:: len(passed) // 12]:
        for kind, rows in damage(batches[position][1], numbers, texts, seed=position).items():
            result = dq.verify(rows, CHECKS, repository=repository, key=results[position].key, save=False)
            caught[kind].append(not result.passed)
    missed = ", ".join(f"{kind} {np.mean(found):.2f}" for kind, found in caught.items() if not all(found))
    yield Figure(f"{name}: damaged batches failed", np.mean(list(caught.values())), missed)


def figures() -> Iterator[Figure]:
    numbers = ["distance", "air_time", "dep_time", "dep_delay", "arr_delay", "hour"]
    yield from judged("flights by day", flights_by_day(), numbers, ["origin", "carrier"], at_least=0.95)
    numbers = ["avg_price_per_room", "lead_time", "adults"]
    yield from judged("hotel stays by week", stays_by_week(), numbers, ["meal", "market_segment"])
