"""C45Classifier, and Weka's J48, which must grow the same tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from setting import Setting


def fasttree_c45(setting: Setting) -> Any:
    from weka import J48_MIN_GAP

    import fasttree

    return fasttree.C45Classifier(min_gap=J48_MIN_GAP, n_jobs=setting.n_threads)


class J48:
    """One JVM fits and predicts. Its time is the one that it reports for building the model."""

    reported_seconds: float

    def __init__(self, setting: Setting) -> None:
        self._setting = setting

    def fit(self, X: Any, y: NDArray[Any]) -> None:
        self._X, self._y = X, y

    def predict(self, X: Any) -> Any:
        import pandas as pd
        from weka import Question, ask_j48, find_difference

        assert self._setting.jar
        labels = pd.Series(self._y, dtype="category")
        question = Question(pd.DataFrame(self._X), labels, None, pd.DataFrame(X), {})
        answer = ask_j48(self._setting.jar, [question])[0]
        ours = fasttree_c45(self._setting).fit(self._X, self._y)
        if difference := find_difference(ours, labels.cat.categories, answer["tree"]):
            raise ValueError(f"The trees differ: {difference}.")
        self.reported_seconds = answer["seconds"]
        return np.asarray(labels.cat.categories)[answer["query_classes"]]
