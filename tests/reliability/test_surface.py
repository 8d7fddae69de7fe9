"""The names, signatures and flags that the docs show, and the C table, may grow and may not otherwise change.

Additions pass. `python tests/reliability/surface.py` records them in surface.txt, which then holds them too.
"""

import inspect
from importlib.util import find_spec

import pytest
from reliability.surface import RECORD, find_broken, keep_documented, list_surface

import fasttree


def test_every_promise_is_kept():
    has_dask = bool(find_spec("distributed"))
    promised = [line for line in RECORD.read_text("utf-8").splitlines() if has_dask or ".dask." not in line]
    assert promised
    assert find_broken(promised, list_surface(has_dask)) == []


def test_only_what_the_docs_show_is_promised():
    promised = set(RECORD.read_text("utf-8").splitlines())
    assert keep_documented(promised | {"tree_.unheard_of(X)", "$ fasttree train --unheard-of"}) == promised


@pytest.mark.parametrize("name", ["fasttree", "fasttree.engine", "fasttree.dask"])
def test_no_name_is_public_by_accident(name):
    module = pytest.importorskip(name, exc_type=ImportError)
    strays = {name for name in dir(module) if not name.startswith("_")} - set(module.__all__)
    assert strays <= ({"engine", "dask"} if module is fasttree else set())
    assert all(inspect.getdoc(getattr(module, name)) for name in module.__all__)


@pytest.mark.parametrize(
    "new",
    ["f(a, b=1, d=0, *, c=2)", "f(a, b=1, *, d=0, c=2)", "f(a, b=1, c=2)", "f(a=0, b=1, *, c=2, **more)"],
)
def test_additions_pass(new):
    assert find_broken(["f(a, b=1, *, c=2)", "x"], [new, "x", "y"]) == []


@pytest.mark.parametrize(
    "new",
    [
        "f",
        "g(a, b=1, *, c=2)",
        "f(x, b=1, *, c=2)",
        "f(a, /, b=1, *, c=2)",
        "f(a, b, *, c=2)",
        "f(a, b=2, *, c=2)",
        "f(a, *, b=1, c=2)",
        "f(a, d=0, b=1, *, c=2)",
        "f(a, b=1)",
        "f(a, b=1, *, c=2, d)",
    ],
)
def test_changes_are_found(new):
    assert find_broken(["f(a, b=1, *, c=2)", "x at 1"], [new, "x at 2"]) == ["f(a, b=1, *, c=2)", "x at 1"]
