"""ccp_scoring: pruning by probabilities keeps what counting wrong labels cannot see."""

import numpy as np
import polars as pl
import pytest
from oracle import assert_same_tree
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier


def rare_class(seed):
    """Two groups with 2% and 30% positives, and a column of noise."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(2, size=2000), random.integers(5, size=2000)])
    return X, random.random(2000) < np.where(X[:, 0], 0.3, 0.02)


def held_out_fits(model, X, y, n_splits):
    """The mean area under the ROC curve, and the most leaves."""
    areas, sizes = [], []
    for seed in range(n_splits):
        train, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
        sizes.append(model.fit(X[train], y[train]).get_n_leaves())
        areas.append(roc_auc_score(y[test], model.predict_proba(X[test])[:, 1]))
    return np.mean(areas), max(sizes)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, ID3Classifier])
@pytest.mark.parametrize(
    ("options", "n_leaves"), [({}, 2), ({"ccp_scoring": "log_loss"}, 2), ({"ccp_scoring": "accuracy"}, 1)]
)
def test_cross_validation_keeps_a_split_that_changes_no_label(kind, options, n_leaves):
    assert kind(ccp_alpha="cv", **options).fit(*rare_class(0)).get_n_leaves() == n_leaves


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), ID3Classifier()], ids=["cart", "id3"])
def test_so_do_validation_rows(model):
    held, model = rare_class(1), model.fit(*rare_class(0))
    assert model.prune(validation=held).tree_.feature[0] == 0
    assert model.prune(validation=held, scoring="accuracy").get_n_leaves() == 1
    by_log_loss = model.prune(validation=held, scoring="log_loss")
    assert_same_tree(model.set_params(ccp_scoring="log_loss").prune(validation=held).tree_, by_log_loss.tree_)


def test_c45_is_pruned_by_brier_too():
    X = np.repeat([[0], [1]], 10, axis=0)
    model = C45Classifier().fit(X, np.arange(20) >= 14)
    held = X, np.arange(20) >= 16  # The second leaf's label is now wrong, but its probability is nearer.
    assert model.prune(validation=held).get_n_leaves() == 2
    assert model.prune(validation=held, scoring="accuracy").get_n_leaves() == 1


def test_log_loss_is_not_ruled_by_the_rows_that_surprise_a_pure_leaf():
    X, y = np.repeat([[0], [1]], 20, axis=0), np.repeat(["a", "b"], 20)
    y[:3] = "b", "b", "c"  # Held out, these meet a pure leaf, and a root that lacks one of their classes.
    model = DecisionTreeClassifier(ccp_alpha="cv", ccp_scoring="log_loss")
    model.set_params(ccp_cv=[(np.arange(10, 30), np.r_[:10, 30:40])]).fit(X, y)
    by_leaves = 17 * np.log(11 / 10.5) + 2 * np.log(11 / 0.5) + np.log(11 / (0.5 / 20))
    by_root = 19 * np.log(2) + np.log(21 / (0.5 / 20))
    assert model.ccp_table_["cv_error"] == pytest.approx([by_leaves / 20, by_root / 20])
    assert model.get_n_leaves() == 2


@pytest.mark.parametrize("scoring", ["brier", "accuracy", "log_loss"])
def test_the_scale_of_the_weights_and_a_new_class_change_nothing(scoring):
    (X, y), (X_held, y_held) = rare_class(2), rare_class(3)
    model = DecisionTreeClassifier(ccp_alpha="cv", ccp_scoring=scoring, class_weight="balanced")
    expected = model.fit(X, y).ccp_table_["cv_error"]
    assert model.fit(X, y, np.full(2000, 2.0**-30)).ccp_table_["cv_error"] == pytest.approx(expected)

    grown = DecisionTreeClassifier(ccp_scoring=scoring, class_weight={1: 5}).fit(X, y.astype(int))
    with_new = np.vstack([X_held, X]), np.append(y_held, np.full(2000, 7))
    assert_same_tree(
        grown.prune(validation=with_new).tree_, grown.prune(validation=(X_held, y_held.astype(int))).tree_
    )


def test_bad_scorings_are_named():
    X, y = [[0], [1]], [0, 1]
    with pytest.raises(ValueError, match="ccp_scoring must be 'brier', 'accuracy' or 'log_loss', got 'auc'"):
        DecisionTreeClassifier(ccp_scoring="auc").fit(X, y)
    with pytest.raises(ValueError, match=r"^scoring must be"):
        DecisionTreeClassifier().fit(X, y).prune(validation=(X, y), scoring=["brier"])
    for model, options in [
        (DecisionTreeClassifier(), {"max_depth": 1}),
        (DecisionTreeRegressor(), {"validation": (X, y)}),
    ]:
        with pytest.raises(ValueError, match="scoring is only for"):
            model.fit(X, y).prune(scoring="brier", **options)


def test_a_bank_s_few_subscribers(shared_data):
    table = pl.read_csv(shared_data / "wild" / "bank.csv", separator=";")
    X, y = table.drop("y", "duration"), table["y"].to_numpy()
    area, n_leaves = held_out_fits(DecisionTreeClassifier(ccp_alpha="cv"), X, y, 10)
    by_accuracy, _ = held_out_fits(DecisionTreeClassifier(ccp_alpha="cv", ccp_scoring="accuracy"), X, y, 10)
    assert area > max(0.66, by_accuracy + 0.04)
    assert n_leaves <= 20


def test_readmission_within_thirty_days(shared_data):
    table = pl.read_parquet(shared_data / "large" / "diabetes130.parquet")
    X, y = table.drop("target"), (table["target"] == "<30").to_numpy()
    area, n_leaves = held_out_fits(DecisionTreeClassifier(ccp_alpha="cv"), X, y, 1)
    assert area >= 0.63
    assert n_leaves <= 50
