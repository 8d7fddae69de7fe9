"""Three ways to the SHAP values of the very same trees. Each predicts by adding its values up."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from setting import Setting


def to_xgboost(forest: Any, n_threads: int) -> Any:
    """scikit-learn's forest as a model whose trees add up to its mean."""
    import xgboost

    blank = xgboost.DMatrix(np.zeros((1, forest.n_features_in_)), [0])
    model = json.loads(xgboost.train({"base_score": 0}, blank, len(forest)).save_raw("json"))
    for written, estimator in zip(
        model["learner"]["gradient_booster"]["model"]["trees"], forest, strict=True
    ):
        tree = estimator.tree_
        splits, values = np.flatnonzero(tree.children_left >= 0), tree.value[:, 0, 0] / len(forest)
        # XGBoost expects a split's children side by side.
        order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[splits])
        places = order.argsort()
        left = np.where(tree.children_left >= 0, places[tree.children_left], -1)
        below = np.minimum(tree.threshold, 1e38).astype(np.float32)
        limits = np.where(below > tree.threshold, below, np.nextafter(below, np.float32(np.inf)))
        arrays = {
            "left_children": left,
            "right_children": left + (left >= 0),
            "split_indices": np.maximum(tree.feature, 0),
            "split_conditions": np.where(left >= 0, limits, values),
            "default_left": tree.missing_go_to_left,
            "sum_hessian": tree.weighted_n_node_samples,
            "base_weights": values,
            "loss_changes": np.zeros(len(left)),
            "split_type": np.zeros(len(left), int),
        }
        written.update({name: array[order].tolist() for name, array in arrays.items()})
        written["parents"] = [2**31 - 1, *places[splits].repeat(2).tolist()]
        written["tree_param"]["num_nodes"] = str(len(left))
    return xgboost.Booster({"nthread": n_threads}, model_file=bytearray(json.dumps(model), "ascii"))


class Fasttree:
    def __init__(self, setting: Setting) -> None:
        import fasttree

        # Without the round's seed, so that a peer that runs once has the trees of every round.
        self._forest = fasttree.RandomForestRegressor(**setting._replace(seed=0).forest_options)
        self._n_threads = setting.n_threads

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._forest.fit(X, y)

    def predict(self, X: Any) -> Any:
        explanation: Any = self._forest.explain(X, "shap", progress=False)
        return explanation.baseline + explanation.contributions.sum(axis=1)


class Xgboost(Fasttree):
    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._booster = to_xgboost(self._forest.fit(X, y).to_sklearn(), self._n_threads)

    def predict(self, X: Any) -> Any:
        import xgboost

        return self._booster.predict(xgboost.DMatrix(X), pred_contribs=True).sum(axis=1)


class Shap(Fasttree):
    def fit(self, X: Any, y: NDArray[Any]) -> None:
        import shap

        self._explainer = shap.TreeExplainer(self._forest.fit(X, y).to_sklearn())

    def predict(self, X: Any) -> Any:
        values = self._explainer.shap_values(X, check_additivity=False)
        return self._explainer.expected_value + values.sum(axis=1)
