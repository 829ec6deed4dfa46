"""Choosing, for each field, which kind of expected value to fit."""

from dataclasses import replace

import numpy as np

from dq_core.rows.association import Association
from dq_core.rows.expectations import Expectations
from dq_core.rows.fitting.classes import ClassFitter
from dq_core.rows.fitting.numbers import NumberFitter
from dq_core.rows.forecast import Forecast
from dq_core.rows.linear import fit_terms, usable_rows
from dq_core.rows.profile import Prepared
from dq_core.rows.rarity import Rarity
from dq_core.rows.tail import Tail, fit_tail
from dq_core.trees import Ensemble, TreeBank

FEW_CLASSES = 5  # a number with no more values is only a class
MOST_CLASSES = 128  # rarer categories share the last one
LEAST_NULLS = 20


def fit_expectations(rarity: Rarity, known: Prepared, held_out: Prepared, seed: int) -> Expectations:
    """Fit on ``known`` and judge on ``held_out``; both are in random order."""
    profile, ensembles = rarity.profile, list[Ensemble]()
    terms, association = fit_terms(profile, known), Association(profile, known.inputs)
    fit_number = NumberFitter(terms, association, known, ensembles, seed).fit
    fit_class = ClassFitter(profile, association, known, held_out, ensembles, seed).fit
    varying = {scale.field for scale in terms.scales}.intersection(profile.measures)
    numbers, classes = [], []
    for shape in rarity.shapes:
        target, few = shape.field, shape.few_values
        is_class = 1 < len(few) <= FEW_CLASSES
        # Whole numbers that are few and far apart, such as 200, 404 and 500, are codes.
        if is_class or (len(few) > 1 and shape.decimals == 0 and np.ptp(few) > 3 * len(few)):
            classes.append(fit_class(target, target, few))
        if target in varying and not is_class:
            numbers.append(fit_number(target, shape.decimals))
    for target in profile.coded:
        field = profile.schema.fields[target]
        # A batch is often one day, and a holiday looks like another weekday.
        if field.cycle in (None, "hour"):
            codes = min(field.known_codes + (field.cycle is None), MOST_CLASSES)
            classes.append(fit_class(target, target, np.arange(codes)))
    for target in profile.nullable:
        if profile.nulls[target] >= LEAST_NULLS:
            classes.append(fit_class(target, profile.flag_of(target), np.arange(2)))
    found = Expectations(
        terms, TreeBank(ensembles), tuple(filter(None, numbers)), tuple(filter(None, classes))
    )
    return _with_tails(found, held_out)


def _with_tails(rough: Expectations, held_out: Prepared) -> Expectations:
    """Learn from rows that the trees have not seen how large each number's errors get."""
    numbers = []
    for estimate in Forecast(rough, held_out).estimates.values():
        rows = usable_rows(rough.terms.profile, held_out, estimate.model.field)
        errors = np.arcsinh(estimate.error / estimate.usual_error)[rows]
        if len(errors) >= 10:
            tightness = float(np.clip(-np.log(1.25 * np.median(estimate.usual_error)), 0, 3))
            numbers.append(
                replace(estimate.model, below=_side(-errors), above=_side(errors), tightness=tightness)
            )
    return replace(rough, numbers=tuple(numbers))


def _side(errors: np.ndarray) -> Tail:
    """One side of the errors. Its surprise starts at 0 for no error."""
    tail = fit_tail(np.maximum(errors, 0), knots=10, slopes=(1.3, 4.0))
    return Tail(tail.values + 1e-9, np.maximum(tail.surprises - np.log(2), 0))
