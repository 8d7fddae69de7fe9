"""Build and run the programs in examples/, as ci/packages.py does against a wheel."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import fasttree

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = runpy.run_path(str(ROOT / "ci/packages.py"))
WHOLE_TREES = {
    "c_extension": ["The worst risk has 1.9 claims a year", "age <= 24.5", "car == 'sports'"],
    "cython_extension": ["20 stumps: held-out accuracy 1.00"],
}


@pytest.fixture
def examples(tmp_path, monkeypatch):
    # Cython looks for the .pxd along sys.path, on which an editable install does not appear.
    monkeypatch.setenv("PYTHONPATH", str(Path(fasttree.__file__).parents[1]))
    monkeypatch.setenv("CFLAGS", "-O0")
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


@pytest.mark.parametrize(("name", "expected"), PACKAGES["EXAMPLES"].items(), ids=list(PACKAGES["EXAMPLES"]))
def test_example(examples, name, expected):
    printed = PACKAGES["run_example"](sys.executable, examples / name)
    assert expected in printed
    assert all(line in printed for line in WHOLE_TREES.get(name, ()))


def test_every_example_is_run():
    assert {path.name for path in (ROOT / "examples").glob("[a-z]*")} == set(PACKAGES["EXAMPLES"])


def test_an_extension_from_a_later_header_refuses_to_load(examples, capfd):
    header = Path(fasttree.get_include(), "fasttree.h").read_text()
    source = examples / "c_extension/stump.c"
    later = header.replace("#define FASTTREE_API_VERSION ", "#define FASTTREE_API_VERSION 1 + ")
    source.write_text(source.read_text().replace("#include <fasttree.h>", later))
    with pytest.raises(subprocess.CalledProcessError):
        PACKAGES["run_example"](sys.executable, source.parent)
    assert "Upgrade fasttree" in capfd.readouterr().err


def test_an_extension_from_the_released_header_still_works(examples):
    """Those files are as they were released, and may not change."""
    folder = examples / "released"
    shutil.copytree(Path(__file__).with_name("released"), folder)
    assert "x3 <= 127 lowers the squared error by 1.00" in PACKAGES["run_example"](sys.executable, folder)


def test_boosting_learns_as_scikit_learns_does():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(8000, 5))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.logistic(size=len(X)) > 0
    booster = runpy.run_path(str(ROOT / "examples/boosting.py"))["Booster"]
    ours = booster(fasttree.Dataset(X[:5000], max_bins=255), y[:5000], 40, 4).predict_probability(X[5000:])
    theirs = HistGradientBoostingClassifier(max_iter=40, max_depth=4).fit(X[:5000], y[:5000])
    assert log_loss(y[5000:], ours) == pytest.approx(
        log_loss(y[5000:], theirs.predict_proba(X[5000:])), abs=0.01
    )
