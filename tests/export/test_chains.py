"""Trees on text are chains, each split of which tests a new column and peels off a few rows."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from fasttree._export import rules, text

DEPTH = 1500


@pytest.fixture(scope="module")
def chain():
    X = sparse.vstack([sparse.identity(DEPTH), sparse.csr_matrix((2 * DEPTH, DEPTH))]).tocsr()
    model = DecisionTreeClassifier().fit(X, np.arange(3 * DEPTH) < DEPTH)
    assert model.get_depth() == DEPTH
    return model, X[[0, 700, DEPTH - 1, DEPTH]].toarray()


def test_text_is_a_flat_list(chain):
    lines = export_text(chain[0]).splitlines()
    assert [lines[0], lines[2]] == ["if x0 > 0.5:", "elif x1 > 0.5:"]
    assert len(lines) == 2 * DEPTH + 2 and max(map(len, lines)) < 80
    assert "... 1,301 leaves" in export_text(chain[0], max_depth=200)


@pytest.mark.parametrize("seed", range(4))
def test_chained_text_says_what_predict_does(seed, monkeypatch):
    monkeypatch.setattr(text, "MAX_NESTED_DEPTH", 1)
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((2, 300, 3)) < [0.1, 0, 0], np.nan, rng.normal(size=(2, 300, 3)))
    X[1, ::5, 1] = np.nan
    model = DecisionTreeRegressor(numeric_split=["threshold", "multiway"][seed % 2]).fit(X[0], np.arange(300))
    program = []
    for line in export_text(model, decimals=12).splitlines():
        name = next((word for word in line.split() if word.startswith("x")), "")
        line = line.replace(f"{name} is not missing", f"{name} == {name}").replace(
            f"{name} is missing", "is missing"
        )
        program.append(line.replace("is missing", f"{name} != {name}").partition("  (")[0])
    code = compile("\n".join(program), "text", "exec")
    for row, expected in zip(X[1], model.predict(X[1]), strict=True):
        exec(code, names := {f"x{j}": value for j, value in enumerate(row)})
        assert names["value"] == pytest.approx(expected)


def test_rules_are_refused_past_their_limit(chain, monkeypatch):
    monkeypatch.setattr(rules, "MAX_CONDITIONS", 10**6)
    with pytest.raises(ValueError, match="up to 1,127,250 conditions"):
        fasttree.export_rules(chain[0])


def test_pictures(chain):
    model, last = chain[0], f"x{DEPTH - 1}"
    assert last in fasttree.export_html(model) and last in fasttree.export_svg(model, max_depth=DEPTH)
    assert last in fasttree.export_graphviz(model, max_depth=DEPTH)
    assert "x0" in [own.get_text() for own in fasttree.plot_tree(model, ax=Figure().subplots())]


def test_other_tools_predict_the_same(chain):
    (model, X), expected = chain, [True, True, True, False]
    assert model.predict(X).tolist() == model.to_sklearn(encode=True).predict(X).tolist() == expected
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(f'x{column}' for column in range(DEPTH))})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * DEPTH)})", X.tolist())
        assert [own for (own,) in database.execute(f"SELECT {fasttree.export_sql(model)} FROM t")] == expected
    session = pytest.importorskip("onnxruntime").InferenceSession(
        fasttree.export_onnx(model).SerializeToString()
    )
    assert session.run(["label"], {"X": X})[0].tolist() == expected
