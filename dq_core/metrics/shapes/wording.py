"""A failure in plain words and units. No sentence holds a row's value."""

from dq_core.columns.wording import listed, number, percent
from dq_core.metrics.shapes.causes import Failure
from dq_core.metrics.shapes.record import Facet, Holds, Measure
from dq_core.metrics.shapes.values import HOURS_A_PART, NUMBER_FORMS, TEXT_FORMS, TIME_FORMS

HOLDINGS = {
    Holds.NUMBERS: "numbers",
    Holds.TEXT: "text",
    Holds.TIMES: "times",
    Holds.BOOLEANS: "true or false",
    Holds.OTHER: "nested or binary values",
}
_NAMED = 6
_STATES = {
    "missing": "is missing",
    "zero": "is zero",
    "negative": "is negative",
    "infinite": "is infinite",
    "blank": "is blank",
    "padded": "has spaces or line breaks around it",
    "garbled": "has garbled characters, as from a wrong encoding",
    "placeholder": "is text that stands for a missing value",
    "markup": "holds markup or escape codes",
    "early": "is from before the batch's period",
    "late": "is from after the batch's period",
    "copies": "repeats another row's value",
    "repeats": "repeats another row's value",
}
_ENDS = {
    "bottom": "lowest few",
    "low": "lowest",
    "lower": "lower",
    "upper": "higher",
    "high": "highest",
    "top": "highest few",
}
_UNITS = (("years", 365.25 * 86_400), ("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def of_rows(failure: Failure) -> str:
    if failure.facet < 0:
        return f"{percent(failure.value)} of the rows are copies of other rows; {_usually(failure)}."
    apart = "" if failure.facet == Facet.VALUE else ", apart from their keys and times"
    if failure.facet == Facet.LENGTH:
        return "The batch holds the same data as an earlier one."
    before = "usually none" if failure.expected > 0.99 else f"usually {percent(1 - failure.expected)}"
    return f"About {percent(1 - failure.value)} of the rows were in an earlier batch{apart}; {before}."


def of_columns(
    failure: Failure, names: list[str], holds: int, measure: int, partner: str, is_hidden: bool
) -> str:
    column = listed(
        names if len(names) <= _NAMED else [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more columns"]
    )
    name, share = failure.name, percent(failure.value)
    if name in _STATES:
        whole = "All" if failure.value == 1 else "None" if failure.value == 0 else share
        return f"{whole} of {column} {_STATES[name]}; {_usually(failure)}."
    if failure.facet >= 0:
        return _of_tally(failure, column, holds)
    if name == "commonest":
        if failure.value == 1:
            return f"{column} has the same value in every row."
        return (
            f"One value fills {share} of {column}; the commonest usually fills {percent(failure.expected)}."
        )
    if name == "variety":
        return f"{column} has about {failure.value / failure.expected:.0%} of its usual variety of values."
    if name == "link":
        other = partner or "the other columns"
        return f"{column} no longer goes with {other}, as if its values were in the wrong rows."
    return _of_level(failure, column, measure, is_hidden)


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if abs(seconds) >= 2 * each[1]), _UNITS[-1])
    return f"{abs(seconds) / size:,.0f} {unit}"


def _usually(failure: Failure) -> str:
    if failure.expected in (0, 1) or failure.expected * failure.size < 0.5:
        return "usually all" if failure.expected == 1 else "usually none"
    return f"usually {percent(failure.expected)}"


def _of_tally(failure: Failure, column: str, holds: int) -> str:
    share, usually = percent(failure.value), _usually(failure)
    if failure.name.startswith("largest") and failure.facet != Facet.FORM:  # these leave out one row
        share = percent(failure.value + 1 / failure.size)
    if failure.name == "mix":
        what = (
            "times of day"
            if holds == Holds.TIMES
            else "values"
            if failure.facet == Facet.VALUE
            else "patterns"
        )
        return f"The mix of {what} in {column} has changed: {share} of its rows differ from the usual mix."
    if failure.facet == Facet.FORM:
        forms = {Holds.TEXT: TEXT_FORMS, Holds.TIMES: TIME_FORMS}.get(Holds(holds), NUMBER_FORMS)
        return f"{share} of the values of {column} {forms[failure.key]}; {usually}."
    if holds == Holds.TIMES:
        hour = failure.key * HOURS_A_PART
        return f"{share} of {column} is between {hour}:00 and {hour + HOURS_A_PART}:00; {usually}."
    what = {Facet.VALUE: "value", Facet.PATTERN: "pattern of characters", Facet.LENGTH: "length"}[
        Facet(failure.facet)
    ]
    if failure.kind == "lost":
        gone = "nearly gone" if failure.value else "gone"
        return f"A value that usually fills {percent(failure.expected)} of {column} is {gone}."
    if failure.name == "new" and not failure.is_rise:
        return f"About {percent(1 - failure.value)} of {column} was in an earlier batch; it is usually new."
    if failure.name == "new":
        return f"{share} of {column} has a {what} not seen before; {usually}."
    if failure.name == "usual":
        return f"A usual {what} fills {share} of {column}; {usually}."
    return f"One {failure.name.removeprefix('largest ')} {what} fills {share} of {column}."


def _of_level(failure: Failure, column: str, measure: int, is_hidden: bool) -> str:
    name, value, expected = failure.name, failure.value, failure.expected
    subject = f"The {_ENDS[name]} values of {column}" if name in _ENDS else f"The values of {column}"
    if is_hidden:
        return f"{subject} are {'higher' if failure.is_rise != (name == 'age') else 'lower'} than usual."
    if name == "age":
        return f"The newest {column} is {duration(value - expected)} older than usual."
    if measure == Measure.OFFSET:
        subject = subject.replace("low", "earli").replace("high", "lat")
        way = "later" if failure.is_rise else "earlier"
        return f"{subject} are {duration(value - expected)} {way} than usual."
    if measure == Measure.DIGITS:
        return f"{subject} have {value:.0f} digits; usually {expected:.0f}."
    if measure == Measure.LENGTH:
        subject = subject.replace("high", "long")
        return f"{subject} have about {value:,.0f} characters; usually {expected:,.0f}."
    digits = 2
    while float(f"{value:.{digits}g}") == float(f"{expected:.{digits}g}") and digits < 9:
        digits += 1
    now, usual = (number(float(f"{each:.{digits + (name not in _ENDS)}g}")) for each in (value, expected))
    ratio = value / expected if expected else 0
    factor = (
        f", {number(float(f'{ratio:.2g}'))} times the usual {usual}"
        if ratio > 0 and not 0.8 < ratio < 1.25
        else f"; usually {usual}"
    )
    if name in _ENDS:
        return f"{subject} are about {now}{factor}."
    return f"{'The mean of' if name == 'mean' else 'A typical'} {column} is {now}{factor}."
