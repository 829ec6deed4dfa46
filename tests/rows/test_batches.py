import numpy as np
import pytest

import dq_core
from dq_core.engines import local


def test_a_few_bad_rows_do_not_fail_a_batch(model, damaged):
    verdict = model.check(damaged)
    assert verdict.passed
    assert verdict.flagged == model.score(damaged)["dq_is_anomaly"].sum() >= 3
    assert verdict.flagged_share == verdict.flagged / 1_000 < verdict.allowed_share
    assert {row.key["order_id"] for row in verdict.worst_rows[:3]} == set(
        damaged["order_id"][[3, 5, 8]].astype(str)
    )


def test_a_tolerated_share_replaces_the_rule(model, damaged):
    assert not model.check(damaged, tolerated_share=0.002).passed
    assert model.check(damaged.assign(price=np.nan), tolerated_share=1).passed


def test_a_small_share_of_impossible_rows_fails_and_names_the_column_and_slice(model, today, monkeypatch):
    broken = today.index[today["region"] == "APAC"][:40]
    today.loc[broken, "total"] *= 1_000
    verdict = model.check(today)
    assert not verdict.passed
    assert "Most to blame: total (4" in verdict.summary
    assert (verdict.causes[0].column, verdict.causes[0].kind) == ("total", "too high")
    assert verdict.slice.value in ("APAC", "SGD")
    monkeypatch.setattr(local, "BATCH_ROWS", 77)
    assert model.check(today) == verdict


@pytest.mark.filterwarnings("ignore::dq_core.errors.SmallSampleWarning")
@pytest.mark.parametrize("rows", [100, 300, 1_000])
def test_a_model_from_few_rows_still_fails_a_bad_batch(orders, today, rows):
    model = dq_core.train(orders(rows), trees=20)
    assert model.check(today).passed
    today.loc[::20, "price"] = np.nan
    assert not model.check(today).passed


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_batch_that_is_all_wrong_fails(model, today, rows):
    assert model.check(today[:rows]).passed
    assert not model.check(today[:rows].assign(price=-999)).passed


def test_scoring_and_checking_at_once(either, damaged, monkeypatch):
    monkeypatch.setattr(local, "BATCH_ROWS", 300)
    scored, verdict = either.score_and_check(damaged, 99)
    assert scored.equals(either.score(damaged, 99))
    assert verdict == either.check(damaged, 99)
    assert either.score_and_check(damaged[:0])[1].rows == 0


def test_redacted_values_appear_nowhere(model, today):
    today.loc[today["region"] == "EU", ["price", "currency"]] = [987_654.5, "SECRET"]
    redact = ["price", "currency", "region", "order_id"]
    for reveal in ("987,654", "'EU'", "'2000"):
        assert reveal in repr(model.check(today)) + repr(model.drift(today))
    shown = repr(model.check(today, redact=redact)) + repr(model.drift(today, redact=redact))
    assert not [secret for secret in ("987,654", "SECRET", "EU", "USD", "'2000") if secret in shown]
    with pytest.raises(dq_core.DataError, match="redact names 'prize'"):
        model.check(today, redact=["prize"])


def test_rows_without_a_key_are_named_by_position(model, damaged):
    assert {"row": "4"} in [row.key for row in model.check(damaged.drop(columns="order_id")).worst_rows]


def test_preview_counts_what_each_threshold_would_flag(either, damaged):
    preview = either.preview(damaged, [90, 99.5])
    assert preview["rows"].tolist() == [
        either.score(damaged, one)["dq_is_anomaly"].sum() for one in (90, 99.5)
    ]


@pytest.mark.parametrize("threshold", [0.95, 101, "high", float("nan")])
def test_bad_thresholds(model, today, threshold):
    with pytest.raises(dq_core.ConfigError, match="percentile"):
        model.score(today, threshold)


def test_drift_in_categories_booleans_and_nulls(either, today):
    moved = today.assign(region="EU", gift=True, discount=np.nan)
    report = either.drift(moved)
    assert set(report.drifted_columns) == {"region", "gift", "discount"}
    region = next(column for column in report.columns if column.column == "region")
    assert dict(zip(region.bins, region.batch_shares, strict=True)) == {"US": 0, "EU": 1, "APAC": 0}
    assert not either.drift(moved, threshold=100).drifted


@pytest.mark.parametrize("rows", [1, 5, 30, 50_000])
def test_no_drift_by_chance_at_any_size(model, orders, rows):
    assert not any(model.drift(orders(rows, seed)).drifted for seed in range(1, 6))


def test_evaluation_tells_a_good_model_from_a_stale_one(model, forest, today):
    good = dq_core.evaluate(model, today)
    assert good.false_alarm_share < 0.02
    assert good.recall > 0.75 > dq_core.evaluate(forest, today).recall
    assert dq_core.evaluate(model, today.assign(total=today["total"] * 3)).false_alarm_share > 0.9
