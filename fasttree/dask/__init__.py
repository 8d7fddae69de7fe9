"""Trees and forests for Dask arrays and data frames. They need Dask, with its distributed scheduler.

X, y and the weights come from one computation, so they stay paired through `merge`, `set_index` or a random
step. Scattered data cannot be computed again, so losing it raises CancelledError. With no worker left, a fit
waits for one.
"""

from importlib.util import find_spec as _find_spec

if not _find_spec("distributed"):
    raise ImportError('fasttree.dask needs Dask: pip install "dask[array,dataframe,distributed]"')

from fasttree.dask._estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
