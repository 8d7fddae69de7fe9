import json
import re

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics

import fasttree
from fasttree._cli import fitting
from fasttree._cli.fitting import draw_rows
from fasttree._cli.problem import EXAMPLE_FILE, Problem


@pytest.fixture
def train(fasttree_command):
    def run(*arguments):
        outcome = fasttree_command("train", *arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    return run


def scores(outcome):
    """The held-out score and the baseline."""
    return [float(score) for score in re.findall(r"^(?:Held-out|Baseline) \S+: (\S+)", outcome.out, re.M)]


def size(outcome):
    """The tree's depth and its number of leaves."""
    return tuple(map(int, re.search(r"Tree: depth (\d+), (\d+) lea", outcome.out).groups()))


def test_the_example(train):
    outcome = train("--example")
    accuracy, baseline = scores(outcome)
    assert accuracy > 0.9
    assert 0.3 < baseline < 0.55
    assert "flipper_length_mm" in outcome.out
    assert "on 69 rows" in outcome.out
    assert "(always Adelie)" in outcome.out
    assert "Read 344 rows and 8 columns from penguins.csv." in outcome.err
    assert "sex (2 levels, 11 missing)" in outcome.err
    assert "Classification of 'species' into 3 classes" in outcome.err


def test_the_seed_fixes_the_result_and_threads_do_not_matter(train):
    first = train("--example", "--threads", 1).out
    assert train("--example", "--threads", 2).out == first
    assert train("--example", "--seed", 1).out != first


def test_parquet_and_a_spreadsheet_export_give_the_same_tree(train, write, tmp_path):
    pl.read_csv(EXAMPLE_FILE, null_values="NA").write_parquet(tmp_path / "penguins.parquet")
    export = "Penguins\n\n" + EXAMPLE_FILE.read_text().replace(",", ";").replace(".", ",").replace("NA", "?")
    expected = train("--example").out
    assert train(tmp_path / "penguins.parquet", "--target", "species").out == expected
    assert train(write(export), "--target", "species").out == expected


def test_regression_scores(train, write):
    outcome = train(write("x,y\n" + "0,0.5\n1,10.5\n" * 5), "--target", "y", "--test-size", 0.5)
    # Five training rows cannot be half and half, so their mean misses that of the other five.
    mean = float(re.search(r"always the mean, (\S+)\)", outcome.out).group(1))
    n_high = 5 - round((mean - 0.5) / 2)
    held_out = np.array([10.5] * n_high + [0.5] * (5 - n_high))
    assert scores(outcome) == pytest.approx([1, -((held_out.mean() - mean) ** 2) / held_out.var()], abs=1e-4)


def test_r_squared_needs_a_target_that_varies(train, write):
    assert "undefined on 1 row" in train(write("x,y\n1,0.5\n2,1.5\n3,2.5\n"), "--target", "y").out


@pytest.mark.parametrize(
    ("least_rows", "judge"), [(50_000, "cross-validation"), (100, "640 validation rows")]
)
def test_pruning_keeps_the_signal_and_not_the_noise(train, write, monkeypatch, least_rows, judge):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", least_rows)
    random = np.random.default_rng(0)
    x = random.integers(10, size=(4000, 5))
    label = ((x[:, 0] > 3) & (x[:, 1] > 3)) ^ (random.random(len(x)) < 0.1)
    path = write(pl.DataFrame(x, schema=list("abcde")).with_columns(label=label).write_csv())
    chosen, full = (train(path, "--target", "label", *flags) for flags in ([], ["--max-depth", "none"]))
    assert f"Pruned to 3 leaves by {judge}" in chosen.err
    assert size(chosen) == (2, 3)
    assert scores(chosen)[0] == pytest.approx(0.9, abs=0.03)
    assert scores(full)[0] < scores(chosen)[0] - 0.05


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--max-depth 1", (1, 2)),
        ("--max-leaf-nodes 3 --criterion entropy", (2, 3)),
        ("--min-samples-leaf 120 --max-bins 16", (1, 2)),
    ],
)
def test_a_size_flag_replaces_the_search(train, flags, expected):
    outcome = train("--example", *flags.split())
    assert size(outcome) == expected
    assert "Pruned" not in outcome.err


@pytest.fixture
def xor_table(write):
    random = np.random.default_rng(0)
    x = random.random((1500, 5)).round(2)
    label = ((x[:, 0] > 0.45) ^ (x[:, 1] > 0.5)) | (x[:, 2] > 0.8) & (random.random(1500) < 0.5)
    return write(pl.DataFrame(x, schema=list("abcde")).with_columns(label=label).write_csv())


def test_the_default_tree_looks_ahead_unless_the_table_is_large(train, xor_table, monkeypatch):
    flags = xor_table, "--target", "label"
    greedy, default = train(*flags, "--lookahead", 0), train(*flags)
    assert "Lookahead found a better tree" in default.err
    assert size(default)[1] <= size(greedy)[1]
    assert train(*flags, "--trace").out.endswith(default.out)
    assert train(*flags, "--trace").out.startswith("Lookahead chose each split")
    monkeypatch.setattr(fitting, "MAX_LOOKAHEAD_WORK", 1000)
    assert train(*flags).out == greedy.out


def test_a_gain_of_a_few_rows_leaves_the_greedy_tree(train):
    assert train("--example").out == train("--example", "--lookahead", 0).out


@pytest.mark.parametrize(("n_categories", "n_columns"), [(8, 10), (5000, 10), (0, 10), (0, 1_000_000)])
def test_categories_and_empty_columns_count_towards_a_table_s_size(n_categories, n_columns):
    random, n_rows = np.random.default_rng(0), 20_000
    X, y = random.integers(n_categories or 8, size=(n_rows, 10)), random.integers(2, size=n_rows)
    if not n_categories:
        X = sparse.csr_array(X)
        X.resize(n_rows, n_columns)
    categorical = list(range(10)) if n_categories else None
    greedy = fasttree.DecisionTreeClassifier(max_depth=1, categorical_features=categorical).fit(X, y)
    problem = Problem(X, {f"x{i}": "numbers" for i in range(10)}, pl.Series(y), True)
    assert fitting._is_quick_to_look_ahead(problem, greedy, 50) == (max(n_categories, n_columns) == 10)


def test_asked_for_lookahead_also_chooses_the_size(train, write):
    """Greedy trees see nothing here, so the size that they choose tells nothing."""
    x = np.random.default_rng(0).random((200, 8)).round(2)
    table = pl.DataFrame(x, schema=list("abcdefgh")).with_columns(label=(x[:, 0] > 0.5) ^ (x[:, 1] > 0.5))
    outcome = train(write(table.write_csv()), "--target", "label", "--lookahead")
    assert size(outcome)[1] <= 8
    assert scores(outcome)[0] > 0.9


def test_lookahead_under_a_size_flag(train, xor_table):
    flags = xor_table, "--target", "label", "--max-depth", 2
    assert scores(train(*flags, "--lookahead"))[0] > scores(train(*flags))[0] + 0.1


@pytest.mark.parametrize("flags", ["--min-samples-leaf 5", "--max-depth none", "--algorithm forest"])
def test_flags_that_do_not_go_with_lookahead(fasttree_command, flags):
    outcome = fasttree_command("train", "--example", "--lookahead", 1, *flags.split())
    assert outcome.code == 2
    assert "--lookahead" in outcome.err.splitlines()[-1]


def test_only_the_top_of_a_large_tree_is_shown(train):
    flags = ("--example", "--target", "body_mass_g", "--max-depth", 8)
    top, whole = train(*flags), train(*flags, "--show-depth", "all")
    assert "shown to depth 4" in top.out
    assert "shown to depth" not in whole.out
    assert whole.out.count("else") == size(whole)[1] - 1
    assert top.out.count("else") == 15


def test_nothing_need_be_held_out(train):
    outcome = train("--example", "--test-size", 0)
    assert "trained on 344 rows" in outcome.out
    assert scores(outcome) == []


def test_the_estimator_s_complaint_becomes_a_message(fasttree_command):
    outcome = fasttree_command("train", "--example", "--criterion", "squared_error")
    assert (outcome.code, outcome.out) == (1, "")
    assert "criterion" in outcome.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "flags", "n_rows", "least_accuracy"),
    [
        ("adult.data", "--target 15", 32_561, 0.84),
        ("bank.csv", "--target y", 4_521, 0.87),
        ("titanic_train.csv", "--target survived", 891, 0.75),
        ("winequality-red.csv", "--target quality", 1_599, 0.52),
        ("watermelon2.csv", "--target 好瓜 --encoding gbk", 17, 0),
        ("watermelon_3.csv", "--target 好瓜 --drop 编号", 17, 0),
        ("西瓜数据集2.0a.csv", "--target 好瓜", 17, 0),
        ("西瓜数据集3.0.csv", "--target 好瓜 --encoding gbk", 17, 0),
    ],
)
def test_files_found_in_the_wild(train, shared_data, name, flags, n_rows, least_accuracy):
    outcome = train(shared_data / "wild" / name, *flags.split())
    assert f"Read {n_rows:,} rows" in outcome.err
    assert "into 2 classes" in outcome.err or name.startswith("wine")
    assert scores(outcome)[0] >= least_accuracy


@pytest.mark.parametrize(
    ("name", "task", "least_gain"),
    [
        ("covertype", "Classification of 'target' into 7 classes", 0.2),
        ("flights_delay", "Classification of 'target' into 2 classes", 0.005),
        ("flights_delay_minutes", "Regression on 'target'", 0.1),
    ],
)
def test_large_tables(train, shared_data, name, task, least_gain):
    outcome = train(shared_data / "large" / f"{name}.parquet", "--target", "target", "--max-depth", 8)
    score, baseline = scores(outcome)
    assert task in outcome.err
    assert score > baseline + least_gain


@pytest.mark.parametrize(
    ("flags", "estimator", "parameters"),
    [
        (
            "--ccp-alpha 0.01 --class-weight balanced",
            "DecisionTreeClassifier",
            {"ccp_alpha": 0.01, "class_weight": "balanced"},
        ),
        ("--algorithm id3 --max-depth 2", "ID3Classifier", {"max_depth": 2}),
        (
            "--ccp-alpha cv --ccp-scoring log_loss --category-penalty 0",
            "DecisionTreeClassifier",
            {"ccp_alpha": "cv", "ccp_scoring": "log_loss", "category_penalty": 0, "random_state": 0},
        ),
        (
            "--algorithm C4.5 --min-samples-leaf 5 --confidence 0.1",
            "C45Classifier",
            {"min_cases": 5, "confidence": 0.1},
        ),
        (
            "--algorithm forest --trees 7 --category-penalty 2.5",
            "RandomForestClassifier",
            {"n_estimators": 7, "random_state": 0, "category_penalty": 2.5},
        ),
        (
            "--algorithm extra-trees --trees 7 --seed 3",
            "ExtraTreesClassifier",
            {"n_estimators": 7, "random_state": 3},
        ),
    ],
)
def test_the_saved_model_is_that_of_python_on_all_rows(
    train, penguins, tmp_path, flags, estimator, parameters
):
    result = json.loads(train("--example", *flags.split(), "-o", tmp_path / "m", "--json").out)
    features = penguins.drop("species")
    expected = getattr(fasttree, estimator)(**parameters).fit(features, penguins["species"])
    saved = fasttree.load(tmp_path / "m")
    assert saved.get_params().items() >= parameters.items()
    np.testing.assert_array_equal(saved.predict_proba(features), expected.predict_proba(features))
    assert (result["estimator"], result["n_rows"], result["held_out"]["n_rows"]) == (estimator, 344, 69)
    assert result["importances"] == pytest.approx(
        dict(zip(features.columns, expected.feature_importances_, strict=True))
    )


@pytest.mark.parametrize(
    "flags", ["--test-size 0.2", "--test-size 0 --class-weight balanced", "--task regression"]
)
def test_a_large_table_gets_the_leaves_that_its_pattern_needs(train, write, monkeypatch, tmp_path, flags):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", 100)
    table = pl.DataFrame({"x": np.arange(4000) % 40}).with_columns(y=pl.col("x") // 2 % 2)
    outcome = train(write(table.write_csv()), "--target", "y", *flags.split(), "-o", tmp_path / "m")
    assert size(outcome)[1] == 20
    assert fasttree.load(tmp_path / "m").score(table, table["y"]) == 1


@pytest.mark.parametrize("least_rows", [50_000, 100])
def test_the_default_tree_stays_readable(train, write, monkeypatch, least_rows):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", least_rows)
    table = pl.DataFrame({"x": np.arange(4000) % 100}).with_columns(y=pl.col("x") % 2)
    default, best = (
        train(write(table.write_csv()), "--target", "y", *f) for f in ([], ["--ccp-alpha", "cv"])
    )
    assert 40 <= size(default)[1] <= 50
    assert "--ccp-alpha cv" in default.err
    assert size(best)[1] == 100


@pytest.mark.parametrize(
    ("n_classes", "n_rows", "least_rows"), [(100, 4000, 50_000), (100, 4000, 100), (9, 45, 100)]
)
def test_many_classes_get_the_leaves_that_they_need(train, write, monkeypatch, n_classes, n_rows, least_rows):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", least_rows)
    table = pl.DataFrame({"x": np.arange(n_rows) % n_classes}).with_columns(y=pl.format("class {}", "x"))
    outcome = train(write(table.write_csv()), "--target", "y")
    assert (size(outcome)[1], scores(outcome)[0]) == (n_classes, 1)


@pytest.mark.parametrize("least_rows", [50_000, 100])
def test_a_rare_class_keeps_its_split(train, write, monkeypatch, least_rows):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", least_rows)
    random = np.random.default_rng(0)
    x = random.integers(2, size=4000)
    path = write(pl.DataFrame({"x": x, "y": random.random(4000) < np.where(x, 0.1, 0.01)}).write_csv())
    for flags, n_leaves in [("", 2), ("--ccp-scoring log_loss", 2), ("--ccp-scoring accuracy", 1)]:
        assert size(train(path, "--target", "y", *flags.split()))[1] == n_leaves


@pytest.mark.parametrize("least_rows", [50_000, 100])
def test_a_sure_split_is_kept_however_little_it_gains(train, write, monkeypatch, least_rows):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", least_rows)
    x = np.repeat([0, 1, 2], [10_000, 10_000, 40])
    assert size(train(write(pl.DataFrame({"x": x, "y": x}).write_csv()), "--target", "y"))[1] == 3


@pytest.mark.parametrize("target", ["sex", "island"])
def test_held_out_probabilities_are_scored_as_by_scikit_learn(train, penguins, small_blocks, target):
    table = penguins.drop_nulls(target)
    held = draw_rows(np.ones(len(table), np.bool_), 0.2, np.random.default_rng(0))
    known, truth = table.filter(~held), table.filter(held)[target].to_list()
    model = fasttree.DecisionTreeClassifier(max_depth=3).fit(known.drop(target), known[target])
    shares = model.predict_proba(table.filter(held))
    area = metrics.roc_auc_score(truth, shares[:, 1] if target == "sex" else shares, multi_class="ovr")
    constant = [(known[target] == label).mean() for label in model.classes_]
    loss, baseline = (metrics.log_loss(truth, own) for own in (shares, [constant] * len(truth)))

    flags = "--example", "--target", target, "--max-depth", 3
    score = json.loads(train(*flags, "--json").out)["held_out"]
    assert [score["roc_auc"], score["log_loss"], score["baseline_log_loss"]] == pytest.approx(
        [area, loss, baseline]
    )
    lines = f"ROC AUC: {area:.4f}\nHeld-out log loss: {loss:.4f}\nBaseline log loss: {baseline:.4f}"
    assert lines in train(*flags).out


def test_a_bank_s_few_subscribers(train, shared_data):
    flags = shared_data / "wild" / "bank.csv", "--target", "y", "--drop", "duration", "--json"
    results = [json.loads(train(*flags, "--seed", seed).out) for seed in range(4)]
    assert np.mean([result["held_out"]["roc_auc"] for result in results]) > 0.68


def test_readmission_within_thirty_days(train, shared_data, tmp_path):
    table = pl.read_parquet(shared_data / "large" / "diabetes130.parquet")
    table.with_columns(pl.col("target") == "<30").write_parquet(tmp_path / "soon.parquet")
    result = json.loads(train(tmp_path / "soon.parquet", "--target", "target", "--json").out)
    assert result["held_out"]["roc_auc"] >= 0.63
    assert result["n_leaves"] <= 50


def test_held_out_rows_do_not_shape_the_scored_tree(train, write, monkeypatch):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", 100)
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.random(4000), "y": random.integers(2, size=4000)})
    assert scores(train(write(table.write_csv()), "--target", "y"))[0] < 0.55


def test_a_bad_output_is_found_before_the_file_is_read(fasttree_command, fail, write, tmp_path):
    table = write("x,y\n1,a\n2,b\n", "table")
    for output, message in [
        (tmp_path / "no" / "m", "cannot write"),
        (tmp_path, "cannot write"),
        (table, "also an input"),
    ]:
        outcome = fasttree_command("train", table, "--target", "y", "-o", output)
        assert (outcome.code, outcome.err.count("\n")) == (1, 1)
        assert message in outcome.err
    assert "fasttree show" in fail("train", "--example", "-o", tmp_path / "tree.svg", code=2)


def test_flags_that_do_not_suit_the_model(fail):
    assert "needs --algorithm forest or extra-trees" in fail("train", "--example", "--trees", 5, code=2)
    assert "needs classes" in fail("train", "--example", "--target", "body_mass_g", "--algorithm", "c45")
    for_amounts = "train", "--example", "--target", "body_mass_g"
    assert "--ccp-scoring needs classes" in fail(*for_amounts, "--ccp-scoring", "brier")
    assert "needs --ccp-alpha cv" in fail(*for_amounts, "--ccp-scoring", "brier", "--max-depth", 2, code=2)
    assert "at least 0" in fail("train", "--example", "--category-penalty", "nan", code=2)
    assert "commas between columns" in fail("train", "t.csv", "--drop", "sex", "year", code=2)
    assert "Did you mean '--max-depth'?" in fail("train", "--example", "--maxdepth", 5, code=2)
