import runpy
from pathlib import Path


def test_the_dagster_example_fails_the_day_in_cents(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples/spark_orders.py"), run_name="__main__")
    lines = [line for line in capsys.readouterr().out.splitlines() if " row_anomalies " in line]
    assert [line.split()[2] for line in lines] == ["passed:", "passed:", "passed:", "FAILED:"]
    assert "No model" not in lines[2]
    assert "total" in lines[3]
