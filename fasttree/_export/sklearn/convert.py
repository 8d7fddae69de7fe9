"""`to_sklearn`, which can be imported without scikit-learn."""

from typing import Any

from fasttree._estimators.model import BaseModel, get_parameters
from fasttree._export.sklearn.binary import unfold_directly
from fasttree._export.subject import read_labels, read_trees


def to_sklearn(model: BaseModel, encode: bool, blend: bool) -> Any:
    for name, flag in {"encode": encode, "blend": blend}.items():
        if flag not in (True, False):
            raise ValueError(f"{name} must be True or False, got {flag!r}.")
    trees, schema = read_trees(model, "to_sklearn"), model._schema
    if model._read_costs() is not None:
        raise ValueError(
            "scikit-learn's trees predict the most probable class, and cannot follow costs. For their "
            "probabilities, convert copy.copy(model).set_params(costs=None)."
        )
    if blend and trees[0]._blends:
        raise ValueError(
            "C4.5 blends the branches of a split where a value is missing or new, but a scikit-learn tree "
            "sends each row to one leaf. to_sklearn(blend=False) gives such a row the class shares of the "
            "split itself, and predicts the same for all other rows."
        )
    try:
        from sklearn.pipeline import Pipeline
    except ImportError as error:
        raise ImportError("to_sklearn needs scikit-learn: pip install scikit-learn") from error
    from fasttree._export.sklearn.encoder import Encoding, TreeEncoder, unfold_encoded
    from fasttree._export.sklearn.estimators import make_estimator, make_sklearn_tree

    unfolded, recipes = (
        unfold_encoded(trees, read_labels(model)) if encode else (unfold_directly(trees, schema), [])
    )
    n_features, criterion = len(recipes or schema.types), get_parameters(model).criterion_name
    made = [make_sklearn_tree(*pair, n_features, criterion) for pair in zip(trees, unfolded, strict=True)]
    if not encode:
        return make_estimator(model, made, schema.names)
    encoder = TreeEncoder(Encoding(schema, recipes))
    return Pipeline([("encoder", encoder), ("model", make_estimator(model, made, None))])
