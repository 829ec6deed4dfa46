"""Why a point has the band that it has, in words."""

from functools import cache

import numpy as np

from dq_core.metrics.strategies.auto.state import FORECASTERS, VARIANTS, Reason

HELD = "A change this large stays an anomaly until a person accepts it."
_SENTENCES = {
    Reason.TIME_OF_WEEK: "That allows for the time of the week.",
    Reason.DAY_OF_MONTH: "That allows for the day of the month.",
    Reason.DAY_OF_QUARTER: "That goes by the same day of earlier quarters.",
    Reason.DAY_OF_YEAR: "That goes by the same day a year ago.",
    Reason.YOUNG_SEASON: "It was so on this {season} before.",
    Reason.UNPROVEN_SEASON: "This {season} has too few earlier points to go by.",
    Reason.FIRST_WEEKEND: "It is the first weekend, which may be quiet.",
    Reason.ACCEPTED: "That goes by a value that a person accepted.",
    Reason.FORMER_LEVEL: "It is back at its earlier level.",
    Reason.HOLIDAY: "That goes by earlier holidays.",
    Reason.FEW_HOLIDAYS: "It is a holiday, with too few earlier ones to compare.",
    Reason.NEW_LEVEL: "This is a new level: the change has lasted, and was not undone.",
    Reason.HELD: HELD,
}


@cache
def table(seasons: tuple[str, ...], total: bool) -> np.ndarray:
    """The note for each reason and forecaster."""
    notes = np.empty((len(Reason), FORECASTERS), object)
    for number in range(FORECASTERS):
        season, trends = seasons[number // VARIANTS], number % VARIANTS >= 2
        follows = ["its growth" if total else "the trend"] * (total or trends) + [f"the {season}"] * bool(
            season
        )
        notes[Reason.USUAL, number] = f"That allows for {' and '.join(follows)}." if follows else ""
        for reason, sentence in _SENTENCES.items():
            notes[reason, number] = sentence.format(season=season)
    return notes
