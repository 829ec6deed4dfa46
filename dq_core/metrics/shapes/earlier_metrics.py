"""Plain metrics in the history as a baseline for the statistics that continue them.

So checks are sharp at once after history of format 1, or one imported from Deequ.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from dq_core.columns.roles import Role
from dq_core.metrics.analyzers.counts import Completeness, Size
from dq_core.metrics.analyzers.frequencies import Histogram, Uniqueness
from dq_core.metrics.analyzers.statistics import Freshness, Mean
from dq_core.metrics.catalog import analyzer_from_id
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.ledger import Ledger, Track, instant
from dq_core.metrics.shapes import values
from dq_core.metrics.shapes.bands import WINDOW
from dq_core.metrics.shapes.description import SAMPLED_ROWS, value_keys
from dq_core.metrics.shapes.record import AT, KEPT, Facet, Holds, State

_CONTINUED: dict[type, str] = {
    Completeness: "missing",
    Mean: "mean",
    Freshness: "age",
    Uniqueness: "copies",
    Histogram: "",
}
_PREFIXES = tuple(f'{{"analyzer": "{each.__name__}"' for each in _CONTINUED)
_RATIO = "Histogram.ratio."
WHOLE = ("", "")


class EarlierMetrics:
    """Those from before the first shape, while the window is not yet full of shapes."""

    def __init__(
        self, ledger: Ledger, key: ResultKey, shaped: Sequence[int], watches: Callable[[str], bool]
    ) -> None:
        self._sizes = ledger.tracks[Size().id]
        self._stop = np.datetime64(shaped[0], "us") if shaped else instant(key.time)
        self._tracks: list[tuple[str, str, Track]] = []
        for name, track in ledger.tracks.items() if len(shaped) < WINDOW else ():
            if name.startswith(_PREFIXES) and len(track.times) and track.times[0] < self._stop:
                analyzer = analyzer_from_id(name)
                if (
                    len(analyzer.inputs) == 1
                    and watches(analyzer.inputs[0])
                    and not (analyzer.where or analyzer.group_by)
                ):
                    self._tracks.append((analyzer.inputs[0], _CONTINUED[type(analyzer)], track))
        times = np.unique(
            [time for *_, track in self._tracks for time in track.times[track.times < self._stop][-WINDOW:]]
        )
        self.times: list[int] = times.astype(np.int64).tolist()[len(shaped) - WINDOW :]
        self.spacing = float(np.median(np.diff(self.times))) / 1e6 if len(self.times) > 1 else np.nan
        self.watched = [
            column
            for column, statistic, track in self._tracks
            if statistic == "missing" and (last := track.before(WHOLE, self._stop)[-1:])["suggested"].any()
            if last["time"][0].astype(np.int64) == self.times[-1]
            and not last["accepted"][last["status"] == "error"].any()
        ]

    def fill(
        self,
        times: np.ndarray,
        names: Sequence[str],
        records: np.ndarray,
        exists: np.ndarray,
        feedback: np.ndarray,
    ) -> None:
        """Put them in the empty records of their times. What a column held, they do not say."""

        def rows_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = points[np.isin(points["time"].astype(np.int64), self.times) & ~np.isnan(points["value"])]
            points = points[np.isin(points["time"].astype(np.int64), times)]
            return times.searchsorted(points["time"].astype(np.int64)), points

        if not self.times:
            return
        rows, sizes = rows_of(self._sizes.before(WHOLE, self._stop))
        records["rows"][times <= self.times[-1]] = SAMPLED_ROWS
        records["rows"][rows] = sizes["value"][:, None]
        for column, statistic, track in (each for each in self._tracks if each[0] in names):
            place = names.index(column)
            for (_, part), series in track.series.items():
                if not (statistic or part.startswith(_RATIO)):
                    continue
                rows, points = rows_of(series)
                own = records[:, place]
                exists[rows, place], own["holds"][rows] = True, np.maximum(own["holds"][rows], Holds.UNKNOWN)
                own["sampled"][rows] = own["rows"][rows].clip(max=SAMPLED_ROWS)
                own["state"][rows[points["status"] == "anomaly"]] = State.CHANGED
                feedback[rows[points["accepted"]], place], feedback[rows[points["excluded"]], place] = (
                    "accept",
                    "exclude",
                )
                if statistic:
                    is_opposite = statistic in ("missing", "copies")
                    own["values"][rows, AT[statistic]] = (
                        1 - points["value"] if is_opposite else points["value"]
                    )
                elif (label := part.removeprefix(_RATIO)) != "NullValue":
                    _tally(own, rows, column, label, points["value"])


def _tally(records: np.ndarray, rows: np.ndarray, column: str, label: str, shares: np.ndarray) -> None:
    """Flags were the only numbers with a histogram."""
    flag = {"true": 1, "1": 1, "false": 0, "0": 0}.get(label)
    read = values.read(column, pa.array([label if flag is None else flag]), Role.CATEGORY, "UTC")
    assert read
    free = np.count_nonzero(records["counts"][rows, Facet.VALUE], axis=1).clip(max=KEPT - 1)
    records["keys"][rows, Facet.VALUE, free] = value_keys(column, read.digests)[0] >> np.uint64(32)
    records["counts"][rows, Facet.VALUE, free] = np.rint(shares * records["sampled"][rows])
