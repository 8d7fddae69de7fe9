"""Each library, set up to grow one tree, or one forest, on the same rows to the same depth."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from workloads import Split, Workload

# The share of the rows that a bootstrap holds, for libraries that draw without replacement.
BAG_SHARE = 1 - 1 / math.e
BELOW_ALL_VALUES = -1e9


class Setting(NamedTuple):
    depth: int | None
    max_bins: int | Literal["auto"] | None
    n_classes: int
    n_threads: int
    criterion: str | None
    n_trees: int | None = None
    n_features: int = 1
    seed: int = 0

    @property
    def forest_options(self) -> dict[str, Any]:
        options = {"n_estimators": self.n_trees, "n_jobs": self.n_threads, "random_state": self.seed}
        return self.tree_options | options

    @property
    def feature_share(self) -> float:
        """The share of the columns that a node of scikit-learn's forest draws."""
        return math.isqrt(self.n_features) / self.n_features if self.n_classes else 1.0

    @property
    def tree_options(self) -> dict[str, Any]:
        return {"max_depth": self.depth} | ({"criterion": self.criterion} if self.criterion else {})

    def choose(self, module: Any, prefix: str) -> Any:
        return getattr(module, prefix + ("Classifier" if self.n_classes else "Regressor"))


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
    return make(**setting.tree_options, max_bins=setting.max_bins, n_jobs=setting.n_threads)


def fasttree_binned_tree(setting: Setting) -> Any:
    return fasttree_tree(setting._replace(max_bins=255))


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


def fasttree_varied_forest(setting: Setting) -> Any:
    return fasttree_forest(setting).set_params(count_constant_features=False)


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


def fasttree_forest_bytes(model: Any) -> int:
    return sum(tree.n_bytes for tree in model._forest.members)


def sklearn_forest_bytes(model: Any) -> int:
    states = (tree.tree_.__getstate__() for tree in model)
    return sum(state["nodes"].nbytes + state["values"].nbytes for state in states)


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


def suits_boosting(workload: Workload, split: Split) -> bool:
    """They grow a tree per class, and without a depth limit they take gigabytes."""
    return workload.depth is not None and split.n_classes <= 2


class Contender(NamedTuple):
    module: str
    make: Callable[[Setting], Any]
    prepare: Callable[[Any], Any] = as_given  # Not timed.
    suits: Callable[[Workload, Split], bool] = lambda workload, split: True
    count_bytes: Callable[[Any], int] | None = None  # Of a fitted model.

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


CONTENDERS = {
    "fasttree": Contender("fasttree", fasttree_tree),
    "fasttree-255": Contender("fasttree", fasttree_binned_tree, suits=lambda work, _: work.max_bins is None),
    "lightgbm": Contender("lightgbm", lightgbm_tree, suits=suits_boosting),
    "xgboost": Contender("xgboost", xgboost_tree, suits=suits_boosting),
    "sklearn-hist": Contender("sklearn", sklearn_histogram_tree, suits=suits_boosting),
    "onedal": Contender("sklearnex", onedal_tree, as_filled_codes),
    "ydf": Contender("ydf", YdfModel, as_named_columns),
    "sklearn": Contender("sklearn", sklearn_tree, as_ordinal_codes),
}
FOREST_CONTENDERS = {
    "fasttree": Contender("fasttree", fasttree_forest, count_bytes=fasttree_forest_bytes),
    "fasttree-255": Contender("fasttree", lambda setting: fasttree_forest(setting._replace(max_bins=255))),
    "fasttree-varied": Contender("fasttree", fasttree_varied_forest),
    "lightgbm": CONTENDERS["lightgbm"]._replace(make=lightgbm_forest),
    "xgboost": CONTENDERS["xgboost"]._replace(make=xgboost_forest),
    "onedal": CONTENDERS["onedal"]._replace(make=onedal_forest),
    "ydf": CONTENDERS["ydf"],
    "sklearn": CONTENDERS["sklearn"]._replace(make=sklearn_forest, count_bytes=sklearn_forest_bytes),
}


def contenders_for(workload: Workload) -> dict[str, Contender]:
    return FOREST_CONTENDERS if workload.n_trees else CONTENDERS
