"""dq train, score and models."""

from pathlib import Path

import pandas as pd
import pytest
from deltalake import write_deltalake

import dq_core
from tests.storage.samples import in_table, model, orders

QUICK = "--trees 5 --ensemble-size 1"


def test_train_then_score(dq, stores):
    trained = dq(f"train good.csv --name orders {QUICK}")
    assert (trained.code, trained.err) == (0, "")
    assert "orders version 1 learned from 1,000 rows" in trained.out
    assert "order_id" in trained.out.partition("Left out")[2]

    assert dq("score today.csv --name orders").code == 0
    failed = dq("score bad.csv --name orders --output out/scored.csv")
    assert failed.code == 1
    scored, given = pd.read_csv("out/scored.csv", dtype=str), pd.read_csv("bad.csv", dtype=str)
    pd.testing.assert_frame_equal(scored[given.columns], given)
    assert scored["dq_column"].mode()[0] == "price"
    worst = scored.loc[scored["dq_score"].astype(float).idxmax()]
    assert worst["dq_reason"] in failed.out
    assert not Path(stores.metrics_table).exists()


def test_every_format_gives_the_scores_that_python_gives(dq, trained):
    batch = orders(300, seed=1)
    batch.to_parquet("today.parquet")
    batch.to_json("today.jsonl", orient="records", lines=True)
    batch.to_csv("german.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    write_deltalake("delta", batch)
    for source in ("today.csv", "today.parquet", "today.jsonl", "delta", "german.csv --encoding cp1252"):
        assert dq(f"score {source} --name orders -o out.parquet").code == 0
        scored = pd.read_parquet("out.parquet")
        assert scored["dq_score"].tolist() == model().score(batch)["dq_score"].tolist()
        assert scored["order_id"].tolist() == batch["order_id"].tolist()


def test_json_flagged_rows_and_a_report(dq, trained):
    result = dq("score bad.csv --name orders --json --flagged-only -o out.jsonl --report out.html").json
    assert (result["passed"], result["rows"], result["model_version"]) == (False, 300, 1)
    assert len(Path("out.jsonl").read_text().splitlines()) == result["flagged"]
    assert result["worst_rows"][0]["reason"] in Path("out.html").read_text()


def test_models_lists_promotes_and_rolls_back(dq, trained):
    assert not dq(f"train good.csv --name orders --no-promote --columns qty,total {QUICK} --json").json[
        "is_champion"
    ]
    assert [(each["name"], each["version"]) for each in dq("models --json").json] == [("orders", 1)]
    assert dq("score bad.csv --name orders --model-version 2").code == 0

    assert dq("models --name orders --promote 2").out.splitlines()[-1].split()[:3] == [
        "orders",
        "2",
        "champion",
    ]
    assert [each["is_champion"] for each in dq("models --name orders --rollback --json").json] == [
        True,
        False,
    ]


CONFIG = """
run_configs:
  - name: default
    input_config: {location: ../good.csv}
    output_config: {location: not.ours}
    anomaly_config: {columns: [qty, price], model_name: main.sales.orders, registry_table: main.dq.models}
  - name: cities
    input_config: {location: ../good.csv}
    anomaly_config: {segment_by: [city], detector: isolation_forest}
  - name: rules_only
    input_config: {location: absent.csv}
"""


@pytest.fixture
def config(dq):
    path = Path("conf/dq.yml")
    path.parent.mkdir()
    path.write_text(CONFIG)
    return path


def test_run_configs(dq, stores, config):
    [one] = dq(f"train --config {config} --run-config default {QUICK} --json").json
    assert (one["name"], one["columns"]) == ("main.sales.orders", ["qty", "price"])
    assert in_table(dq_core.Stores(registry_table="main.dq.models"), "main.sales.orders") == [(1, True)]

    every = dq(f"train --config {config} {QUICK} --json").json
    assert [(each["name"], each["version"], len(each["segments"])) for each in every] == [
        ("main.sales.orders", 2, 0),
        ("cities", 1, 3),
    ]


@pytest.mark.parametrize(
    ("change", "option", "message"),
    [
        (("", ""), "--run-config nightly", "It has: default, cities, rules_only"),
        (("", ""), "--run-config rules_only", "has no anomaly_config"),
        (("segment_by", "segments"), "", "'cities': anomaly_config has no option 'segments'"),
        (("isolation_forest", "forest"), "", "'cities': detector is 'forest'"),
        (("run_configs:", "run_configs: ["), "", "not valid YAML"),
    ],
)
def test_a_bad_run_config_trains_nothing(dq, stores, config, change, option, message):
    config.write_text(CONFIG.replace(*change))
    result = dq(f"train --config {config} {option}")
    assert result.code == 2
    assert message in result.err
    assert stores.registry.names() == []
