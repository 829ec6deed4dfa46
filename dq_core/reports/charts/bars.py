"""Bar charts: the columns to blame, and a column's training shares against a batch's."""

from collections.abc import Callable, Mapping, Sequence

from dq_core.columns.wording import percent
from dq_core.reports.templating import render
from dq_core.rows.results import ColumnDrift

from .chart import CHARACTER, NARROWEST, Chart, label

_MOST_BARS = 12
_LONGEST_NAME = 22
_BAR = 14  # pixels
_GAP = 7
_ROOM_FOR_NUMBER = 20  # percent


def blame_chart(flagged_rows_by_column: Mapping[str, int]) -> Chart:
    columns, counts = zip(*list(flagged_rows_by_column.items())[:_MOST_BARS], strict=True)
    return _bars("Flagged rows by the column to blame", columns, {"anomaly": counts}, "{:,}".format)


def drift_chart(drift: ColumnDrift) -> Chart:
    bins, training, batch = drift.bins, drift.training_shares, drift.batch_shares
    by_change = sorted(range(len(bins)), key=lambda index: -abs(batch[index] - training[index]))
    shown = sorted(by_change[:_MOST_BARS])
    return _bars(
        f"{drift.column}: share of rows",
        [bins[index] for index in shown],
        {"before": [training[index] for index in shown], "value": [batch[index] for index in shown]},
        percent,
        key=(("before", "training"), ("value", "this batch")),
    )


def _bars(
    title: str,
    names: Sequence[str],
    values_by_mark: Mapping[str, Sequence[float]],
    written: Callable[[float], str],
    key: tuple[tuple[str, str], ...] = (),
) -> Chart:
    names = [label(name, _LONGEST_NAME) for name in names]
    left = round(100 * (max(map(len, names)) + 1) * CHARACTER / NARROWEST)
    scale = (100 - left - _ROOM_FOR_NUMBER) / (max(map(max, values_by_mark.values())) or 1)
    rows = [
        (
            name,
            [(mark, round(each[at] * scale, 2), written(each[at])) for mark, each in values_by_mark.items()],
        )
        for at, name in enumerate(names)
    ]
    step = _BAR * len(values_by_mark) + _GAP
    drawing = render("charts/bars.svg", rows=rows, left=left, bar=_BAR, step=step)
    return Chart(label(title, 80), "", drawing, step * len(rows), key)
