import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_core
from dq_core.reports import charts
from dq_core.rows.results import ColumnDrift


def points(values, **columns):
    times = pd.date_range("2024-01-01", periods=len(values))
    frame = pd.DataFrame({"time": times, "value": values, "lower": np.nan, "upper": np.nan, "status": "ok"})
    return frame.assign(**columns)


def shapes(chart, tag):
    return ET.fromstring(chart.svg).findall(f".//{{*}}{tag}")


def texts(chart):
    return [each.text for each in shapes(chart, "text")]


def marked(chart, tag, mark):
    return [each for each in shapes(chart, tag) if each.get("class") == mark]


def anomalies(chart):
    """In percent from the top left."""
    return [
        (float(dot.get("cx")[:-1]), float(dot.get("cy")[:-1])) for dot in marked(chart, "circle", "anomaly")
    ]


def test_a_backtest_shows_the_anomaly_outside_the_band(tmp_path):
    values = [100.0, 101, 99, 100, 300, 100]
    strategy = dq_core.SimpleThresholdStrategy(lower_bound=80, upper_bound=120)
    chart = charts.backtest_chart(dq_core.backtest(points(values)["time"], values, strategy), "Size")

    [(_, anomaly_height)] = anomalies(chart)
    [band] = marked(chart, "path", "range")
    assert anomaly_height < min(map(int, re.findall(r"V(\d+)", band.get("d")))) / 10
    assert {"Size", "expected range", "anomaly", "2024-01-06", "300"} <= set(texts(chart))
    assert chart.caption == "2024-01-05: 300; expected 80 to 120"
    assert [each.text for each in shapes(chart, "title")][1] == "2024-01-02: 101; expected 80 to 120"
    chart.save(tmp_path / "size.svg")
    assert (tmp_path / "size.svg").read_text() == chart.svg


def test_points_are_drawn_in_time_order():
    history = points([3.0, 1, 4, 1, 5], lower=0, upper=6)
    assert charts.backtest_chart(history.sample(frac=1, random_state=0)) == charts.backtest_chart(history)


def test_a_long_series_stays_small_and_keeps_every_anomaly():
    history = points(np.random.default_rng(0).normal(100, 5, 20_000), lower=80, upper=120)
    history.loc[[7, 8, 9, 12_345], ["value", "status"]] = 500, "anomaly"
    chart = charts.backtest_chart(history)
    assert len(anomalies(chart)) == 4
    assert len(chart.data_uri) < 15_000


def test_an_anomaly_without_a_value_is_marked_and_an_accepted_one_differs():
    history = points(
        [1.0, np.nan, 9, 1], status=["ok", "no_value", "anomaly", "ok"], feedback=["", "", "accept", ""]
    )
    chart = charts.backtest_chart(history)
    assert (len(anomalies(chart)), len(marked(chart, "circle", "accepted"))) == (1, 1)
    assert chart.caption == "2024-01-02: no value"


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.floats(), st.floats(), st.floats()), max_size=5),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_any_numbers_can_be_drawn_within_the_frame(rows, last):
    values, lower, upper = zip(*rows, (last, np.nan, np.nan), strict=True)
    chart = charts.backtest_chart(points(values, lower=lower, upper=upper, status="anomaly"))
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in anomalies(chart))
    assert "nan" not in chart.svg.lower()


def test_nearly_equal_values_get_distinct_ticks():
    chart = charts.backtest_chart(points([1_000_000.0, 1_000_001.0]))
    assert {"1,000,000", "1,000,001"} <= set(texts(chart))


def test_names_stay_text():
    hostile = "</text><script>\x00&"
    drift = ColumnDrift(hostile, 5, True, "", (hostile, "b"), (0.5, 0.5), (1, 0))
    for chart in (charts.blame_chart({hostile: 3, "b": 1}), charts.drift_chart(drift)):
        assert "</text><script> &" in texts(chart)
        assert not shapes(chart, "script")


def test_bars_are_as_long_as_their_values():
    chart = charts.blame_chart({"price": 40, "qty": 10})
    long, short = (float(bar.get("width")[:-1]) for bar in marked(chart, "rect", "anomaly"))
    assert long / short == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("page", ["#ffffff", "#030615"])
def test_colours_stand_out_on_dagsters_light_and_dark_pages(page):
    def luminance(code):
        channels = np.array(list(bytes.fromhex(code[1:]))) / 255
        return channels**2.2 @ [0.2126, 0.7152, 0.0722] + 0.05

    colours = set(re.findall("#[0-9a-f]{6}", charts.blame_chart({"price": 1}).svg))
    assert len(colours) > 2
    for colour in colours:
        darker, lighter = sorted(map(luminance, (colour, page)))
        assert lighter / darker > 3.5
