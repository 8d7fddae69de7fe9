"""The weights of an ARFF file's rows, in training and in every score."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fasttree
from fasttree._cli import fitting
from fasttree._cli.fitting import draw_rows
from fasttree._cli.reading import parquet, table

N_ROWS = 120
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"x": RANDOM.normal(size=N_ROWS), "z": RANDOM.normal(size=N_ROWS)})
AMOUNTS = X["x"].to_numpy() + RANDOM.normal(size=N_ROWS)
LABELS = np.where(AMOUNTS > 0.3, "b", "a")
WEIGHTS = RANDOM.choice([0.25, 1, 3], N_ROWS) * np.where(LABELS == "b", 4, 1)


@pytest.fixture
def weighted(write, small_blocks):
    """Rows with no weight or no target lie among the others, and must shift nothing."""

    def write_table(y, weights=WEIGHTS):
        rows = [f"{x},{z},{own},{{{w}}}" for x, z, own, w in zip(X["x"], X["z"], y, weights, strict=True)]
        rows[5:5] = [f"9,9,{y[0]},{{0}}", "9,9,?,{7}"]
        head = f"@attribute x real\n@attribute z real\n@attribute y {'{a,b}' if y is LABELS else 'real'}\n"
        return write(head + "@data\n" + "\n".join(rows), "weighted.arff")

    return write_table


def score_classes(model, rows):
    truth, shares, weights = LABELS[rows], model.predict_proba(X[rows]), {"sample_weight": WEIGHTS[rows]}
    return {
        "accuracy": metrics.accuracy_score(truth, model.predict(X[rows]), **weights),
        "roc_auc": metrics.roc_auc_score(truth, shares[:, 1], **weights),
        "log_loss": metrics.log_loss(truth, shares, **weights),
    }


@pytest.mark.parametrize("is_on_disk", [False, True])
@pytest.mark.parametrize("y", [LABELS, AMOUNTS])
def test_training(succeed, weighted, tmp_path, monkeypatch, y, is_on_disk):
    if is_on_disk:
        monkeypatch.setattr(table, "MAX_HELD_CELLS", 100)
        monkeypatch.setattr(parquet, "BATCH_CELLS", 100)
    flags = "--target", "y", "--max-depth", 2, "--test-size", 0.3, "--seed", 0, "--json"
    outcome = succeed("train", weighted(y), *flags, "-o", tmp_path / "m")
    assert "by the weight that the file gives it. Left out 1 row of weight 0" in outcome.err
    model = (fasttree.DecisionTreeClassifier if y is LABELS else fasttree.DecisionTreeRegressor)(max_depth=2)
    assert fasttree.load(tmp_path / "m").tree_.value == pytest.approx(model.fit(X, y, WEIGHTS).tree_.value)

    held = draw_rows(np.ones(N_ROWS, bool), 0.3, np.random.default_rng(0))
    model.fit(X[~held], y[~held], WEIGHTS[~held])
    if y is LABELS:
        expected = score_classes(model, held)
        expected |= {"score": expected.pop("accuracy"), "guess": "b"}
        expected["baseline"] = np.average(y[held] == "b", weights=WEIGHTS[held])
    else:
        expected = {"guess": np.average(y[~held], weights=WEIGHTS[~held])}
        expected["score"] = metrics.r2_score(y[held], model.predict(X[held]), sample_weight=WEIGHTS[held])
    found = json.loads(outcome.out)["held_out"]
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("flags", ["", "--algorithm c45", "--algorithm id3", "by validation"])
def test_every_way_to_a_tree(succeed, weighted, tmp_path, monkeypatch, flags):
    if flags == "by validation":
        monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", 100)
        flags = ""
    succeed("train", weighted(LABELS), "--target", "y", *flags.split(), "-o", tmp_path / "m")
    assert fasttree.load(tmp_path / "m").tree_.weighted_n_node_samples[0] == pytest.approx(WEIGHTS.sum())


def test_evaluating_classes(succeed, weighted, model_of):
    path = weighted(LABELS)
    saved = model_of(path, "--max-depth", 2)
    found, model = json.loads(succeed("evaluate", saved, path, "--json").out), fasttree.load(saved)
    expected = score_classes(model, slice(None)) | {"n_rows": N_ROWS}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    confusion = metrics.confusion_matrix(LABELS, model.predict(X), sample_weight=WEIGHTS)
    assert found["confusion_matrix"] == confusion.tolist()
    assert len(succeed("predict", saved, path).out.splitlines()) == 1 + N_ROWS + 2


def test_evaluating_amounts(succeed, weighted, model_of):
    path = weighted(AMOUNTS)
    saved = model_of(path, "--max-depth", 2)
    found, predicted = (
        json.loads(succeed("evaluate", saved, path, "--json").out),
        fasttree.load(saved).predict(X),
    )
    scores = {
        "r2": metrics.r2_score,
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
    }
    for name, score in scores.items():
        assert found[name] == pytest.approx(score(AMOUNTS, predicted, sample_weight=WEIGHTS))


def test_ranking_and_what_is_refused(succeed, fail, weighted, model_of):
    path = weighted(LABELS)
    found = json.loads(succeed("rank", path, "--target", "y", "--json").out)["columns"]
    expected = fasttree.rank_features(X, LABELS, sample_weight=WEIGHTS)
    assert [own["score"] for own in found] == pytest.approx([own.score for own in expected])
    assert "gives weights" in fail("bench", path, "--target", "y")
    model, path = model_of(path), weighted(LABELS, 0 * WEIGHTS)
    assert "too few" in fail("train", path, "--target", "y")
    assert "no row has" in fail("evaluate", model, path)
