import numpy as np
import pytest
import shap
from matplotlib import pyplot
from sklearn.ensemble import IsolationForest

import dq_core
from dq_core.rows.evidence import forest as forest_module


def feature_names(model):
    profile = model.detectors.members[0].profile
    return [
        f"{profile.schema.fields[field].column} {name}"
        for field, name in forest_module.forest_features(profile)
    ]


@pytest.fixture
def fitted(orders, today, monkeypatch):
    """A model, scikit-learn's forests on the same features, and those features for today's rows."""
    matrices, fit_members = [], forest_module.fit_members
    monkeypatch.setattr(
        forest_module, "fit_members", lambda *given: matrices.append(given[0]) or fit_members(*given)
    )
    model = dq_core.train(orders(2_000), segment_by=[], detector="isolation_forest", seed=7, trees=25)
    members = [IsolationForest(n_estimators=25, random_state=seed).fit(matrices[0]) for seed in (7, 8, 9)]
    profile = model.detectors.members[0].profile
    inputs = profile.prepare(profile.schema.read(dq_core.engines.to_arrow(today).to_batches()[0])).inputs
    features = list(forest_module.forest_features(profile).values())
    return model, members, forest_module.feature_matrix(features, inputs)


def test_scores_and_their_spread_equal_scikit_learns(fitted, today):
    model, members, features = fitted
    expected = np.array([-member.score_samples(features) for member in members])
    scored = model.score(today, confidence_std=True)
    np.testing.assert_allclose(scored["dq_score"], expected.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(scored["dq_confidence_std"], expected.std(axis=0), atol=1e-6)


def test_explanations_equal_shaps_summed_by_column(fitted, today):
    model, members, features = fitted
    by_feature = -np.mean(
        [shap.TreeExplainer(member).shap_values(features[:30]) for member in members], axis=0
    )
    columns = np.array([name.split()[0] for name in feature_names(model)])
    explanation = model.explain(today[:30])
    for place, name in enumerate(explanation.feature_names):
        np.testing.assert_allclose(
            explanation.values[:, place], by_feature[:, columns == name].sum(axis=1), atol=1e-6
        )


def test_shaps_plots_take_an_explanation(either, today, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    explanation = either.explain(today[:40])
    assert explanation.shape == (40, len(either.columns))
    labels = shap.plots.beeswarm(explanation, show=False).get_yticklabels()
    assert {label.get_text() for label in labels} == set(either.columns)
    assert shap.plots.waterfall(explanation[0], show=False).figure.axes
    pyplot.close("all")


def test_features(orders):
    table = orders(3_000, days=400).assign(shop=[f"s{row % 21}" for row in range(3_000)])
    model = dq_core.train(table, segment_by=[], detector="isolation_forest", trees=2)
    names = set(feature_names(model))
    assert {
        "price value",
        "gift value",
        "region is code 0",
        "shop frequency",
        "discount is null",
        "placed weekend",
    } <= names
    assert {f"placed {part} sine" for part in ("hour", "weekday", "month")} <= names
