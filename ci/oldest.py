"""Run tests on the oldest release of each library that pyproject.toml allows, with the checkout's kernels.

usage: python ci/oldest.py [PYTEST_ARGUMENT ...]

With no arguments, it runs the tests in which fasttree meets those libraries.
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / "build" / "oldest"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
TESTS = """
    data engine/test_grow.py engine/test_refusals.py explanation inspection test_docs.py
    estimators/test_scikit_learn.py estimators/test_ensembles.py estimators/test_edge_cases.py
    forests/test_forest_interface.py pruning/test_cross_validation.py
    estimators/test_own_criterion.py::test_squared_error_gives_the_built_in_tree
    storage/test_format.py storage/test_pickles.py storage/test_datasets.py
    export/test_sklearn.py export/test_onnx.py pictures/test_plots.py pictures/test_notebook.py
    export/test_names.py pictures/test_fill_colors.py
    cli/test_reading.py cli/test_predict.py cli/test_large.py cli/test_manual.py
    cli/test_arff.py cli/test_parquet_folders.py
    cluster/test_cluster_interface.py cluster/test_pairing.py
"""
LEFT_OUT = [
    # Before 1.9, scikit-learn grows other trees with missing values, and refuses them under absolute error.
    "estimators/test_scikit_learn.py::test_the_arrays_are_the_same",
    "estimators/test_scikit_learn.py::test_best_first_predicts_the_same",
    "export/test_sklearn.py::test_the_model_alone_predicts_the_same_on_numbers",
    "export/test_sklearn.py::test_scikit_learn_can_print_it_and_fit_it_again[medians]",
    # The C functions are tested only under the newest Numba, and no oldest release of shap is claimed.
    "test_docs.py::test_page[embedding.md]",
    "test_docs.py::test_page[explanations.md]",
]


def list_requirements() -> list[str]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    extras = settings["project"]["optional-dependencies"]
    claimed = [
        *settings["project"]["dependencies"],
        *(requirement for extra in ("plot", "onnx", "dask", "numba") for requirement in extras[extra]),
        *settings["dependency-groups"]["oldest"],
    ]
    return [requirement.replace(">=", "==") for requirement in claimed]


def install(requirements: list[str]) -> None:
    stamp, wanted = ENVIRONMENT / "installed.txt", "\n".join([sys.version, *requirements])
    if not (stamp.exists() and stamp.read_text() == wanted):
        venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *requirements], check=True)
        stamp.write_text(wanted)


def main(*arguments: str) -> int:
    install(list_requirements())
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}  # Tests start processes in other folders too.
    chosen = arguments or [f"tests/{path}" for path in TESTS.split()]
    command = [str(PYTHON), "-m", "pytest", *chosen, *(f"--deselect=tests/{test}" for test in LEFT_OUT)]
    return subprocess.run(command, cwd=ROOT, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
