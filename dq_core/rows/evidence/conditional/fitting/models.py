"""Choosing, for each field, which kind of prediction to fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dq_core.rows.evidence.conditional.classes import ClassModel
from dq_core.rows.evidence.conditional.fitting.classes import LEAST_TESTED, ClassFitter
from dq_core.rows.evidence.conditional.fitting.lines import FEW_CLASSES, LEAST_ROWS, LineFitter, fit_terms
from dq_core.rows.evidence.conditional.fitting.numbers import NumberFitter
from dq_core.rows.evidence.conditional.fitting.predictors import Predictors
from dq_core.rows.evidence.conditional.linear import Lines, Terms
from dq_core.rows.evidence.conditional.numbers import NumberModel
from dq_core.rows.evidence.protocol import TrainingRows
from dq_core.rows.evidence.shapes import FEW_WHOLE_NUMBERS
from dq_core.rows.fields.category import Category
from dq_core.trees import TreeBank

MOST_CLASSES = 128  # rarer categories share the last one
LEAST_NULLS = 20
MOST_TESTED_ROWS = 10_000


@dataclass(frozen=True)
class Models:
    terms: Terms
    bank: TreeBank
    numbers: tuple[NumberModel, ...]  # their errors' survival functions are yet to be learned
    classes: tuple[ClassModel, ...]
    classes_of_all_rows: tuple[ClassModel, ...]  # with the held-out rows counted too


def fit_models(training: TrainingRows) -> Models:
    profile, fitted = training.profile, len(training.fitted)
    batch = training.fitted.followed_by(training.held_out.take(slice(MOST_TESTED_ROWS)))
    terms = fit_terms(profile, training.fitted)
    varying = {scale.field for scale in terms.scales}.intersection(profile.measures)
    usable = {field: profile.in_range(batch, field) for field in varying}
    shapes = [
        shape
        for shape in training.shapes
        if shape.field in varying
        and not 1 < len(shape.few_values) <= FEW_CLASSES
        and usable[shape.field][:fitted].sum() >= LEAST_ROWS
        and usable[shape.field][fitted:].sum() >= LEAST_TESTED
    ]
    fit_line = LineFitter(terms, training.fitted).fit
    lines = [fit_line(shape.field, usable[shape.field][:fitted]) for shape in shapes]
    together, first = Lines(terms, lines), len(batch.inputs)
    matrix, predicted = together.predict(batch)
    inputs = together.tree_inputs(batch, matrix, predicted, first + 2 * np.arange(len(lines)))

    predictors = Predictors(profile, inputs, fitted)
    fit_number = NumberFitter(terms, matrix, predictors).fit
    numbers = tuple(
        fit_number(shape, line, predicted[place], first + 2 * place, usable[shape.field])
        for place, (shape, line) in enumerate(zip(shapes, lines, strict=True))
    )
    fit_class = ClassFitter(predictors, np.random.default_rng(training.settings.seed)).fit
    found = (
        fit_class(field, source, values, ~batch.missing[field] | (source != field))
        for field, source, values in _class_targets(training)
    )
    pairs = list(filter(None, found))
    return Models(
        terms,
        TreeBank(predictors.ensembles),
        numbers,
        *(tuple(pair[side] for pair in pairs) for side in (0, 1)),
    )


def _class_targets(training: TrainingRows) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each field that has classes, the input that holds them, and their values."""
    profile = training.profile
    for shape in training.shapes:
        if 1 < len(few := shape.few_values) <= (FEW_WHOLE_NUMBERS if shape.decimals == 0 else FEW_CLASSES):
            yield shape.field, shape.field, few
    for index in profile.coded:
        field = profile.schema.fields[index]
        # A batch is often one day, and a holiday looks like another weekday.
        if isinstance(field, Category) or index in profile.schema.cycles("hour"):
            yield index, index, np.arange(min(field.codes + isinstance(field, Category), MOST_CLASSES))
    for index in profile.nullable:
        if profile.nulls[index] >= LEAST_NULLS:
            yield index, profile.flag_of(index), np.arange(2)
