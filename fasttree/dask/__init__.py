"""Trees and forests for Dask arrays and data frames. They need Dask, with its distributed scheduler."""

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
