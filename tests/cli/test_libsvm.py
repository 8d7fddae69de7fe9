import gzip
import json

import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import fasttree
from fasttree._cli.reading.libsvm import join_blocks
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.source import open_source

CLEAN = "1 1:7.5 3:-2\n-1 2:9\n-1\n1 1:5 3:0.001\n"
FULL_TREE = "--max-depth", "none", "--test-size", 0


@pytest.fixture
def write(write):
    return lambda text: write(text, "rows.txt")


def read(path):
    with open_source(path, TextOptions()) as source:
        return join_blocks(list(source.sparse_blocks("", TextOptions().na_values)))


def dump(path, seed, zero_based=False):
    X = random_array((200, 12), density=0.3, rng=seed).tocsr()
    y = np.sign(X @ np.linspace(-1, 1, 12)).astype(int)
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    return X, y


def predictions(outcome):
    return [row["prediction"] for row in json.loads(outcome.out)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.usefixtures("small_blocks")
def test_it_reads_what_scikit_learn_reads(tmp_path, seed):
    dump(tmp_path / "t", seed, zero_based=seed % 2 == 0)
    X, y = load_svmlight_file(tmp_path / "t", zero_based=True)
    features, labels = read(tmp_path / "t")
    assert np.array_equal(features.toarray(), X.toarray()) and labels.cast(float).to_list() == y.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", " \r\n"),
        CLEAN.replace(" ", "\t").rstrip(),
        "# A comment, with 1:2\n\n" + CLEAN.replace("\n", " # 4:1\n\n"),
        pytest.param("# A licence\n" * 200 + CLEAN, id="comments"),
        "+1 3:-2 1:+7.5\n-1.0 2:9E0\n-1 \n  1e0  1:5.  3:1e-3\n",
        "1 qid:1 1:7.5 3:-2\n-1 qid:1 2:9\n-1 qid:2\n1 qid:2 1:5 3:.001\n",
    ],
)
def test_other_spellings_give_the_same_rows(write, text):
    features, labels = read(write(text))
    assert features.toarray().tolist() == [[0, 7.5, 0, -2], [0, 0, 9, 0], [0, 0, 0, 0], [0, 5, 0, 0.001]]
    assert labels.cast(float).to_list() == [1, -1, -1, 1]


def test_missing_values_and_labels(write, succeed):
    path = write(CLEAN + "1 1:nan 2:?\n1:4 2:1\n? 1:3\n")
    features, labels = read(path)
    assert np.isnan(features.toarray()[4, 1:3]).all() and labels[5:].to_list() == [None, None]
    assert "Left out 2 rows with no value for 'label'" in succeed("train", path).err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:", "row 5 has '2:', which is not index:value"),
        ("1 2:3 7", "row 5 has '7', which is not index:value"),
        ("1 -2:3", "row 5 has '-2:3', which is not index:value"),
        ("1 2:x", "row 5 has '2:x', which is not index:value"),
        ("1 2:3 1:1 02:4", "row 5 has '02:4', which repeats an index"),
        ("1,2 2:3", "row 5 has '1,2', which is not one number"),
        ("1 99999999999:3", "has an index above the limit"),
    ],
)
def test_a_bad_row_is_named(write, fail, row, message):
    assert message in fail("train", write(f"{CLEAN}{row}\n"))


@pytest.mark.parametrize("flags", [("--drop", "2"), ("--categorical", "2"), ("--target", "-1")])
def test_columns_cannot_be_chosen(write, fail, flags):
    assert flags[0] in fail("train", write(CLEAN), *flags)


@pytest.mark.parametrize(
    "text", ["at,y\n1 12:30,a\n2 13:45,b\n", "y at\n1 12:30:00\n2 13:45:00\n", "y\tat\n1\t12:30\n2\t13:45\n"]
)
def test_times_are_not_pairs(write, text):
    with open_source(write(text), TextOptions()) as source:
        assert source.layout.used_names in (["at", "y"], ["y", "at"])


@pytest.mark.usefixtures("small_blocks")
def test_every_command(tmp_path, succeed, write):
    (X, y), (new, truth) = dump(tmp_path / "train", 0), dump(tmp_path / "new", 1)
    (tmp_path / "train.gz").write_bytes(gzip.compress((tmp_path / "train").read_bytes()))
    model = tmp_path / "m"
    assert "Held-out accuracy" in succeed("train", tmp_path / "train.gz", "--trace").out
    succeed("train", tmp_path / "train", *FULL_TREE, "-o", model)
    expected = fasttree.DecisionTreeClassifier().fit(X, y).predict(new)

    flags = "--json", "--keep", "label", "--probabilities", "--explain"
    outcome = succeed("predict", model, tmp_path / "new", *flags)
    assert predictions(outcome) == expected.tolist()
    assert [int(row["label"]) for row in json.loads(outcome.out)] == truth.tolist()
    scores = json.loads(succeed("evaluate", model, tmp_path / "new", "--json").out)
    assert scores["accuracy"] == np.mean(expected == truth)
    best = json.loads(succeed("rank", tmp_path / "train", "--json").out)["columns"][0]
    first = fasttree.rank_features(X, y)[0]
    assert (best["column"], best["score"]) == (f"x{first.feature + 1}", first.score)
    # A later file may lack columns, have new ones, and have no labels.
    lone = predictions(succeed("predict", model, write("1:0.9 2:0.9\n1:0.9 2:0.9 500:3\n"), "--json"))
    assert lone == [-1, -1]


def test_later_files_of_single_words_or_of_columns(write, succeed, fail, tmp_path):
    succeed("train", write(CLEAN), *FULL_TREE, "-o", model := tmp_path / "m")
    for text in ("1:7\n2:9\n", "1:7\n-1\n", "x0,x1,x2,x3\n0,7,0,0\n0,0,9,0\n"):
        assert predictions(succeed("predict", model, write(text), "--json")) == [1, -1]
    assert "--target" in fail("evaluate", model, write(CLEAN), "--target", "x1")


def test_classes_are_named_as_the_file_writes_them(write, succeed):
    path = write("+1 1:1\n+1 1:1\n-1 1:1\n" * 2 + "-1 1:2\n")
    text = succeed("train", path, *FULL_TREE, "--costs", "-1=4,+1:-1.0=1", "--focus", "+1").out
    assert "class = -1  (6 rows, probability of class 1: 0.667)" in text


def test_regression_with_signed_labels(write, succeed, tmp_path):
    path = write("".join(f"{i / 4:+} 5:{i}\n" for i in range(-20, 20)))
    assert "x5 <=" in succeed("train", path, *FULL_TREE, "-o", tmp_path / "m").out
    assert json.loads(succeed("evaluate", tmp_path / "m", path, "--json").out)["r2"] == 1


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_from_python_needs_to_know_the_first_index(tmp_path, succeed, fail, write, zero_based):
    X, y = dump(tmp_path / "t", 0, zero_based)
    fasttree.DecisionTreeClassifier().fit(X, y).save(model := tmp_path / "m")
    assert predictions(succeed("predict", model, tmp_path / "t", "--json")) == y.tolist()
    assert "--first-index" in fail("predict", model, write(CLEAN), code=2)
    succeed("predict", model, write(CLEAN), "--first-index", 1)
    assert "columns run from 1 to 12" in fail("predict", model, write("1 13:1\n"))


def test_any_other_table_needs_a_target(write, fail):
    assert "--target. The columns are a, b." in fail("train", write("a,b\n1,2\n3,4\n"), code=2)


def test_a_model_with_names_is_refused(penguin_model, write, fail):
    assert "by name" in fail("predict", penguin_model, write(CLEAN))


def test_the_public_file(succeed, shared_data):
    result = json.loads(succeed("train", shared_data / "odd" / "libsvm.txt", "--target", 1, "--json").out)
    assert list(result["columns"]) == ["x1", "x2"] and result["held_out"]["score"] > 0.7
