"""What the filter reads, remembers and writes: NumPy records, which compiled code shares by reference."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

FEWEST_POINTS = 3  # from here on, gross changes are caught
ENOUGH_POINTS = 7
TRIVIAL = 0.01  # a relative change that matters to nobody
FEW = 5  # a count that is expected to be smaller may well be 0
SEASONS = 4  # none, and three of growing length
VARIANTS = 4  # a season adds or multiplies, with a trend or without
FORECASTERS = SEASONS * VARIANTS

# The columns of a point's places. The first are its slot in each season.
# The next are weekday or weekend, and the day or hour within that. Each has a spread of its own.
PARTS = WHOLE, PART_OF_WEEK, HOUR, DAY_OR_HOUR = 0, 4, 5, 6
WEEKDAYS, WEEKENDS = 1, 2  # the places of PART_OF_WEEK. All parts are numbered in one sequence.
HOLIDAY = 7
# Kinds of day, in the order of the length of their cycle.
TIME_OF_WEEK = 8
MONTH_END, MONTH_START, WORKING_END, WORKING_START, NTH_WEEKDAY = range(9, 14)
QUARTER_END, QUARTER_START, QUARTER_WORKING_END = range(14, 17)
DATE, NTH_WEEKDAY_OF_YEAR, LAST_WEEKDAY_OF_YEAR = range(17, 20)
COLUMNS = 20


class Reason(IntEnum):
    """Why a point has the band that it has."""

    USUAL = 0
    TIME_OF_WEEK = 1
    DAY_OF_MONTH = 2
    DAY_OF_QUARTER = 3
    DAY_OF_YEAR = 4
    YOUNG_SEASON = 5
    FIRST_WEEKEND = 6
    ACCEPTED = 7
    FORMER_LEVEL = 8
    HOLIDAY = 9
    FEW_HOLIDAYS = 10
    NEW_LEVEL = 11
    HELD = 12
    UNPROVEN_SEASON = 13


def _record(floats: str, integers: str = "", flags: str = "") -> np.dtype:
    kinds = ((floats, "f8"), (integers, "i8"), (flags, "?"))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# The options, and the kind of series. Points before `known` come with their `failed`.
SETTINGS = _record(
    "sensitivity min_change min_relative_change per_day",
    "new_level_after known week",
    "up down share count total",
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
    "level home slope step fit forecast residual covariance variance loss precision spread",
    "season levels slopes errors",
    "multiplies trends",
)
# One place in a season, with its last sound visit's `value` and `step`, and the index it was last `seen` at.
SLOT = _record("value step emptiness", "visits sound empty seen")
# What a forecaster makes of a slot. `latest` and `earlier` were seen at its last two visits. `misses` counts
# far-off visits in a row, with their sign.
EFFECT = _record("size latest earlier", "misses")
# One part of the week or day: its spread as a factor, and in `strayed` a countdown from its last
# departure from the band, with that one's sign.
PART = _record("spread", "errors strayed")
# `run` counts the latest departures from the band, and `held` says that they are a gross change.
# `other` is a second level that passes for a while. `news` counts down the reports of a new level.
SERIES = _record(
    "typical burst earlier_burst bursts rises stood_up stood_down tail depth incident spell mean variance "
    "other_ratio other_shift changed projected last",
    "sound run run_failed missed other_until other_reason news",
    "signed fractional held bursty emptied",
)
# What is known of the point in hand. `scale` is the deviation of its error, which is the best forecaster's
# spread times its part's `factor` and its size's `unit`, and `reach` is half its usual band.
CURRENT = _record("unit factor scale reach", "index", "outside never_empty")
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
    slots: Any  # by season and place
    effects: Any  # by forecaster and place
    parts: Any
    latest: Any  # by column and place: the last point there
    earlier: Any  # by point and column: the point before it at the same place
    run: Any  # the run's latest departures
    run_fits: Any  # by departure and forecaster
    work: Any
