"""A judgement in words."""

import math

from dq_core.metrics.strategies.protocol import Judgement


def describe(title: str, value: float, judgement: Judgement, points: int) -> str:
    """Like ``Size is 10, below the expected 80 to 120 (1 earlier point).``"""
    seen, lower, upper = _numbers(value, judgement.lower, judgement.upper)
    if judgement.status == "not_evaluated" or not (lower or upper):
        finding = ", an anomaly" if judgement.status == "anomaly" else ""
        return f"{title} is {seen}{finding}. {judgement.note}".strip()
    if not (lower and upper):
        expected = f"minimum of {lower}" if lower else f"maximum of {upper}"
    else:
        expected = lower if lower == upper else f"{lower} to {upper}"
    side = "within" if judgement.status == "ok" else "outside"
    if judgement.status == "anomaly" and judgement.lower is not None and value < judgement.lower:
        side = "below"
    elif judgement.status == "anomaly" and judgement.upper is not None and value > judgement.upper:
        side = "above"
    basis = f"{points:,} earlier point{'' if points == 1 else 's'}"
    return f"{title} is {seen}, {side} the expected {expected} ({basis}). {judgement.note}".strip()


def _numbers(*numbers: float | None) -> list[str]:
    """With as few digits as tell them apart. None is empty."""
    for digits in (4, 6, 9, 12, 17):
        texts = ["" if number is None else _number(number, digits) for number in numbers]
        if len(set(texts)) >= len(set(numbers)):
            break
    return texts


def _number(number: float, digits: int) -> str:
    if math.isnan(number):
        return "NaN"
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number + 0:,.{digits}g}"
