"""The ``dq`` command against the script that a user would write, each as a new process, in wall time.

The script fits and scores the 600 isolation trees, and gives no reasons, verdict or history.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.figures import Figure, cost, seconds, speed_up
from benchmarks.tables import flights

SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.ensemble import IsolationForest

action, source, output = sys.argv[1:]
table = pd.read_csv(source) if source.endswith(".csv") else pd.read_parquet(source)
features = table.select_dtypes("number").fillna(0)
if action == "train":
    forests = [IsolationForest(n_estimators=200, random_state=42 + i).fit(features) for i in range(3)]
    pickle.dump(forests, open(output, "wb"))
else:
    forests = pickle.load(open("forests.pickle", "rb"))
    table["score"] = -sum(forest.score_samples(features) for forest in forests) / 3
    table.to_csv(output, index=False) if output.endswith(".csv") else table.to_parquet(output)
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:

        def wall(*arguments: str, runs: int = 2) -> float:
            def run() -> None:
                done = subprocess.run(
                    [sys.executable, *arguments],
                    cwd=folder,
                    env=os.environ | {"DQ_HOME": folder},
                    capture_output=True,
                )
                if done.returncode > 1 or b"Traceback" in done.stderr:
                    raise RuntimeError(done.stderr.decode())

            return seconds(run, clock=time.perf_counter, runs=runs)

        def dq(line: str, runs: int = 2) -> float:
            return wall("-m", "dq_assets.cli", *line.split(), runs=runs)

        def script(line: str, runs: int = 2) -> float:
            return wall("-c", SCRIPT, *line.split(), runs=runs)

        table = flights().sample(frac=1, random_state=0)
        table[:100_000].to_csv(Path(folder, "train.csv"), index=False)
        table[-1_000:].to_csv(Path(folder, "small.csv"), index=False)
        table.to_csv(Path(folder, "year.csv"), index=False)
        table.to_parquet(Path(folder, "year.parquet"), index=False)

        pd.concat([table] * 10).to_parquet(Path(folder, "decade.parquet"), index=False)

        yield Figure("dq --help, seconds", dq("--help", runs=5), at_most=0.5)
        yield cost(
            "dq train, 100,000 rows of CSV, times the script",
            ours=dq("train train.csv --name flights"),
            baseline=script("train train.csv forests.pickle"),
        )
        for what, file in (
            ("1,000 rows of CSV", "small.csv"),
            ("336,776 rows of CSV", "year.csv"),
            ("336,776 rows of Parquet", "year.parquet"),
        ):
            yield speed_up(
                f"dq score with reasons, {what}, speed-up",
                ours=dq(f"score {file} --name flights --output scored-{file}"),
                baseline=script(f"score {file} scored-{file}"),
            )
        yield cost(
            "dq score, ten times the rows of Parquet, times as long",
            ours=dq("score decade.parquet --name flights --output scored.parquet", runs=1),
            baseline=dq("score year.parquet --name flights --output scored.parquet", runs=1),
            at_most=10,
        )
        yield Figure(
            "dq check with a report, 100,000 rows of CSV, seconds",
            dq("check train.csv --name flights --report report.html"),
        )
