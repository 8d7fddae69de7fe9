import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from picture_cases import MARKUP, NAMES, SCRIPTS, load_tree

import fasttree as ft

SVG = "{http://www.w3.org/2000/svg}"


def run_dot(text):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed: run ci/run.py system-packages")
    done = subprocess.run(["dot", "-Tsvg"], input=text.encode(), capture_output=True, check=True)
    assert not done.stderr
    return ElementTree.fromstring(done.stdout)


def find(picture, kind):
    return picture.findall(f".//{SVG}g[@class='{kind}']")


@pytest.mark.parametrize("name", NAMES)
def test_dot_draws_the_nodes_that_the_svg_has(name):
    model = load_tree(name)
    picture = run_dot(ft.export_graphviz(model))
    assert len(find(picture, "node")) - 1 == len(find(picture, "edge")) == ft.export_svg(model).count("<path")


@pytest.mark.parametrize("name", [*MARKUP, *SCRIPTS, "]", "a]b[", "<b>"])
def test_names_stay_text(name):
    model = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    picture = run_dot(ft.export_graphviz(model, title=name))
    assert next(picture.iter(f"{SVG}text")).text == name


def test_turning_and_parallel_leaves():
    model = ft.DecisionTreeClassifier().fit([[0], [1], [2]], ["a", "b", "c"])
    picture = run_dot(ft.export_graphviz(model, rotate=True, leaves_parallel=True))
    starts = {}
    for node in find(picture, "node"):
        heading = node.find(f"{SVG}text")
        starts.setdefault(heading.text != "x0", []).append(float(heading.get("x")))
    assert max(starts[False]) < min(starts[True]) > max(starts[True]) - 5


def test_out_file(tmp_path):
    model, stream = load_tree("scripts"), io.StringIO()
    text = ft.export_graphviz(model, out_file=None)
    assert ft.export_graphviz(model, stream) == ft.export_graphviz(model, tmp_path / "tree.dot") == text
    assert stream.getvalue() == (tmp_path / "tree.dot").read_text("utf-8") == text
