"""What the filter reads, remembers and writes: NumPy records, which compiled code shares by reference."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

FEWEST_POINTS = 3  # from here on, gross changes are caught
ENOUGH_POINTS = 7
TRIVIAL = 0.01  # a relative change that matters to nobody
SEASONS = 3  # none, a short one and a long one
VARIANTS = 4  # a season adds or multiplies, with a trend or without
FORECASTERS = SEASONS * VARIANTS

# The columns of a point's places. The first are its slot in each season.
PARTS = WEEKEND, WEEKDAY, HOUR = 3, 4, 5  # each has a spread of its own
HOLIDAY = 6
# Kinds of day, in the order of the length of their cycle.
MONTH_END, MONTH_START, WORKING_END, WORKING_START, NTH_WEEKDAY = range(7, 12)
QUARTER_END, QUARTER_START, QUARTER_WORKING_END = range(12, 15)
DATE, NTH_WEEKDAY_OF_YEAR, LAST_WEEKDAY_OF_YEAR = range(15, 18)
COLUMNS = 18


class Reason(IntEnum):
    """Why a point has the band that it has."""

    USUAL = 0
    DAY_OF_MONTH = 1
    DAY_OF_QUARTER = 2
    DAY_OF_YEAR = 3
    YOUNG_SEASON = 4
    FIRST_WEEKEND = 5
    ACCEPTED = 6
    FORMER_LEVEL = 7
    HOLIDAY = 8
    FEW_HOLIDAYS = 9
    NEW_LEVEL = 10
    HELD = 11


def _record(floats: str, integers: str = "", flags: str = "") -> np.dtype:
    kinds = ((floats, "f8"), (integers, "i8"), (flags, "?"))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# The options, and the kind of series. Points before `known` come with their `failed`.
SETTINGS = _record(
    "sensitivity min_change min_relative_change", "new_level_after known", "up down share count total"
)
# `step` is the time, in usual gaps. What is modelled is `observed`, which is (value - base) / gaps: the
# value itself, or a running total's gain. `ordinary` is its forecast, `typical` the series' size at the
# time, and `stood_out` the side on which it lay far from the forecast. A day that should have stood out
# again and did not leaves its last visit `doubted`.
POINT = _record(
    "step value rows base gaps observed ordinary typical expected lower upper",
    "stood_out reason forecaster",
    "accepted failed holiday weekend first_weekend doubted",
)
# `fit` is level, trend and season; `forecast` adds what is carried over from the last `residual`.
# `levels`, `slopes` and `errors` count the points that each estimate rests on.
FORECASTER = _record(
    "level slope step fit forecast residual covariance variance spread loss",
    "season levels slopes errors",
    "multiplies trends",
)
# One place in a forecaster's season. `latest` and `earlier` are the effects seen at its last two visits,
# and `value` and `step` its last sound one. `misses` counts far-off visits in a row, with their sign.
SLOT = _record("effect latest earlier value step emptiness", "visits sound empty misses")
# One part of the week or day: its spread as a factor, and how often it has lately left the band each way.
PART = _record("factor above below", "visits")
# `run` counts the latest departures from the band, and `held` says that they are a gross change.
# `other` is a second level that passes for a while. `news` counts down the reports of a new level.
SERIES = _record(
    "typical factor tail_up tail_down spell mean variance other_ratio other_shift changed projected last",
    "sound run run_failed missed other_until other_reason news",
    "signed fractional held",
)
# What is known of the point in hand. `scale` is the deviation of its error, which is the best forecaster's
# spread times `unit`, and `reach` is half its usual band.
CURRENT = _record("factor unit scale reach", "index", "outside never_empty")
BAND = _record("expected lower upper")
DEPARTURE = _record("observed expected factor")


class Model(NamedTuple):
    """All of the above, as the filter hands it round."""

    settings: Any
    series: Any
    current: Any
    usual: Any  # the band of an ordinary day
    band: Any  # the band that the point is judged by
    trial: Any  # a band under consideration
    points: Any
    places: Any  # by point and column
    forecasters: Any
    slots: Any  # by forecaster and place
    parts: Any  # by column and place
    latest: Any  # by column and place: the last point there
    earlier: Any  # by point and column: the point before it at the same place
    run: Any  # the run's latest departures
    run_fits: Any  # by departure and forecaster
    work: Any
