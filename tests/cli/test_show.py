import json
import sqlite3
from contextlib import closing

import pytest

import fasttree

EXPORTS = {
    "txt": "export_text",
    "rules": "export_rules",
    "sql": "export_sql",
    "c": "export_c",
    "dot": "export_graphviz",
    "SVG": "export_svg",
    "html": "export_html",
}


def test_each_extension_gives_its_format(succeed, penguin_model, tmp_path):
    outputs = [tmp_path / f"tree.{extension}" for extension in (*EXPORTS, "onnx")]
    assert succeed("show", penguin_model, "-o", *outputs[:3], "--output", *outputs[3:]).out == ""
    model = fasttree.load(penguin_model)
    for path, export in zip(outputs, EXPORTS.values(), strict=False):
        assert path.read_text("utf-8").strip() == getattr(fasttree, export)(model).strip()
    assert outputs[-1].read_bytes() == fasttree.export_onnx(model).SerializeToString()


def test_printed_sql_predicts_as_the_model_does(succeed, penguin_model, penguins):
    sql = succeed("show", penguin_model, "--format", "sql").out
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(penguins.columns)})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * penguins.width)})", penguins.rows())
        answers = [label for (label,) in database.execute(f"SELECT {sql} FROM t")]
    assert answers == fasttree.load(penguin_model).predict(penguins).tolist()


def test_depth_and_json(succeed, penguin_model):
    assert succeed("show", penguin_model, "--show-depth", 1).out.count("else") == 1
    result = json.loads(succeed("show", penguin_model, "--json").out)
    assert len(result["rules"]) == result["n_leaves"]
    assert sum(rule["n_rows"] for rule in result["rules"]) == 344
    assert sum(result["importances"].values()) == pytest.approx(1)


@pytest.mark.parametrize("format", ["svg", "dot", "html"])
def test_pictures_take_the_depth(succeed, penguin_model, format):
    top, whole = (
        succeed("show", penguin_model, "--format", format, "--show-depth", n).out for n in (1, "all")
    )
    assert top != whole


def test_a_forest_is_drawn_a_tree_at_a_time(succeed, fail, tmp_path):
    model = tmp_path / "forest"
    succeed("train", "--example", "--algorithm", "forest", "--trees", 3, "-o", model)
    assert "Forest: 3 trees" in succeed("show", model).out
    assert "--tree 1" in fail("show", model, "-o", tmp_path / "a.sql", tmp_path / "a.svg")
    assert list(tmp_path.iterdir()) == [model]
    assert succeed("show", model, "--tree", 3).out == fasttree.export_text(
        fasttree.load(model).estimators_[2]
    )
    assert "has 3 trees" in fail("show", model, "--tree", 4)


def test_mistakes(fail, penguin_model, tmp_path):
    assert "give --format" in fail("show", penguin_model, "-o", tmp_path / "a.png", code=2)
    assert "is also an input" in fail("show", penguin_model, "--format", "sql", "-o", penguin_model)
    assert "cannot write" in fail("show", penguin_model, "-o", tmp_path / "absent" / "a.sql")
