"""A model of very many columns costs by those that it uses. Cost is lines of Python run, and bytes."""

import ctypes
import pickle
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from allocations import peak_bytes
from matplotlib.figure import Figure
from scipy import sparse

import fasttree
from fasttree import DecisionTreeClassifier, RandomForestRegressor, export_c, export_onnx, export_sql
from fasttree._storage.records import Flaw, Record

N_COLUMNS, N_ROWS = 60_000, 80
PACKAGE = fasttree.__path__[0]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    words = rng.choice(N_COLUMNS, 40, replace=False)
    rows, columns = np.nonzero(rng.random((N_ROWS, len(words))) < 0.2)
    values = rng.integers(1, 4, len(rows)).astype(np.float32)
    return sparse.csr_matrix((values, (rows, words[columns])), (N_ROWS, N_COLUMNS)), rng.integers(
        0, 2, N_ROWS
    )


@pytest.fixture(scope="module")
def tree(table):
    return DecisionTreeClassifier().fit(*table)


@pytest.fixture(scope="module")
def forest(table):
    options = {"max_depth": 3, "random_state": 0, "oob_importance": True}
    return RandomForestRegressor(8, max_features=1.0, **options).fit(*table)


@pytest.fixture(params=["tree", "forest"])
def model(request):
    return request.getfixturevalue(request.param)


def count_lines(work):
    """Of the package's Python."""
    n_lines, earlier = 0, sys.gettrace()

    def trace(frame, event, _):
        nonlocal n_lines
        n_lines += event == "line"
        return trace if frame.f_code.co_filename.startswith(PACKAGE) else None

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(earlier)
    return n_lines


@pytest.mark.parametrize("name", ["text", "rules", "graphviz", "svg", "html", "sql", "c", "onnx"])
def test_exports(tree, name):
    def export():
        return getattr(fasttree, f"export_{name}")(tree, feature_names={int(tree.tree_.feature[0]): "first"})

    assert len(str(export())) < N_COLUMNS
    assert name == "onnx" or ("first" in export() and f"x{tree.tree_.feature[1]}" in export())
    assert count_lines(export) < N_COLUMNS
    assert peak_bytes(export) < 8 * N_COLUMNS


def test_the_rest_runs_no_loop_over_the_columns(model, table, tmp_path):
    X, path = table[0], tmp_path / "model"
    for work in (
        lambda: model.predict(X),
        lambda: (model.feature_importances_, model.is_categorical_),
        lambda: fasttree.plot_importances(model, max_features=None, ax=Figure().subplots()),
        lambda: model.to_sklearn().predict(X),
        lambda: model.to_sklearn(encode=True).predict(X),
        lambda: model.save(path),
        lambda: fasttree.load(path).predict(X),
        lambda: pickle.loads(pickle.dumps(model)),
    ):
        work()  # Imports are not counted.
        assert count_lines(work) < N_COLUMNS


def test_used_features_are_all_that_matter(model, table):
    X, trees = table[0], getattr(model, "estimators_", [model])
    tested = {feature for own in trees for feature in own.tree_.feature.tolist() if feature >= 0}
    assert model.used_features_.tolist() == sorted(tested)
    expected = sum(own.feature_importances_ for own in trees) / len(trees)
    np.testing.assert_allclose(model.feature_importances_, expected)
    for own in (model, model.to_sklearn(), model.to_sklearn(encode=True)):
        np.testing.assert_allclose(own.predict(X), model.predict(X.toarray()))


def test_a_forest_spreads_sparse_rows_over_the_used_columns(forest, table):
    row = table[0][:1]
    forest.predict(row)
    assert peak_bytes(lambda: forest.predict(row)) < N_COLUMNS
    np.testing.assert_array_equal(forest.apply(table[0]), forest.apply(table[0].toarray()))


def test_an_unused_column_takes_a_bit_in_the_file(model, table, tmp_path):
    model.save(path := tmp_path / "model")
    assert path.stat().st_size < N_COLUMNS / 8 + 10_000
    loaded = fasttree.load(path)
    assert loaded._schema == model._schema and all(column.is_float32 for column in loaded._schema.types)
    for name in ("feature_importances_", "oob_importances_", "used_features_"):
        np.testing.assert_array_equal(getattr(loaded, name, None), getattr(model, name, None))
    np.testing.assert_array_equal(loaded.predict(table[0]), model.predict(table[0]))


@pytest.mark.parametrize(
    ("places", "values", "flaw"),
    [
        ([9], [1, 0], "places holds a number"),
        ([1], [0], "values has 1 entries"),
        ([1], [5, 0], "values holds"),
    ],
)
def test_a_damaged_vector_of_few_columns_is_refused(places, values, flaw):
    record = Record({"traits": {"places": np.array(places), "values": np.array(values)}}, "columns")
    with pytest.raises(Flaw, match=flaw):
        record.integers("traits", 0, 1, 9)


def test_sql_reads_a_table_of_the_used_columns(model, table):
    X, used = table[0], model.used_features_
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(f'x{column}' for column in used)})")
    database.executemany(
        f"INSERT INTO t VALUES ({', '.join('?' * len(used))})", X[:, used].toarray().tolist()
    )
    found = database.execute(f"SELECT {export_sql(model)} FROM t").fetchall()
    database.close()
    np.testing.assert_array_equal(np.ravel(found), model.predict(X))
    with pytest.raises(ValueError, match="for one"):
        export_sql(model, feature_names={int(used[0]): f"X{used[1]}"})


@pytest.mark.parametrize("options", [{}, {"columns": "used"}, {"columns": "used", "inputs": "columns"}])
def test_onnx(model, table, options):
    runtime = pytest.importorskip("onnxruntime")
    X, used = table[0].toarray(), model.used_features_
    feeds = {f"x{j}": X[:, j] for j in used} if "inputs" in options else {"X": X[:, used] if options else X}
    session = runtime.InferenceSession(export_onnx(model, dtype="float32", **options).SerializeToString())
    np.testing.assert_array_equal(session.run(None, feeds)[0], model.predict(X))


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_c(forest, table, tmp_path):
    leaf = RandomForestRegressor(1).fit([[0, 1]], [5])
    path, used, X = tmp_path / "model.c", forest.used_features_.tolist(), table[0].toarray().astype(float)
    exports = [(forest, "all", "all"), (forest, "used", "used"), (leaf, "leaf", "used")]
    path.write_text("".join(export_c(own, prefix=name, columns=kept) for own, name, kept in exports))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
    subprocess.run(["cc", *strict, "-shared", "-fPIC", path, "-o", path.with_suffix(".so")], check=True)
    library = ctypes.CDLL(str(path.with_suffix(".so")))
    library.all_column_name.restype = library.used_column_name.restype = ctypes.c_char_p

    places = np.array([library.used_find_column(column) for column in range(-1, N_COLUMNS + 1)])
    assert (np.flatnonzero(places >= 0) - 1).tolist() == used
    assert places[places >= 0].tolist() == list(range(len(used)))
    assert library.all_column_name(used[1]) == library.used_column_name(1) == b"x%d" % used[1]
    assert library.all_column_name(used[1] + 1) is None
    for name, rows, expected in [
        ("all", X, forest.predict(X)),
        ("used", X[:, used].copy(), forest.predict(X)),
        ("leaf", np.zeros((1, 1)), [5]),
    ]:
        (predict := library[f"{name}_predict"]).restype = ctypes.c_double
        np.testing.assert_array_equal([predict(row.ctypes) for row in rows], expected)


@pytest.mark.parametrize("export", [export_c, export_onnx])
def test_other_choices_of_columns_are_refused(tree, export):
    with pytest.raises(ValueError, match="columns must be 'all' or 'used'"):
        export(tree, columns=[0, 1])


def test_copies_and_explained_rows_keep_nothing_by_column(tree, table):
    assert tree.prune(max_depth=1)._schema is tree._schema
    rows = list(tree.explain(table[0]))
    assert peak_bytes(lambda: [row.path for row in rows]) < 8 * N_COLUMNS * N_ROWS // 10
