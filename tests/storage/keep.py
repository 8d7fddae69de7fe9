"""Keep files, pickles and answers in the present version of the format, for later releases to open."""

import pickle
from pathlib import Path

import numpy as np
from saved_models import collect_answers, get_saved_models, make_datasets, make_rows_for

import fasttree
from fasttree import engine
from fasttree._cli.main import main
from fasttree._storage.versions import FORMAT_VERSION

KEPT = Path(__file__).with_name("kept")
SALES = [f"{n * 3},5;{n % 4 + 11}/0{n % 9 + 1}/2024;{(n > 9) + (n % 9 > 4)}\n" for n in range(24)]
WORDS = [f"{'+-'[n % 2]}1 {n % 2 + 1}:{n + 1} 7:{n % 5}\n" for n in range(24)]
# Files to train on, and new rows that can be read rightly only by what the model remembers of those.
TABLES = {
    "export": (
        "".join(["price;day;label\n", *SALES]),
        "price;day\n1,250;01/08/2024\n1,250;08/01/2024\n1.250;01/08/2024\n",
    ),
    "libsvm": ("".join(WORDS), "1:3\n2:3 9:1\n"),
}


def collect_kept_answers(model):
    answers = collect_answers(model, make_rows_for(model))
    if hasattr(model, "estimators_samples_"):
        answers["samples"] = model.estimators_samples_[-1]
    return answers


def collect_contents(dataset):
    """Its codes, edges and categories, and what a stump shows of its targets."""
    bins, is_regression = engine.Bins(dataset), dataset.max_bins == 400
    make = fasttree.DecisionTreeRegressor if is_regression else fasttree.DecisionTreeClassifier
    stump = make(max_depth=1, category_penalty=0).fit(dataset)
    return {
        "codes": np.ascontiguousarray(bins.codes),
        "edges": np.concatenate([own for own in bins.edges if own is not None]),
        "categories": np.array([str(name) for own in bins.categories for name in own or ()], str),
        "classes": np.array(getattr(stump, "classes_", []), str),
        "values": stump.tree_.value.round(9),
    }


def predict_by_command(model, output):
    assert main(["predict", str(model), str(model.with_suffix(".rows")), "--output", str(output)]) == 0
    return output.read_text("utf-8")


def keep_commands(folder):
    folder.mkdir()
    for name, (training, rows) in TABLES.items():
        model, table = folder / f"{name}.ftree", folder / f"{name}.rows"
        table.write_text(training, "utf-8")
        flags = ["--target", "label", "--max-depth", "3", "--test-size", "0", "--output", str(model)]
        assert main(["train", str(table), *flags]) == 0
        table.write_text(rows, "utf-8")
        predict_by_command(model, output := folder / "predictions.csv")
        output.rename(model.with_suffix(".predictions"))


if __name__ == "__main__":
    folder, answers = KEPT / str(FORMAT_VERSION), {}
    folder.mkdir(parents=True)  # Fails if this version has its files already.
    for name, model in get_saved_models().items():
        model.save(folder / f"{name}.ftree")
        answers |= {f"{name}.{key}": value for key, value in collect_kept_answers(model).items()}
    for name, dataset in make_datasets().items():
        dataset.save(folder / f"{name}.bins")
        answers |= {f"{name}.bins.{key}": value for key, value in collect_contents(dataset).items()}
    np.savez_compressed(folder / "answers.npz", **answers)
    (folder / "models.pickle").write_bytes(pickle.dumps(get_saved_models(), 4))
    keep_commands(folder / "command")
