"""Scoring on Spark, beside scikit-learn and shap behind a pandas UDF. The baselines take minutes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import dq_core
from benchmarks.figures import Figure, speed_up
from benchmarks.recipe import Recipe, shuffled_flights
from benchmarks.spark import CORES, ROWS, drain, on_spark, wall_seconds


def with_libraries(frame: DataFrame, recipe: Recipe, explain_from: float) -> DataFrame:
    @F.pandas_udf("score double, contributions array<double>")
    def score(rows: pd.DataFrame) -> pd.DataFrame:
        scores, contributions = recipe.score(rows), np.full(len(rows), None)
        if len(flagged := np.flatnonzero(scores >= explain_from)):
            contributions[flagged] = np.fromiter(recipe.shap(rows.iloc[flagged]), object)
        return pd.DataFrame({"score": scores, "contributions": contributions})

    return frame.withColumn("result", score(F.struct(*frame.columns)))


def figures(rows: int = ROWS) -> Iterator[Figure]:
    table = shuffled_flights()
    train = table[:50_000]
    recipe = Recipe(train)
    flagged_from = np.percentile(recipe.score(table[50_000:100_000]), 99.5)
    forest = dq_core.train(train, columns=list(train), segment_by=[], detector="isolation_forest")
    default = dq_core.train(train, columns=list(train))

    with on_spark(pa.table(table), rows) as frame:

        def timed(score, runs: int) -> float:
            drain(score(frame.sample(0.001)))  # Workers import their libraries.
            return wall_seconds(lambda: drain(score(frame)), runs=runs)

        scoring = timed(lambda rows: with_libraries(rows, recipe, np.inf), runs=1)
        ours = timed(lambda rows: forest.score(rows, contributions=False), runs=2)
        yield speed_up("Spark: forest scoring", ours=ours, baseline=scoring, at_least=4)
        explaining = timed(lambda rows: with_libraries(rows, recipe, flagged_from), runs=1)
        ours = timed(forest.score, runs=2)
        yield speed_up(
            "Spark: with contributions for flagged rows", ours=ours, baseline=explaining, at_least=15
        )
        ours = timed(default.score, runs=2)
        yield speed_up(
            "Spark: default detector with reasons, against scoring only", ours=ours, baseline=scoring
        )
        yield Figure(
            "Spark: default detector, core-hours for a billion rows", ours * CORES / rows * 1e9 / 3600
        )
        passing = timed(lambda rows: rows.mapInArrow(lambda batches: batches, rows.schema), runs=2)
        yield Figure("Spark: a mapInArrow that does nothing, seconds", passing)
