import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_cases import CASES, load_case
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

MISSING = "<none>"


def start(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    source = exported if isinstance(exported, str) else exported.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def as_input(column):
    """As the manual says to, without the library's own reading of tables."""
    if column.dtype == pl.String:
        return column.fill_null(MISSING).to_numpy()
    if not column.dtype.is_temporal():
        return column.cast(pl.Float64).to_numpy()
    ticks = column.to_physical().to_list()
    scale = (86_400, 1) if column.dtype == pl.Date else (1, 10**9 if column.dtype == pl.Time else 10**6)
    return np.array([np.nan if n is None else n * scale[0] / scale[1] for n in ticks])


def check(model, X, feed=None, **options):
    exported = ft.export_onnx(model, **{"missing_text": MISSING, **options})
    onnx.checker.check_model(exported, full_check=True)
    if feed is None:
        feed = {"X": X} if isinstance(X, np.ndarray) else {column.name: as_input(column) for column in X}
    found = start(exported).run(None, feed)
    if not hasattr(model, "classes_"):
        assert_array_equal(*found, model.predict(X), strict=True)
        return
    labels, shares = model.predict(X).reshape(len(X), model.n_outputs_).T, model.predict_proba(X)
    assert [own.tolist() for own in found[::2]] == labels.tolist()
    for own, expected in zip(found[1::2], shares if model.n_outputs_ > 1 else [shares], strict=True):
        assert_allclose(own, expected, rtol=1e-14 * isinstance(model, ft.C45Classifier), strict=True)


@pytest.mark.parametrize("name", CASES)
def test_onnxruntime_predicts_the_same(name):
    case = load_case(name)
    check(case.model, case.X)


@pytest.mark.parametrize("n_rows", [0, 1])
@pytest.mark.parametrize("name", ["intervals", "c45", "forest_two_classes", "regressor_outputs", "leaf"])
def test_few_rows(name, n_rows):
    case = load_case(name)
    check(case.model, case.X.head(n_rows))


@pytest.mark.parametrize("name", ["cart", "intervals", "id3_gaps", "c45_gaps", "forest"])
def test_the_standards_own_evaluator_agrees(name):
    from onnx.reference import ReferenceEvaluator

    case = load_case(name)
    X = case.X.sample(40, seed=0)
    found = ReferenceEvaluator(ft.export_onnx(case.model, missing_text=MISSING)).run(
        None, {c.name: as_input(c) for c in X}
    )
    assert_allclose(found[1], case.model.predict_proba(X))


MODELS = [
    ft.DecisionTreeRegressor,
    lambda **own: ft.DecisionTreeClassifier(numeric_split="interval", **own),
    lambda **own: ft.DecisionTreeRegressor(numeric_split="multiway", categorical_split="multiway", **own),
    lambda **own: ft.RandomForestClassifier(7, min_samples_leaf=3, random_state=0, **own),
    lambda **own: ft.C45Classifier(prune=False, **own),
    ft.C45Classifier,
    ft.ID3Classifier,
]


@settings(max_examples=70)
@given(st.integers(0, 2**32), st.sampled_from(MODELS), st.sampled_from([3, 30, 33, 70]))
def test_random_tables(seed, make, n_levels):
    rng = np.random.default_rng(seed)
    X = rng.integers([n_levels, 5, 9, 40], size=(500, 4)) - 1.0
    y = (X[:, 0] + X[:, 2] + rng.integers(2, size=500)) % rng.integers(2, 4)
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    model = make(categorical_features=[0, 1]).fit(X[:200], y[:200])
    odd = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.5, 99], X.shape)
    check(model, np.where(rng.random(X.shape) < 0.1, odd, X))


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.integers(15, 50))
@example(15, 30)
@example(16, 31)
def test_tiny_tables_with_many_ties(seed, n_rows):
    """Now and then their trees have subtrees that differ only in where a missing value goes."""
    rng, columns = np.random.default_rng(seed), ([0, 1, 2, 3, np.nan], [0, 1, np.nan])
    X = np.column_stack([rng.choice(cells, n_rows) for cells in columns])
    model = ft.RandomForestClassifier(150, categorical_features=[0], category_penalty=0, random_state=seed)
    check(model.fit(X, rng.integers(2, size=n_rows)), np.array(list(product(*columns))))


@pytest.mark.parametrize("seed", range(12))
def test_subtrees_that_differ_only_in_where_a_missing_value_goes(seed):
    X, y = np.array(list(product(range(3), [0, 1, np.nan]))), np.array([0, 10, 0, 0, 10, 10, 6, 6, 6])
    rows = np.repeat(np.arange(9), [30, 1, 1, 1, 9, 1, 50, 50, 50])
    model = ft.DecisionTreeRegressor(categorical_features=[0], category_penalty=0, max_features=1)
    check(model.set_params(random_state=seed).fit(X[rows], y[rows]), X)


@pytest.mark.parametrize("name", ["cart", "intervals", "id3_gaps", "forest"])
def test_a_tree_in_many_stages(name, monkeypatch):
    monkeypatch.setattr("fasttree._export.onnx.trees.STAGE_DEPTH", 2)
    case = load_case(name)
    check(case.model, case.X)


def test_a_deep_tree_loads_on_a_small_stack(tmp_path):
    X = np.arange(2400.0)[:, None]
    ft.export_onnx(ft.DecisionTreeRegressor().fit(X, X[:, 0] % 2), tmp_path / "deep.onnx")
    code = (
        "import sys, threading, onnxruntime; threading.stack_size(512 * 1024)\n"
        "run = lambda: print(onnxruntime.InferenceSession(sys.argv[1]).run(None, {'X': [[2399.0]]})[0])\n"
        "threading.Thread(target=run).start()"
    )
    command = [sys.executable, "-c", code, tmp_path / "deep.onnx"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[1.]\n"


def test_a_category_of_decimals_takes_float32():
    X = np.arange(1, 9)[:, None] / 10
    model = ft.ID3Classifier(categorical_features=[0]).fit(X, np.arange(8) % 3)
    check(model, X.astype(np.float32), dtype="float32")


@pytest.mark.parametrize("seed", range(3))
def test_c45_with_declared_levels_that_no_row_has(seed):
    rng, levels = np.random.default_rng(seed), list("zdcbay")
    X = pl.DataFrame({name: pl.Series(rng.choice(levels[1:5], 300), dtype=pl.Enum(levels)) for name in "pqr"})
    model = ft.C45Classifier().fit(
        X, ((X["p"] == "a") ^ (X["q"] == "b")).to_numpy() ^ (rng.random(300) < 0.2)
    )
    rows = pl.DataFrame({name: rng.choice([*levels, "new", None], 300).tolist() for name in "pqr"})
    check(model, rows)
    check(model.prune(max_leaf_nodes=8), rows)


def test_a_category_without_levels():
    X = np.array([[0, np.nan], [1, np.nan]])
    check(ft.DecisionTreeClassifier(categorical_features=[1]).fit(X, [0, 1]), X)


def test_nested_intervals_do_not_multiply():
    x = np.arange(400.0)[:, None]
    model = ft.DecisionTreeClassifier(numeric_split="interval").fit(x, x[:, 0] % 7 == 3)
    assert model.get_depth() > 40
    assert ft.export_onnx(model).ByteSize() < 1000 * model.tree_.node_count
    check(model, x)


def test_float32_goes_in_and_is_compared_in_float64():
    X = np.array([[0.1], [0.1], [0.2], [0.2]])
    model = ft.C45Classifier().fit(X, [0, 0, 1, 1])  # It cuts at 0.1, which lies below float32's 0.1.
    check(model, np.float32([[0.1], [0.099999994]]), dtype=np.float32)


def test_the_form_of_the_inputs_can_be_chosen():
    X = pl.DataFrame({"a": [1.0, 2, 3], "b": [7, 9, 7]})
    model = ft.DecisionTreeRegressor(categorical_features=["b"]).fit(X, [1, 5, 2])
    check(model, X, {"X": X.to_numpy()}, inputs="matrix")
    check(model, X, {"p": as_input(X["a"]), "q": as_input(X["b"])}, feature_names=["p", "q"])


def test_columns_may_have_the_names_of_outputs_and_inner_values():
    names = ["label", "label_", "probabilities", *(f"{kind}{n}" for kind in "cv" for n in range(20, 40))]
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(50, len(names))), names)
    model = ft.DecisionTreeClassifier().fit(X, X["label"] > 0)
    check(model, X)
    assert [output.name for output in ft.export_onnx(model).graph.output] == ["label__", "probabilities_"]


@pytest.mark.parametrize("levels", [[2**60, 2**60 + 1, 5], ["a", 1, 2.5]])
def test_levels_that_float64_cannot_hold_go_in_as_text(levels):
    X = pd.DataFrame({"id": pd.Series(levels, dtype=object)})
    model = ft.DecisionTreeRegressor(categorical_features=["id"]).fit(X, [1, 2, 3])
    check(model, X, {"id": np.array([str(level) for level in levels], object)})


def test_empty_text_as_a_level():
    X, y = pl.DataFrame({"v": ["", "a", None, None]}), [0, 1, 2, 2]
    feed = {"v": np.array(["", "a", "<none>", "<none>"], object)}
    check(ft.DecisionTreeClassifier().fit(X, y), X, feed, missing_text="")
    check(ft.ID3Classifier().fit(X, y), X, feed)
    with pytest.raises(ValueError, match=r"level of column 'v'\. Pass another missing_text"):
        ft.export_onnx(ft.ID3Classifier().fit(X, y))


def test_outputs_with_classes_of_different_types_and_numbers():
    X = np.arange(6.0)[:, None]
    y = pd.DataFrame({"a": list("xxyyzz"), "b": [1, 2, 1, 2, 1, 2]})
    check(ft.RandomForestClassifier(3, random_state=0).fit(X, y), X)


def test_dates_as_classes_become_text(tmp_path):
    model = ft.DecisionTreeClassifier().fit([[0], [1]], np.array(["2024-01-02", "2025-03-04"], "M8[D]"))
    ft.export_onnx(model, tmp_path / "model.onnx")
    (labels,) = start(str(tmp_path / "model.onnx")).run(["label"], {"X": np.array([[1.0]])})
    assert labels.tolist() == ["2025-03-04"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "rows"}, "inputs must be"),
        ({"dtype": "int64"}, "dtype must be"),
        ({"missing_text": None}, "missing_text must be"),
        ({"inputs": "matrix"}, "'job' holds text"),
        ({"feature_names": ["a"] * 11}, "distinct and not empty"),
        ({"feature_names": ["a"]}, "list of 11 names"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ft.export_onnx(load_case("cart").model, **options)


def test_what_cannot_be_expressed_is_refused(monkeypatch):
    twins = ft.DecisionTreeClassifier().fit(np.array([[1], ["1"]], object), [0, 1])
    with pytest.raises(ValueError, match="the same as text"):
        ft.export_onnx(twins)
    with pytest.raises(ValueError, match="need float64"):
        ft.export_onnx(load_case("typed_levels").model, inputs="matrix", dtype="float32")
    with pytest.raises(ValueError, match="not fitted"):
        ft.export_onnx(ft.ID3Classifier())
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="up to 2 deep"):
        patch.setattr("fasttree._export.onnx.trees.MAX_DEPTH", 2)
        ft.export_onnx(load_case("forest").model)
    monkeypatch.setattr("fasttree._export.onnx.graph.MAX_BYTES", 2000)
    with pytest.raises(ValueError, match="holds 2 GB"):
        ft.export_onnx(load_case("forest").model)


def test_without_onnx_the_error_names_the_package():
    code = (
        "import sys; sys.modules['onnx'] = sys.modules['sklearn'] = None; from fasttree import *\n"
        "export_onnx(ID3Classifier().fit([[0]], [0]))"
    )
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.strip().endswith("pip install onnx")
