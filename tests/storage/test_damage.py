"""Files that are wrong in every way. Most have a valid checksum, so that the checks behind it are reached."""

import gzip
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from saved_models import fit_models, make_new_rows
from storage.forgery import assemble, content_of, describe, edit, lengthen, put, take_apart

import fasttree
from fasttree import ModelFileError
from fasttree._storage.files import encode_file

SMALL_MEMORY = 1 << 20


@pytest.fixture
def refuses(path):
    def check(content, words):
        path.write_bytes(content)
        tracemalloc.start()
        try:
            with pytest.raises(ModelFileError, match=rf"model\.ftree' is .*{words}"):
                fasttree.load(path)
            assert tracemalloc.get_traced_memory()[1] < SMALL_MEMORY + 4 * len(content)
        finally:
            tracemalloc.stop()

    return check


def test_files_that_are_not_models(refuses, path):
    assert issubclass(ModelFileError, ValueError)
    with pytest.raises(FileNotFoundError):
        fasttree.load(path)
    refuses(b"", "empty")
    for content in (b"a,b\n1,2\n", content_of("cart").replace(b"\r\n", b"\n"), gzip.compress(bytes(1 << 24))):
        refuses(content, "not a fasttree model file")


def test_a_pickle_is_not_run(refuses, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    refuses(pickle.dumps(Marker()), "not a fasttree model file")
    assert not (tmp_path / "ran").exists()


def test_a_cut_anywhere(refuses):
    content = content_of("cart_leaf")
    for size in (*range(1, 40), *range(40, len(content), 97), *range(len(content) - 40, len(content))):
        refuses(content[:size], "cut short")
    refuses(content + b"\0", "damaged: it has .* bytes, and should have")


def test_a_flipped_bit_anywhere(refuses):
    content = content_of("cart_leaf")
    for place in (*range(8, 12), *range(20, 30), *range(30, len(content), 23), len(content) - 1):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        refuses(damaged, "damaged: its checksum does not match")


def test_a_newer_file_says_so_whatever_it_holds(refuses):
    refuses(assemble(b"not JSON", b"", 1000, 2**60), "from a newer fasttree: it has format 1000.*Upgrade")
    refuses(assemble(*take_apart("cart"), 0), "no format 0")


def test_impossible_envelopes(refuses):
    header, data = take_apart("cart")
    refuses(content_of("cart")[:12] + struct.pack("<QQ", 2**63, 2**62), "cut short")
    refuses(assemble(header, data, header_size=2**63), "header is larger than the file")
    refuses(assemble(header, data + b"\0"), "bytes that belong to no array")
    refuses(assemble(header, data[:-1]), "larger than the file")
    refuses(assemble([], b""), "not a record")
    refuses(assemble(b"[" * 50 + b"]" * 50, b""), "nested")
    for text in (b"{", b"\xff", b"[" * 100_000, b"9" * 100_000):
        refuses(assemble(text, b""), "not JSON")


HUGE = {"$": "array", "dtype": "float64", "shape": [2**40], "offset": 0}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (HUGE | {"coding": "plain"}, "larger than the file"),
        (HUGE | {"coding": "table", "entries": 1, "bits": 1}, "larger than the file"),
        (HUGE | {"coding": "table", "entries": 1, "bits": 0}, "bits is not from 1"),
        (HUGE | {"coding": "table", "entries": 2**60, "bits": 1, "shape": [1]}, "larger than the file"),
        (HUGE | {"coding": "table", "entries": 1, "bits": 8, "shape": [8]}, "entry that its table lacks"),
        (HUGE | {"coding": "whole", "bits": 8, "dtype": "int8", "shape": [8]}, "too large for its type"),
        (HUGE | {"coding": "whole", "bits": 1, "shape": [2**40] * 8}, "larger than the file"),
        (HUGE | {"coding": "whole", "bits": 1, "shape": [-1]}, "shape is impossible"),
        (HUGE | {"coding": "gzip"}, "coding is not one of"),
        (
            HUGE | {"coding": "plain", "dtype": "unicode", "width": 2**40, "shape": [1]},
            "larger than the file",
        ),
        (HUGE | {"coding": "plain", "dtype": "unicode", "width": 1, "shape": [1]}, "is not text"),
        (HUGE | {"coding": "plain", "dtype": "(1000000000,)f8"}, "dtype is unknown"),
        (HUGE | {"dtype": "object", "items": [1]}, "impossible array"),
        ([HUGE | {"coding": "plain", "shape": [1]}] * 2, "offset is not where"),
        ({"$": "fraction", "items": ["1e999999999", None]}, "impossible fraction"),
        ({"$": "set", "items": [[]]}, "impossible set"),
        ({"$": "builtins.print", "items": []}, "is not one of"),
        ({"$": "generator", "state": {"bit_generator": "seed"}}, "bit_generator is not one of"),
        ({"$": "generator", "state": {"bit_generator": "PCG64"}}, "not a generator's state"),
        ({"$": "random_state", "state": {"bit_generator": "MT19937", "state": {"pos": 999}}}, "pos is not"),
    ],
)
def test_bombs_and_other_impossible_values(value, words, refuses):
    refuses(assemble({"parameters": value}, b"\xff" * 64), words)


TREE, TREES = "fit.tree.", "fit.forest.batches.0.trees."


@pytest.mark.parametrize(
    ("name", "place", "change", "words"),
    [
        ("cart", "estimator", "BaseModel", "estimator is not one of"),
        ("cart", "estimator", "DecisionTreeRegressor", "does not take"),
        ("cart", "parameters", {"predict": 1}, "'predict', which DecisionTreeClassifier does not take"),
        ("cart", "parameters.n_jobs", "all", "n_jobs must be"),
        ("cart", "fit", None, "holds no fit"),
        ("cart", "fit.columns.kinds", put(0, 7), "kinds holds a number that is not from 0 to 6"),
        ("cart", "fit.columns.names", ["size"], "names is not a text for each column"),
        ("cart", "fit.columns.levels.0", ["a", "a"], "column 1 repeats a level"),
        ("cart", "fit.columns.levels.0", [["a"]], "column 1 has an impossible level"),
        ("cart", "fit.columns.levels.0", [], "a split has an unknown level"),
        ("cart", "fit.target.n_classes", put(0, 10**9), "classes does not match n_classes"),
        ("regressor", "fit.target.n_classes", put(0, 2**30), "n_classes holds a number"),
        ("cart", TREE + "n_nodes", put(0, 2**31 - 1), "is_split is too short"),
        ("id3", TREE + "n_nodes", put(0, 2**31 - 1), "depth is too short"),
        ("cart", TREE + "n_nodes", lengthen, "n_nodes has 2 entries, not 1"),
        ("cart", TREE + "is_split", put(-1, True), "do not form a tree"),
        ("cart", TREE + "is_split", np.sort, "do not form a tree"),
        ("cart", TREE + "feature", put(0, 7), "feature holds a number that is not from 0 to 6"),
        ("cart", TREE + "feature", put(0, -1), "feature holds a number that is not from 0 to 6"),
        ("cart", TREE + "feature", put(0, 0.5), "feature is the wrong kind of array"),
        ("cart", TREE + "feature", lengthen, "feature is too long"),
        ("cart", TREE + "feature", np.zeros_like, "does not suit the kind of its column"),
        ("cart", TREE + "threshold", lambda values: values * 1e200, "impossible time"),
        ("cart", TREE + "n_levels", put(0, 10**9), "levels is too short"),
        ("cart", TREE + "levels", np.zeros_like, "levels are out of order"),
        ("cart", TREE + "levels", lambda levels: levels + 100, "a split has an unknown level"),
        ("cart", TREE + "leaf_value", put(0, np.nan), "leaf_value holds a number"),
        ("cart", TREE + "leaf_value_marks", put(0, 8), "leaf_value_marks has a bit too many"),
        ("cart", TREE + "weight", put(1, 0), "impossible weight"),
        ("cart", TREE + "second_share", True, "second_share does not suit"),
        ("id3", TREE + "unmatched", "missing", "unmatched values|missing values astray"),
        ("id3", TREE + "depth", put(1, 2), "depths do not form a tree"),
        ("id3", TREE + "depth", put(-1, 0), "depths do not form a tree"),
        ("id3", TREE + "takes_missing", np.ones_like, "missing values astray"),
        ("id3", TREE + "levels", np.zeros_like, "take the same level"),
        ("id3", TREE + "lower", lambda values: values * np.nan, "two branches of a split overlap"),
        ("c45", TREE + "class_order", np.zeros_like, "repeats a class"),
        ("forest", "fit.forest.batches", [], "holds no tree"),
        ("forest", "fit.forest.batches.0.seeds", lengthen, "seeds has 17 entries, not 16"),
        ("forest", "fit.forest.importances", lengthen, "importances has 8 entries, not 7"),
        ("forest", "fit.results.oob_decision_function_", np.ravel, "does not match the outputs"),
        ("forest", TREES + "n_nodes", put(0, 1), "is_split is too long"),
        ("forest_quantiles", "fit.forest.sampling.running_weights", np.flip, "does not ascend"),
        ("forest_quantiles", "fit.forest.quantiles.leaves", put(0, 7), "names a node that is not there"),
        ("forest_quantiles", "fit.forest.quantiles.leaves", put(0, 0), "names a node that is not a leaf"),
        ("forest_quantiles", "fit.forest.quantiles.calibration.scores", np.flip, "scores does not ascend"),
        ("forest_quantiles", "fit.forest.sampling.least_out_of_bag", lambda _: 1.0, "is not from 0 to"),
        ("forest_quantiles", "fit.forest.quantiles.targets", np.flip, "targets does not ascend"),
    ],
)
def test_an_impossible_model_says_what_is_wrong(name, place, change, words, refuses):
    refuses(encode_file(edit(describe(name), place, change)), f"damaged: .*({words})")


def test_many_leaves_times_many_classes_must_be_in_the_file(refuses):
    n, description = 5000, describe("forest_monotonic")
    description["fit"]["target"] = {"n_classes": np.array([n]), "classes": [np.arange(n)]}
    edit(description, "fit.forest.batches.0.seeds", np.array([0]))
    trees = description["fit"]["forest"]["batches"][0]["trees"]
    trees.update(n_nodes=np.array([2 * n + 1]), is_split=np.arange(2 * n + 1) < n, second_share=False)
    trees.update(
        threshold=np.zeros(n), missing_left=np.zeros(n, bool), leaf_value_marks=np.zeros(n + 1, np.uint8)
    )
    refuses(encode_file(description), "leaf_value_marks is too short")


@pytest.mark.parametrize(
    ("place", "change", "words"),
    [
        (TREES + "n_nodes", put(-1, 3), "is_split is too short"),
        (TREES + "is_split", put(-1, True), "do not form a tree"),
        (TREES + "weight", put(-1, 0), "impossible weight"),
        (TREES + "n_rows", lengthen, "n_rows is too long"),
        (TREES + "leaf_value_marks", put(-1, 1), "leaf_value is too short"),
        (TREES + "impurity_marks", put(-1, 2), "a bit too many"),
        ("fit.forest.importances", lengthen, "importances has 8 entries"),
        ("fit.forest.sampling.n_rows", 0, "n_rows is not from 1"),
    ],
)
def test_a_flaw_after_many_trees_is_found_before_one_is_built(place, change, words, path, monkeypatch):
    ones, description = np.ones(100_000, np.uint8), describe("forest_poisson")
    batch = description["fit"]["forest"]["batches"][0]
    trees, batch["seeds"] = batch["trees"], ones
    trees.update({name: vector[:0] for name, vector in trees.items() if isinstance(vector, np.ndarray)})
    trees.update(n_nodes=ones, n_rows=ones, weight=ones, is_split=ones == 0)
    trees.update(leaf_value_marks=ones - 1, impurity_marks=ones - 1)
    path.write_bytes(encode_file(edit(description, place, change)))
    monkeypatch.delattr("fasttree._storage.tree_reading.unpack_tree")
    with pytest.raises(ModelFileError, match=words):
        fasttree.load(path)


@pytest.mark.parametrize("sampling", [None, {"n_rows": 2**23}, {"n_rows": 5, "n_draws": 2**23}])
def test_nothing_is_allocated_by_the_sampling_until_the_samples_are_asked_for(sampling, path, reload):
    path.write_bytes(encode_file(edit(describe("forest"), "fit.forest.sampling", sampling)))
    rows, original = make_new_rows(), fit_models()["forest"]
    original.to_sklearn(encode=True)  # What it imports is not to be counted.
    tracemalloc.start()
    try:
        model = pickle.loads(pickle.dumps(reload(fasttree.load(path))))
        for predictor in (model, model.to_sklearn(encode=True)):
            np.testing.assert_allclose(predictor.predict_proba(rows), original.predict_proba(rows))
        assert tracemalloc.get_traced_memory()[1] < 16 * SMALL_MEMORY
    finally:
        tracemalloc.stop()
    assert sampling or not hasattr(model, "estimators_samples_")
