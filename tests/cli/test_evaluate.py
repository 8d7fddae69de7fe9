import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import fasttree
from fasttree._cli.problem import EXAMPLE_FILE


@pytest.fixture
def evaluate(succeed):
    return lambda *arguments: json.loads(succeed("evaluate", *arguments, "--json").out)


@pytest.mark.parametrize("target", ["species", "sex", "year"])
def test_classes_are_scored_as_by_scikit_learn(succeed, evaluate, penguins, tmp_path, small_blocks, target):
    succeed("train", "--example", "--target", target, "--max-depth", 4, "-o", tmp_path / "m")
    result, model, table = (
        evaluate(tmp_path / "m", EXAMPLE_FILE),
        fasttree.load(tmp_path / "m"),
        penguins.drop_nulls(target),
    )
    pair = table[target].to_list(), model.predict(table).tolist()
    assert result["n_rows"] == len(table)
    assert result["confusion_matrix"] == metrics.confusion_matrix(*pair).tolist()
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert result["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert result["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    by_class = [
        [entry[key] for entry in result["classes"]] for key in ("precision", "recall", "f1", "n_rows")
    ]
    np.testing.assert_allclose(by_class, metrics.precision_recall_fscore_support(*pair, average=None))


@pytest.mark.parametrize("flags", ["--max-depth 4", "--algorithm c45", "--algorithm forest --trees 3"])
@pytest.mark.parametrize("target", ["sex", "island"])
def test_probabilities_are_scored_as_by_scikit_learn(
    succeed, evaluate, penguins, write, tmp_path, small_blocks, target, flags
):
    succeed(
        "train", write(penguins[::2].write_csv()), "--target", target, *flags.split(), "-o", tmp_path / "m"
    )
    table = penguins.drop_nulls(target)
    truth, shares = table[target].to_list(), fasttree.load(tmp_path / "m").predict_proba(table)
    area = metrics.roc_auc_score(truth, shares[:, 1] if target == "sex" else shares, multi_class="ovr")
    loss = metrics.log_loss(truth, shares)
    result = evaluate(tmp_path / "m", EXAMPLE_FILE)
    assert (result["roc_auc"], result["log_loss"]) == pytest.approx((area, loss))
    printed = " ".join(succeed("evaluate", tmp_path / "m", EXAMPLE_FILE).out.split())
    assert f"Area under the ROC curve {area:.4f} Log loss {loss:.4f}" in printed


def test_classes_that_the_model_or_the_file_lacks(model_of, evaluate, write):
    model = model_of("x,y\n1,a\n2,b\n3,c\n")
    result = evaluate(model, write("x,y\n1,a\n2,b\n2,new\n"))
    assert result["roc_auc"] == pytest.approx((1 + 0.75) / 2)
    assert result["log_loss"] == pytest.approx(-np.log(np.finfo(float).eps) / 3)
    result = evaluate(model, write("x,y\n1,a\n1,a\n"))
    assert (result["roc_auc"], result["log_loss"]) == (None, 0)


def test_amounts_are_scored_as_by_scikit_learn(succeed, evaluate, penguins, tmp_path, small_blocks):
    succeed("train", "--example", "--target", "body_mass_g", "-o", tmp_path / "m")
    result, table = evaluate(tmp_path / "m", EXAMPLE_FILE), penguins.drop_nulls("body_mass_g")
    pair = table["body_mass_g"], fasttree.load(tmp_path / "m").predict(table)
    expected = (
        metrics.r2_score(*pair),
        metrics.root_mean_squared_error(*pair),
        metrics.mean_absolute_error(*pair),
    )
    assert (result["r2"], result["rmse"], result["mae"]) == pytest.approx(expected)
    outcome = succeed("evaluate", tmp_path / "m", EXAMPLE_FILE)
    assert f"{expected[0]:.4f}" in outcome.out
    assert "Left out 2 rows with no value for 'body_mass_g'" in outcome.err


def test_a_new_class_gets_a_row_and_wide_letters_line_up(model_of, succeed, write):
    outcome = succeed("evaluate", model_of("x,y\n1,是\n2,no\n"), write("x,y\n1,是\n1,NO\n2,maybe\n"))
    assert outcome.out.splitlines()[-4:] == [
        "Actual \\ predicted  no  是  maybe",
        "no                   0   1      0",
        "是                   0   1      0",
        "maybe                1   0      0",
    ]
    assert "first 'maybe' at row 4" in outcome.err


@pytest.mark.parametrize(
    "labels", [("1.0", "2.0"), ("TRUE", "false"), ("0,5", "1"), ("01", "02"), ("31/01/2024", "01/02/2024")]
)
def test_labels_match_however_they_were_written(model_of, evaluate, write, labels):
    text = "x;y\n1;{}\n2;{}\n".format(*labels)
    assert evaluate(model_of(text, "--task", "classification"), write(text))["accuracy"] == 1


def test_the_target_must_be_known(fail, evaluate, write, tmp_path):
    fasttree.DecisionTreeClassifier().fit(pl.DataFrame({"x": [1, 2]}), ["a", "b"]).save(tmp_path / "m")
    table = write("x,answer,blank\n1,a,\n2,a,\n")
    assert "--target" in fail("evaluate", tmp_path / "m", table)
    assert "Did you mean 'answer'?" in fail("evaluate", tmp_path / "m", table, "--target", "anser")
    assert "no row has a value" in fail("evaluate", tmp_path / "m", table, "--target", "blank")
    assert evaluate(tmp_path / "m", table, "--target", "answer")["accuracy"] == 0.5
