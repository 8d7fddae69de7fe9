"""Columns of many categories: noise costs no more than a random number does, and what matters is learned."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from oracle import as_target, draw_weights, gains_of, goes_left, tree_for
from sklearn.metrics import log_loss, roc_auc_score

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, engine

CRITERIA = ["gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "poisson"]
N_ROWS, N_TRAINING = 12_000, 8000


def believed_share(x, y, w, has_classes, penalty):
    """The rule of docs/algorithm.md, for categories that are not pooled."""
    cells = (y[:, None] == np.unique(y) if has_classes else y[:, None]) * w[:, None]
    members = x == np.unique(x)[:, None]
    if has_classes:
        sums = members @ cells / ((cells**2).sum(axis=0) / cells.sum(axis=0))
        sizes, shares = sums.sum(axis=1), sums.sum(axis=0) / sums.sum()
        covariance = np.diag(shares) - np.outer(shares, shares)
    else:
        sums, sizes = (members @ own / (w @ w / w.sum()) for own in (cells, w))
        covariance = np.cov(y, aweights=w, ddof=0).reshape(1, 1)
    between = (sums**2 / sizes[:, None]).sum() - (sums.sum(axis=0) ** 2).sum() / sizes.sum()
    unit = np.linalg.norm(covariance)
    shown = between - (len(sizes) - 1) * (np.trace(covariance) - unit)
    n_repeats, variance = sizes.sum() - len(sizes), np.trace(covariance)
    within = min((sizes.sum() - between / variance) / n_repeats, 1)
    n_repeats *= min(2 * variance, 1) if has_classes else 1
    return 1 - penalty * 1.8 * (len(sizes) - 3) * (within * n_repeats + 32) / (n_repeats + 32) * unit / shown


@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_the_gain_that_counts_is_the_documented_share(seed, criterion, weights):
    rng, penalty = np.random.default_rng(seed), [1, 0.5][seed % 2]
    x = np.arange(1200) % 200
    y = as_target(rng, 3 * rng.standard_normal(200)[x] + rng.standard_normal(1200), criterion, 2 + seed)
    w = np.ones(1200) if weights == "none" else draw_weights(rng, 1200, weights)

    def fit(**options):
        model = tree_for(criterion, max_depth=1, categorical_features=[0], **options)
        return model.fit(x[:, None], y, None if weights == "none" else w).tree_

    plain = gains_of(goes_left(fit(category_penalty=0), 0, x * 1.0)[None], y, w, criterion)[0]
    share = believed_share(x, y, w, criterion in ("gini", "entropy"), penalty)
    assert 0.2 < share < 0.99
    sizes = [
        fit(category_penalty=penalty, min_impurity_decrease=plain * share / w.sum() * slack).node_count
        for slack in (1 - 1e-7, 1 + 1e-7)
    ]
    assert sizes == [3, 1]


def with_noise(kind):
    """Four numbers, of which two matter, and then a column that does not."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((N_ROWS, 4))).add_prefix("x")
    signal = (X.x0 + np.sign(X.x1)).to_numpy() + rng.standard_normal(N_ROWS)
    if kind == "number":
        return X.assign(noise=rng.random(N_ROWS)), signal
    codes = rng.permutation(N_ROWS) if kind == "id" else rng.integers(kind, size=N_ROWS)
    return X.assign(noise=[f"c{code}" for code in codes]), signal


def score_and_importance(model, kind, criterion, n_classes=2, n_outputs=1, weights=None):
    X, signal = with_noise(kind)
    y = as_target(np.random.default_rng(1), signal, criterion, n_classes, n_outputs)
    model.fit(X[:N_TRAINING], y[:N_TRAINING], weights)
    return model.score(X[N_TRAINING:], y[N_TRAINING:]), model.feature_importances_[-1]


def assert_noise_is_harmless(model, criterion, slack=0.005, **target):
    score, importance = score_and_importance(model, "number", criterion, **target)
    for kind in (100, 700, 5000, 100_000, "id"):
        own_score, own_importance = score_and_importance(model, kind, criterion, **target)
        assert own_score >= score - slack, kind
        assert own_importance <= importance + 0.005, kind


@pytest.mark.parametrize("weights", ["none", "real", "spread"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_noise_does_not_win_in_a_tree(criterion, weights):
    w = draw_weights(np.random.default_rng(2), N_TRAINING, weights)
    assert_noise_is_harmless(tree_for(criterion, max_depth=4, min_samples_leaf=20), criterion, weights=w)


@pytest.mark.parametrize(("n_classes", "n_outputs"), [(3, 1), (30, 1), (2, 3)])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_noise_does_not_win_among_many_classes_or_outputs(criterion, n_classes, n_outputs):
    model = tree_for(criterion, max_depth=4)
    assert_noise_is_harmless(model, criterion, n_classes=n_classes, n_outputs=n_outputs)


@pytest.mark.parametrize("shape", ["one_vs_rest", "multiway"])
def test_noise_does_not_win_in_other_shapes(shape):
    assert_noise_is_harmless(DecisionTreeClassifier(max_depth=4, categorical_split=shape), "gini")


@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize(("task", "criterion"), [("Classifier", "gini"), ("Regressor", "squared_error")])
def test_noise_does_not_win_in_a_forest(family, task, criterion):
    # Two forests of this size differ by 0.005 on 4,000 rows through their seeds alone.
    assert_noise_is_harmless(getattr(fasttree, family + task)(30, random_state=0), criterion, slack=0.012)


@pytest.mark.parametrize("make", [DecisionTreeClassifier, fasttree.RandomForestClassifier])
def test_noise_does_not_win_where_a_rare_class_is_weighted_up(make):
    for kind in (700, "id"):
        X, signal = with_noise(kind)
        y = signal > np.quantile(signal, 0.98)
        model = make(max_depth=4, class_weight="balanced", random_state=0).fit(X[:N_TRAINING], y[:N_TRAINING])
        assert model.feature_importances_[-1] < 0.05
        assert roc_auc_score(y[N_TRAINING:], model.predict_proba(X[N_TRAINING:])[:, 1]) > 0.88


def test_an_id_alone_is_not_split_unless_the_search_is_plain():
    X, y = [[f"id{row}"] for row in range(200)], np.arange(200) % 3 == 0
    assert DecisionTreeClassifier().fit(X, y).get_n_leaves() == 1
    assert DecisionTreeClassifier(category_penalty=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("shape", ["subset", "one_vs_rest", "multiway"])
@pytest.mark.parametrize("n_rows", [4, 8, 9, 64])
def test_a_short_table_to_look_answers_up_in_is_fitted(n_rows, shape):
    X, y = [[f"key{row}"] for row in range(n_rows)], np.random.default_rng(0).integers(5, size=n_rows)
    assert DecisionTreeClassifier(categorical_split=shape).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("shape", ["subset", "one_vs_rest", "multiway"])
def test_columns_that_gain_only_together_are_found(shape):
    X = np.stack(np.mgrid[:6, :6], axis=-1).reshape(-1, 2).repeat(3, axis=0)
    y = X.sum(axis=1) % 2
    model = DecisionTreeClassifier(categorical_features=[0, 1], categorical_split=shape)
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="entropy", class_weight="balanced"),
        fasttree.ExtraTreesClassifier(10, random_state=0),
    ],
    ids=str,
)
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.05] * 20])
def test_a_label_fixed_by_thousands_of_categories_is_learned_in_full(model, shares):
    x = np.arange(18_000) // 6
    labels = np.random.default_rng(0).choice(len(shares), 3000, p=shares)
    model.set_params(categorical_features=[0]).fit(x[:, None], labels[x])
    np.testing.assert_array_equal(model.predict(np.arange(3000)[:, None]), labels)


@pytest.mark.parametrize("n_each", [2, 3])
@pytest.mark.parametrize("make", [DecisionTreeClassifier, fasttree.RandomForestClassifier])
def test_two_or_three_rows_of_each_category_are_enough_if_they_agree(make, n_each):
    rng, x = np.random.default_rng(0), np.arange(3000).repeat(n_each)
    y = rng.integers(2, size=3000)[x]
    X, new = (np.column_stack([x, rng.random(len(x))]) for _ in range(2))
    model = make(categorical_features=[0], random_state=0)
    assert model.fit(X, y).score(new, y) > 0.98
    assert model.fit(X[:, :1], y).score(X[:, :1], y) > 0.99


def test_a_few_copied_rows_do_not_make_ids_credible():
    X, signal = with_noise("id")
    rows = np.r_[:N_TRAINING, :800]
    model = DecisionTreeClassifier(max_depth=4).fit(X.iloc[rows], signal[rows] > 0)
    assert model.feature_importances_[-1] < 0.01


def held_out_r2(model, codes, effects):
    rng = np.random.default_rng(1)
    X = np.column_stack([codes, rng.standard_normal((len(codes), 3))])
    y, n = effects + X[:, 1] / 2 + rng.standard_normal(len(codes)), len(codes) * 4 // 5
    if isinstance(model, DecisionTreeRegressor):
        model.set_params(categorical_features=[0])
    return model.set_params(min_samples_leaf=500).fit(X[:n], y[:n]).score(X[n:], y[n:])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_thousand_categories_that_matter_keep_what_the_plain_search_finds(criterion):
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=60_000)
    penalised, plain = (
        held_out_r2(DecisionTreeRegressor(criterion=criterion, category_penalty=penalty), codes, effects)
        for effects in [rng.standard_normal(1000)[codes]]
        for penalty in (1, 0)
    )
    assert penalised > max(plain - 0.015, 0.5)


@pytest.mark.parametrize("kind", ["long tail", "order"])
def test_what_scikit_learn_finds_in_codes_is_found(kind):
    rng = np.random.default_rng(0)
    if kind == "order":
        codes = rng.integers(10_000, size=60_000)
        effects = 0.4 * np.sin(codes / 1000)
    else:
        codes = rng.permutation(10**6)[rng.zipf(1.2, 60_000) % 10**6]
        effects = 0.3 * rng.standard_normal(10**6)[codes]
    theirs = held_out_r2(sklearn.tree.DecisionTreeRegressor(random_state=0), codes, effects)
    assert held_out_r2(DecisionTreeRegressor(), codes, effects) > theirs - 0.005


def test_a_category_that_a_node_lacks_follows_a_cut_of_the_order():
    codes = np.arange(40).repeat(10)
    X = np.column_stack([np.append(codes, codes[codes % 2 == 0]), np.repeat([0, 1], [400, 200])])
    y = np.where(X[:, 1] == 0, 100, X[:, 0] < 11)
    model = DecisionTreeRegressor(categorical_features=[0]).fit(X, y)
    assert model.predict([[1, 1], [9, 1], [13, 1], [39, 1]]).tolist() == [1, 1, 0, 0]


def test_counts_of_a_table_of_totals_are_learned():
    rng = np.random.default_rng(0)
    rates, sizes = rng.random(50), rng.integers(100, 10_000, 50)
    X, y = np.arange(50).repeat(2)[:, None], np.tile([0, 1], 50)
    counts = np.column_stack([1 - rates, rates]) * sizes[:, None]
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, y, counts.ravel())
    np.testing.assert_allclose(model.predict_proba(X[::2])[:, 1], rates)


@pytest.mark.parametrize("scale", [1e-200, 0.37, 1e200])
def test_the_scale_of_the_weights_changes_nothing(scale):
    (X, y), w = with_noise(700), draw_weights(np.random.default_rng(0), N_ROWS, "real")
    y = y + X.noise.str[-1].astype(int) / 3
    one, other = (DecisionTreeRegressor(max_depth=4).fit(X, y, own).tree_ for own in (w, w * scale))
    assert 4 in one.feature
    np.testing.assert_array_equal(one.feature, other.feature)
    np.testing.assert_array_equal(one.levels, other.levels)


def test_boosting_on_the_engine_is_not_misled():
    X, signal = with_noise(5000)
    y, bins = signal > 0, engine.Bins(X[:N_TRAINING])
    numbers, losses = bins.as_numbers(X), []
    for options in ({}, {"category_penalty": 0}):
        odds = np.zeros(N_ROWS)
        for _ in range(20):
            residuals = (y - 1 / (1 + np.exp(-odds)))[:N_TRAINING]
            tree = engine.grow(bins, residuals, max_depth=3, **options)
            odds += 2 * tree.value[tree.apply(numbers), 0, 0]
        losses.append(log_loss(y[N_TRAINING:], 1 / (1 + np.exp(-odds[N_TRAINING:]))))
    assert losses[0] < 0.42 < 0.5 < losses[1]


@pytest.mark.parametrize("penalty", [-1, np.inf, np.nan, "1", None])
def test_a_bad_penalty_is_named(penalty):
    with pytest.raises(ValueError, match="category_penalty must be a number of at least 0"):
        DecisionTreeClassifier(category_penalty=penalty).fit([["a"], ["b"]], [0, 1])


@pytest.mark.parametrize("kind", ["id", 5000])
def test_noise_leaves_adult_as_it_was(shared_data, kind):
    X = pd.read_parquet(shared_data / "large/adult.parquet")
    y, rng = X.pop("target") == ">50K", np.random.default_rng(0)
    noise = np.arange(len(X)) if kind == "id" else rng.integers(kind, size=len(X))
    X = X.assign(noise=[f"c{code}" for code in noise])
    shallow, full = (
        DecisionTreeClassifier(max_depth=depth).fit(X[:32_561], y[:32_561]) for depth in (6, None)
    )
    assert roc_auc_score(y[32_561:], shallow.predict_proba(X[32_561:])[:, 1]) > 0.893
    assert full.score(X[32_561:], y[32_561:]) > 0.81
    assert full.feature_importances_[-1] < 0.01


@pytest.mark.parametrize("limit", [{"max_depth": 6}, {"min_samples_leaf": 500}], ids=str)
def test_diabetes_scores_as_well_as_scikit_learn_on_codes(shared_data, limit):
    X = pd.read_parquet(shared_data / "large/diabetes130.parquet").sample(frac=1, random_state=0)
    y, n = X.pop("target") == "<30", len(X) * 4 // 5
    codes = X.assign(
        **{name: X[name].astype("category").cat.codes for name in X.select_dtypes(exclude="number")}
    )
    ours, theirs = (
        roc_auc_score(y[n:], model.fit(table[:n], y[:n]).predict_proba(table[n:])[:, 1])
        for model, table in [
            (DecisionTreeClassifier(**limit), X),
            (sklearn.tree.DecisionTreeClassifier(random_state=0, **limit), codes),
        ]
    )
    assert ours > theirs - 0.002
