"""Prints the CPU seconds of Evidently's report on two Parquet files. It runs in an environment of its own."""

import sys
import time

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset, DataSummaryPreset

current, reference = map(pd.read_parquet, sys.argv[1:])


def seconds(rows: int) -> float:
    start = time.process_time()
    Report([DataSummaryPreset(), DataDriftPreset()], include_tests=True).run(current[:rows], reference[:rows])
    return time.process_time() - start


seconds(500)  # what it imports on first use is not timed
print(seconds(max(len(current), len(reference))))
