"""examples/boosting.py, LightGBM and XGBoost, each from the raw table to the chance of the second class."""

from typing import Any

from numpy.typing import NDArray
from setting import Setting, load_example

LEARNING_RATE = 0.1


class Example:
    def __init__(self, setting: Setting) -> None:
        self._setting, self._boost = setting, load_example("boosting")["Booster"]

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        import fasttree

        setting = self._setting
        dataset = fasttree.Dataset(X, max_bins=setting.max_bins, n_jobs=setting.n_threads)
        self._model = self._boost(
            dataset, y, setting.n_trees, setting.depth, LEARNING_RATE, setting.n_threads
        )

    def predict(self, X: Any) -> Any:
        return self._model.predict_probability(X)


class Lightgbm:
    def __init__(self, setting: Setting, **options: Any) -> None:
        self._parameters = {
            "objective": "binary",
            "num_iterations": setting.n_trees,
            "learning_rate": LEARNING_RATE,
            "max_depth": setting.depth,
            "num_leaves": 2 ** (setting.depth or 0),
            "max_bin": setting.max_bins,
            "num_threads": setting.n_threads,
            "verbose": -1,
            **options,
        }

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        import lightgbm

        self._model = lightgbm.train(self._parameters, lightgbm.Dataset(X, y))

    def predict(self, X: Any) -> Any:
        return self._model.predict(X)


class Xgboost:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        import xgboost

        setting = self._setting
        shared: dict[str, Any] = {"max_bin": setting.max_bins, "nthread": setting.n_threads}
        parameters = {"objective": "binary:logistic", "eta": LEARNING_RATE, "max_depth": setting.depth}
        matrix = xgboost.QuantileDMatrix(X, y, enable_categorical=True, **shared)
        self._model = xgboost.train(parameters | shared, matrix, setting.n_trees or 1)

    def predict(self, X: Any) -> Any:
        return self._model.inplace_predict(X)
