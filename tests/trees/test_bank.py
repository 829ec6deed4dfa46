import numpy as np
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest
from sklearn.tree import DecisionTreeRegressor

from dq_core.trees import Ensemble, Feature, Tree, TreeBank
from dq_core.trees.from_sklearn import average_path_length, decision_tree, isolation_trees

seeds = st.integers(0, 2**31)


def sample(seed, rows, columns):
    """Every other column is whole numbers, so that values tie."""
    values = np.random.default_rng(seed).normal(scale=3, size=(rows, columns)).astype(np.float32)
    values[:, 1::2] = values[:, 1::2].round()
    return values


def bank_of(trees, columns):
    return TreeBank([Ensemble([Feature(column) for column in range(columns)], trees)])


def stump(threshold, feature=0):
    """0 on the left and 1 on the right."""
    columns = [feature, 0, 0], [threshold, 0, 0], [1, -1, -1], [2, -1, -1], [0, 0, 1], [2, 1, 1]
    return Tree(*map(np.array, columns))


@given(seeds, st.integers(1, 12), st.integers(1, 25), st.integers(2, 400), st.sampled_from([0.6, 1.0]))
def test_forest_scores_equal_scikit_learn(seed, columns, trees, rows, max_features):
    forest = IsolationForest(n_estimators=trees, max_features=max_features, random_state=seed)
    forest.fit(sample(seed, rows, columns))
    test = sample(seed + 1, 700, columns)
    (depths,) = bank_of(isolation_trees(forest), columns).predict(test.T)
    scores = 2 ** -(depths / (trees * average_path_length(forest.max_samples_)))
    np.testing.assert_allclose(scores, -forest.score_samples(test), rtol=0, atol=1e-12)


@given(seeds, st.integers(2, 12), st.integers(1, 6), st.sampled_from([1, 20, 300]))
def test_forest_shap_values_equal_shap(seed, columns, trees, rows):
    forest = IsolationForest(n_estimators=trees, random_state=seed).fit(sample(seed, 300, columns))
    test = sample(seed + 1, rows, columns)
    bank, reference = bank_of(isolation_trees(forest), columns), shap.TreeExplainer(forest)
    np.testing.assert_allclose(bank.shap(test.T) / trees, reference.shap_values(test), rtol=0, atol=1e-10)
    assert bank.expected_value / trees == pytest.approx(np.ravel(reference.expected_value)[0], abs=1e-9)


@given(seeds, st.integers(1, 30), st.sampled_from([2, 3, 33, 255, 256]))
def test_deep_trees_grown_best_first_equal_the_libraries(seed, columns, leaves):
    train, test = sample(seed, 600, columns), sample(seed + 1, 40, columns)
    target = np.random.default_rng(seed).uniform(size=600)
    fitted = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(train, target)
    bank = bank_of([decision_tree(fitted)], columns)
    np.testing.assert_array_equal(bank.predict(train.T)[0], fitted.predict(train))
    np.testing.assert_allclose(bank.shap(test.T), shap.TreeExplainer(fitted).shap_values(test), atol=1e-6)


def test_boosted_models_over_different_inputs_share_a_bank():
    data = sample(0, 1500, 3)
    ensembles, expected = [], []
    for target, trees in enumerate([3, 4, 9]):
        others = [column for column in range(3) if column != target]
        fitted = GradientBoostingRegressor(n_estimators=trees, learning_rate=1, init="zero")
        fitted.fit(data[:, others], data[:, target])
        members = [decision_tree(tree) for (tree,) in fitted.estimators_]
        ensembles.append(Ensemble([Feature(column) for column in others], members))
        expected.append(fitted.predict(data[:, others]))
    np.testing.assert_allclose(TreeBank(ensembles).predict(data.T), expected, atol=1e-12)


@pytest.mark.parametrize("size", [40, 256, 300])
def test_a_table_acts_like_the_column_that_it_encodes(size):
    codes = np.random.default_rng(0).integers(0, size, 600)
    tables = np.float32([np.arange(size) == 3, np.sin(np.arange(size))])
    encoded = np.float32([*tables[:, codes], codes])
    trees = isolation_trees(IsolationForest(n_estimators=20, random_state=0).fit(encoded.T))
    bank = TreeBank([Ensemble([Feature(0, tables[0]), Feature(0, tables[1]), Feature(0)], trees)])
    np.testing.assert_array_equal(bank.predict(codes[None]), bank_of(trees, 3).predict(encoded))
    np.testing.assert_array_equal(bank.shap(codes[None]), bank_of(trees, 3).shap(encoded))


def test_codes_beyond_a_table_take_its_ends():
    bank = TreeBank([Ensemble([Feature(0, np.array([0, 0, 1]))], [stump(0.5)])])
    assert bank.predict(np.array([[-np.inf, -7, 1, 2, 1e30, np.inf]])).tolist() == [[0, 0, 0, 1, 1, 1]]


@pytest.mark.parametrize("threshold", [0.1, -0.1, 0.0, -0.0, 1e-60, -1e-60, 1e300, -1e300, np.inf, -np.inf])
def test_inputs_next_to_a_threshold_go_the_right_way(threshold):
    near = np.float32(np.clip(threshold, -3e38, 3e38))
    inputs = np.float32([-np.inf, np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf), 0, np.inf])
    goes_right = inputs.astype(float) > threshold
    bank = bank_of([stump(threshold)], 1)
    np.testing.assert_array_equal(bank.predict(inputs[None])[0], goes_right)
    np.testing.assert_allclose(bank.shap(inputs[None])[:, 0], goes_right - 0.5, atol=1e-6)


@pytest.mark.parametrize("count", [15, 16, 63, 64, 65, 5000])
def test_every_rank_of_a_feature_is_told_apart(count):
    bank = bank_of([stump(threshold + 0.5) for threshold in range(count)], 1)
    np.testing.assert_array_equal(bank.predict(np.arange(count + 1)[None])[0], np.arange(count + 1))


def test_empty_cases():
    leaf = Tree(*map(np.array, ([0], [0], [-1], [-1], [2.5], [1])))
    bank = TreeBank([Ensemble([], []), Ensemble([], [leaf])])
    assert bank.predict(np.zeros((0, 2))).tolist() == [[0, 0], [2.5, 2.5]]
    assert bank.shap(np.zeros((0, 2))).shape == (2, 0)
    assert bank.expected_value == 2.5
    assert TreeBank([]).predict(np.zeros((1, 3))).shape == (0, 3)
    assert bank_of([stump(0)], 1).predict(np.zeros((1, 0))).shape == (1, 0)


@pytest.fixture(scope="module")
def bank():
    trees = isolation_trees(IsolationForest(n_estimators=7, random_state=0).fit(sample(0, 100, 3)))
    return TreeBank([Ensemble([Feature(0), Feature(1, np.arange(5)), Feature(2)], trees)])


@given(st.integers(0, 1100))
def test_results_do_not_depend_on_chunking_or_storing(bank, cut):
    inputs = sample(1, 1100, 3).T
    restored = TreeBank.from_arrays(bank.to_arrays())
    chunks = inputs[:, :cut], inputs[:, cut:]
    np.testing.assert_array_equal(np.hstack([*map(restored.predict, chunks)]), bank.predict(inputs))
    np.testing.assert_array_equal(np.vstack([*map(restored.shap, chunks)]), bank.shap(inputs))


def test_shap_values_of_several_blocks_equal_those_of_single_rows(bank):
    inputs = sample(2, 6_000, 3).T
    alone = [bank.shap(inputs[:, [row]])[0] for row in range(0, 6_000, 97)]
    np.testing.assert_array_equal(bank.shap(inputs)[::97], alone)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("feature", lambda array: np.where(array == 2, 3, array)),
        ("feature", lambda array: np.roll(array, 1)),
        ("feature", lambda array: array.astype(float)),
        ("feature_input", lambda array: array - 1),
        ("table_size", lambda array: array + 1),
        ("tree_size", lambda array: np.roll(array, 1)),
        ("ensemble_size", lambda array: array + 1),
        ("threshold", lambda array: array * np.nan),
        ("threshold", lambda array: array[1:]),
        ("value", lambda array: array[1:]),
        ("cover", lambda array: -array),
        ("tables", lambda array: array[None]),
    ],
)
def test_damaged_arrays_are_refused(bank, name, damage):
    arrays = bank.to_arrays()
    with pytest.raises(ValueError, match="break the rule"):
        TreeBank.from_arrays(arrays | {name: damage(arrays[name])})


def test_missing_arrays_too_few_inputs_and_too_many_leaves_are_refused(bank):
    with pytest.raises(ValueError, match="lack the arrays"):
        TreeBank.from_arrays({})
    with pytest.raises(ValueError, match=r"shaped \(3, rows\)"):
        bank.predict(np.zeros((2, 5)))
    fitted = DecisionTreeRegressor().fit(np.arange(257)[:, None], np.arange(257))
    with pytest.raises(ValueError, match="at most 256 leaves"):
        bank_of([decision_tree(fitted)], 1)
