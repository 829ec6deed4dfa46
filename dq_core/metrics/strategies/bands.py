"""The ranges in which AutoStrategy expects the next value."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from dq_core.metrics.strategies.forecasts import Calendar, best_forecast, quantile
from dq_core.metrics.strategies.protocol import History

if TYPE_CHECKING:
    from dq_core.metrics.strategies.auto import AutoStrategy

FEWEST_POINTS = 3
ENOUGH_POINTS = 7


@dataclass(frozen=True)
class Band:
    expected: float
    lower: float
    upper: float
    note: str = ""


def expect(history: History, time: datetime, options: AutoStrategy) -> list[Band]:
    calendar = Calendar(np.append(history.times, np.datetime64(time, "us")))
    forecast = best_forecast(history.values, calendar, options.new_level_after).values
    errors = abs(history.values - forecast[:-1])
    reach = max(
        quantile(errors[~np.isnan(errors)], 0.68) * 4.5 * (1 + 6 / len(history)), 0.05 * abs(forecast[-1])
    )
    return [Band(forecast[-1], forecast[-1] - reach, forecast[-1] + reach)]
