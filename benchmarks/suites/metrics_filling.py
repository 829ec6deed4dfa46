"""``fill_history`` with the suggested checks, beside pandas' summary of each day."""

import tempfile
from collections.abc import Iterator
from functools import partial

import pandas as pd

import dq_core as dq
from benchmarks.figures import Figure, cost, seconds
from benchmarks.tables import flights


def years(count: int) -> pd.DataFrame:
    """The flights of 2013 with their date, which makes 20 columns, repeated for each year."""
    table = flights().assign(date=pd.to_datetime(flights()[["year", "month", "day"]]))
    later = (pd.Timedelta(days=365 * each) for each in range(count))
    return pd.concat(
        [table.assign(date=table["date"] + each, time_hour=table["time_hour"] + each) for each in later],
        ignore_index=True,
    )


def fill(table: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        repository = dq.DeltaRepository(folder)
        dq.fill_history(table, [dq.SuggestedChecks()], date_column="date", repository=repository)


def figures() -> Iterator[Figure]:
    table = years(1)
    one, baseline = seconds(partial(fill, table)), seconds(lambda: table.groupby("date").describe(), runs=1)
    yield cost(
        "a year of 20 columns, beside groupby(day).describe()", ours=one, baseline=baseline, at_most=0.3
    )
    yield cost(
        "ten years, beside one", ours=seconds(partial(fill, years(10)), runs=1), baseline=one, at_most=10
    )
