"""Two rows yesterday, five today: more than twice as many is an anomaly."""

from datetime import UTC, datetime, timedelta

import pandas as pd

import dq_core as dq

repository = dq.InMemoryRepository()  # or dq.DeltaRepository("some/folder")
checks = [dq.MetricCheck(dq.Size(), dq.RelativeRateOfChangeStrategy(max_rate_increase=2.0))]
now = datetime.now(UTC).replace(microsecond=0)

yesterday = pd.DataFrame({"product": ["lamp", "desk"]})
dq.verify(yesterday, checks, repository=repository, key=dq.ResultKey(now - timedelta(days=1)))

today = pd.DataFrame({"product": ["lamp", "desk", "chair", "shelf", "rug"]})
result = dq.verify(today, checks, repository=repository, key=dq.ResultKey(now))

if not result.passed:
    print("Anomaly:", result.message)
print(repository.load().to_string(index=False))
