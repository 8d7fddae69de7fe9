"""Each library, set up to grow one tree, or one forest, on the same rows to the same depth.

A model has `fit(X, y)` and `predict(X)`. Libraries are imported on use, so that a process holds only one.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import boosting
import j48
import numpy as np
import own_criteria
import shap_values
from numpy.typing import NDArray
from setting import Setting

# The share of the rows that a bootstrap holds, for libraries that draw without replacement.
BAG_SHARE = 1 - 1 / math.e
BELOW_ALL_VALUES = -1e9
OURS = "fasttree"
# Without a limit on depth these would use one of their own, or take gigabytes.
NEED_DEPTH = {"lightgbm", "xgboost", "sklearn-hist"}


def as_given(X: Any) -> Any:
    return X


def as_ordinal_codes(X: Any) -> Any:
    if not hasattr(X, "columns"):
        return X
    codes = {name: X[name].cat.codes.where(X[name].notna()) for name in X.select_dtypes("category")}
    return np.ascontiguousarray(X.assign(**codes).to_numpy(np.float32))


def as_filled_codes(X: Any) -> Any:
    """With missing values, oneDAL would hand the job to scikit-learn."""
    codes = as_ordinal_codes(X)
    return np.nan_to_num(codes, nan=BELOW_ALL_VALUES) if np.isnan(codes.sum()) else codes


def as_named_columns(X: Any) -> dict[str, NDArray[Any]]:
    if isinstance(X, np.ndarray):
        return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}
    text = {name: X[name].astype(object).fillna("").to_numpy(bytes) for name in X.select_dtypes("category")}
    return {name: text[name] if name in text else X[name].to_numpy(np.float32) for name in X}


def fasttree_tree(setting: Setting) -> Any:
    import fasttree

    make = setting.choose(fasttree, "DecisionTree")
    return make(
        **setting.tree_options, **setting.own_options, max_bins=setting.max_bins, n_jobs=setting.n_threads
    )


def sklearn_tree(setting: Setting) -> Any:
    from sklearn import tree

    return setting.choose(tree, "DecisionTree")(**setting.tree_options, random_state=0)


def sklearn_histogram_tree(setting: Setting) -> Any:
    from sklearn import ensemble

    return setting.choose(ensemble, "HistGradientBoosting")(
        max_iter=1,
        learning_rate=1,
        max_leaf_nodes=None,
        max_depth=setting.depth,
        min_samples_leaf=1,
        early_stopping=False,
    )


def lightgbm_tree(setting: Setting) -> Any:
    import lightgbm

    return setting.choose(lightgbm, "LGBM")(
        n_estimators=1,
        learning_rate=1,
        max_depth=setting.depth,
        num_leaves=2 ** (setting.depth or 0),
        min_child_samples=1,
        min_child_weight=0,
        n_jobs=setting.n_threads,
        verbose=-1,
    )


def xgboost_tree(setting: Setting) -> Any:
    import xgboost

    return setting.choose(xgboost, "XGB")(
        n_estimators=1,
        learning_rate=1,
        max_depth=setting.depth,
        min_child_weight=0,
        reg_lambda=0,
        enable_categorical=True,
        n_jobs=setting.n_threads,
    )


def onedal_tree(setting: Setting) -> Any:
    from sklearnex import ensemble

    return setting.choose(ensemble, "RandomForest")(
        1,
        bootstrap=False,
        max_features=None,
        max_depth=setting.depth,
        n_jobs=setting.n_threads,
        random_state=0,
    )


def fasttree_forest(setting: Setting) -> Any:
    import fasttree

    return setting.choose(fasttree, "RandomForest")(**setting.forest_options, max_bins=setting.max_bins)


def sklearn_forest(setting: Setting) -> Any:
    from sklearn import ensemble

    return setting.choose(ensemble, "RandomForest")(**setting.forest_options)


def onedal_forest(setting: Setting) -> Any:
    from sklearnex import ensemble

    return setting.choose(ensemble, "RandomForest")(**setting.forest_options)


def lightgbm_forest(setting: Setting) -> Any:
    return lightgbm_tree(setting).set_params(
        **setting.forest_options,
        boosting_type="rf",
        subsample=BAG_SHARE,
        subsample_freq=1,
        feature_fraction_bynode=setting.feature_share,
    )


def xgboost_forest(setting: Setting) -> Any:
    import xgboost

    return setting.choose(xgboost, "XGBRF")(
        **setting.forest_options,
        subsample=BAG_SHARE,
        colsample_bynode=setting.feature_share,
        min_child_weight=0,
        enable_categorical=True,
    )


def fastforest_forest(setting: Setting) -> Any:
    """At its defaults, by which it chooses its own number of trees. RAYON_NUM_THREADS sets its threads."""
    import fastforest

    make = fastforest.FastForestClassifier if setting.n_classes else fastforest.FastForest
    return make(seed=setting.seed, allow_new_missing=True)


def fasttree_bins(X: Any) -> Any:
    import fasttree

    return fasttree.Dataset(X, max_bins=255)


def lightgbm_bins(X: Any) -> Any:
    import lightgbm

    return lightgbm.Dataset(X, params={"min_child_samples": 1, "verbose": -1}).construct()


class LightgbmOnBins:
    """`lightgbm_tree` for two classes. Only LightGBM's own interface takes a binned table."""

    def __init__(self, setting: Setting) -> None:
        given = lightgbm_tree(setting).get_params()
        self._parameters = {name: value for name, value in given.items() if value is not None}

    def fit(self, bins: Any, y: NDArray[Any]) -> None:
        import lightgbm

        self._model = lightgbm.train(self._parameters | {"objective": "binary"}, bins.set_label(y))

    def predict(self, X: Any) -> Any:
        return self._model.predict(X) > 0.5


class YdfModel:
    def __init__(self, setting: Setting) -> None:
        import ydf

        ydf.verbose(0)
        self._is_classifier = setting.n_classes > 0
        make: Any = ydf.CartLearner
        options: dict[str, Any] = {"validation_ratio": 0.0}
        if setting.n_trees:
            make = ydf.RandomForestLearner
            options = {
                "num_trees": setting.n_trees,
                "num_candidate_attributes": round(setting.feature_share * setting.n_features),
                "compute_oob_performances": False,
                "winner_take_all": False,
                "random_seed": setting.seed,
            }
        self._learner = make(
            label="target",
            task=ydf.Task.CLASSIFICATION if self._is_classifier else ydf.Task.REGRESSION,
            max_depth=-1 if setting.depth is None else setting.depth + 1,  # YDF counts the root as a level.
            min_examples=1,
            discretize_numerical_columns=True,
            num_discretized_numerical_bins=255,
            num_threads=setting.n_threads,
            **options,
        )

    def fit(self, X: dict[str, NDArray[Any]], y: NDArray[Any]) -> None:
        self._model = self._learner.train({**X, "target": y})

    def predict(self, X: dict[str, NDArray[Any]]) -> Any:
        return self._model.predict_class(X).astype(int) if self._is_classifier else self._model.predict(X)


class Contender(NamedTuple):
    module: str | None  # None for a program that is not in Python.
    make: Callable[[Setting], Any]
    prepare: Callable[[Any], Any] = as_given  # Not timed.
    to_bins: Callable[[Any], Any] = as_given  # Nor is this, which only the training rows go through.


# By the kind of workload, and then by name.
CONTENDERS = {
    "tree": {
        OURS: Contender("fasttree", fasttree_tree),
        "lightgbm": Contender("lightgbm", lightgbm_tree),
        "xgboost": Contender("xgboost", xgboost_tree),
        "sklearn-hist": Contender("sklearn", sklearn_histogram_tree),
        "onedal": Contender("sklearnex", onedal_tree, as_filled_codes),
        "ydf": Contender("ydf", YdfModel, as_named_columns),
        "sklearn": Contender("sklearn", sklearn_tree, as_ordinal_codes),
    },
    "binned tree": {
        OURS: Contender("fasttree", fasttree_tree, to_bins=fasttree_bins),
        "lightgbm": Contender("lightgbm", LightgbmOnBins, to_bins=lightgbm_bins),
    },
    "forest": {
        OURS: Contender("fasttree", fasttree_forest),
        "lightgbm": Contender("lightgbm", lightgbm_forest),
        "xgboost": Contender("xgboost", xgboost_forest),
        "onedal": Contender("sklearnex", onedal_forest, as_filled_codes),
        "ydf": Contender("ydf", YdfModel, as_named_columns),
        "sklearn": Contender("sklearn", sklearn_forest, as_ordinal_codes),
        "fastforest": Contender("fastforest", fastforest_forest),
    },
    "boosting": {
        OURS: Contender("fasttree", boosting.Example),
        "lightgbm": Contender("lightgbm", boosting.Lightgbm),
        "lightgbm-quantized": Contender("lightgbm", partial(boosting.Lightgbm, use_quantized_grad=True)),
        "xgboost": Contender("xgboost", boosting.Xgboost),
    },
    "shap": {
        OURS: Contender("fasttree", shap_values.Fasttree, as_ordinal_codes),
        "xgboost": Contender("xgboost", shap_values.Xgboost, as_ordinal_codes),
        "shap": Contender("shap", shap_values.Shap, as_ordinal_codes),
    },
    "squares": {
        OURS: Contender("fasttree", own_criteria.Squares),
        "built-in": Contender("fasttree", fasttree_forest),
    },
    "uplift": {
        OURS: Contender("fasttree", own_criteria.Uplift),
        "causalml": Contender("causalml", own_criteria.Causalml),
    },
    "survival": {
        OURS: Contender("fasttree", own_criteria.Survival),
        "sksurv": Contender("sksurv", own_criteria.Sksurv),
    },
    "c45": {OURS: Contender("fasttree", j48.fasttree_c45), "j48": Contender(None, j48.J48)},
}
