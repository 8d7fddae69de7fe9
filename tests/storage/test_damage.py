"""Files that are wrong in every way. Most have a valid checksum, so that the checks behind it are reached."""

import gzip
import hashlib
import json
import pickle
import struct
import tracemalloc
import warnings
from functools import cache, reduce
from io import BytesIO
from operator import getitem

import numpy as np
import pytest
from saved_models import collect_answers, fit_models, make_new_rows

import fasttree
from fasttree import ModelFileError
from fasttree._storage.envelope import seal, unseal
from fasttree._storage.models import describe_model

ROWS = make_new_rows()
SMALL_MEMORY = 1 << 20


@cache
def content_of(name):
    model = fit_models()[name]
    return seal(describe_model(type(model).__name__, vars(model)))


def describe(name):
    return unseal(BytesIO(content_of(name)), name)


def take_apart(name):
    content = content_of(name)
    end = 28 + struct.unpack_from("<Q", content, 20)[0]
    return json.loads(content[28:end]), content[end:-32]


def assemble(header, data, version=1, header_size=None):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    opening = struct.pack("<IQQ", version, 60 + len(header) + len(data), header_size or len(header))
    body = b"\x89FTREE\r\n" + opening + header + data
    return body + hashlib.sha256(body).digest()


def edit(description, place, change):
    *way, last = [int(key) if key.isdigit() else key for key in place.split(".")]
    holder = reduce(getitem, way, description)
    holder[last] = change(holder[last]) if callable(change) else change
    return description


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


def put(index, value):
    def change(array):
        array = array.astype(np.result_type(array, np.asarray(value)))
        array[index] = value
        return array

    return change


def lengthen(array):
    return np.append(array, array[:1])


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
        ("forest", TREES + "n_nodes", put(0, 1), "do not form a tree"),
        ("forest_quantiles", "fit.forest.sampling.running_weights", np.flip, "does not ascend"),
        ("forest_quantiles", "fit.forest.quantiles.leaves", put(0, 7), "names a node that is not there"),
        ("forest_quantiles", "fit.forest.quantiles.leaves", put(0, 0), "names a node that is not a leaf"),
        ("forest_quantiles", "fit.forest.quantiles.targets", np.flip, "targets does not ascend"),
    ],
)
def test_an_impossible_model_says_what_is_wrong(name, place, change, words, refuses):
    refuses(seal(edit(describe(name), place, change)), f"damaged: .*({words})")


def test_many_leaves_times_many_classes_must_be_in_the_file(refuses):
    n, description = 5000, describe("forest_monotonic")
    description["fit"]["target"] = {"n_classes": np.array([n]), "classes": [np.arange(n)]}
    edit(description, "fit.forest.batches.0.seeds", np.array([0]))
    trees = description["fit"]["forest"]["batches"][0]["trees"]
    trees.update(n_nodes=np.array([2 * n + 1]), is_split=np.arange(2 * n + 1) < n, second_share=False)
    trees.update(threshold=np.zeros(n), leaf_value_marks=np.zeros(n + 1, np.uint8))
    refuses(seal(description), "leaf_value_marks is too short")


JUNK = [
    None,
    True,
    0,
    1,
    2,
    -1,
    7,
    2**31,
    2**64,
    10**400,
    0.5,
    "",
    "x",
    "stored",
    "blend",
    "bool",
    [],
    [0],
    [[]],
    {},
]
NUMBERS = [0, 1, 2, 3, -1, 255, 2**31 - 1, 2**32, 0.5, 5e-324, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]


def list_places(value, place=""):
    items = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, item in items:
        yield f"{place}{key}", item
        yield from list_places(item, f"{place}{key}.")


def mutate(name, rng):
    def pick(options):
        return options[rng.integers(len(options))]

    header, data = take_apart(name)
    if (way := rng.random()) < 0.3:
        places = list(list_places(header))
        return assemble(
            edit(
                header, pick(places)[0], pick(JUNK) if way < 0.2 else json.loads(json.dumps(pick(places)[1]))
            ),
            data,
        )
    if way < 0.55:
        data = bytearray(data)
        for place in rng.integers(len(data), size=pick([1, 1, 3])):
            data[place] ^= pick([1 << rng.integers(8), 255])
        return assemble(header, data)
    description = describe(name)
    places = list(list_places(description))
    if way < 0.7:
        return seal(edit(description, pick(places)[0], lambda _: pick(list(list_places(describe(name))))[1]))
    vectors = [
        (place, item)
        for place, item in places
        if type(item) is np.ndarray and item.dtype.kind in "biuf" and item.size
    ]
    place, vector = pick(vectors)
    one, other = rng.integers(len(vector), size=2)
    change = pick([put(one, pick(NUMBERS)), put([one, other], vector[[other, one]]), lambda a: np.roll(a, 1)])
    return seal(edit(description, place, change))


def use_in_every_way(model, path):
    model.save(path)
    assert repr(pickle.loads(pickle.dumps(model)))
    tree = model[-1] if hasattr(model, "estimators_") else model
    tree.prune(ccp_alpha=0.01, max_leaf_nodes=5, merge_leaves=True)
    fasttree.export_text(tree)
    str(model.explain(ROWS[:4]))
    fasttree.export_c(model)


@pytest.mark.parametrize("name", fit_models())
def test_whatever_loads_after_random_damage_can_be_used(name, path):
    rng, n_loaded, n_tries = np.random.default_rng(list(name.encode())), 0, 120
    for _ in range(n_tries):
        path.write_bytes(mutate(name, rng))
        try:
            model = fasttree.load(path)
        except ModelFileError as error:
            assert "is damaged" in str(error) and "checksum" not in str(error)
            continue
        n_loaded += 1
        if model._schema == fit_models()[name]._schema:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Sums may overflow.
                assert len(collect_answers(model, ROWS)["predict"]) == len(ROWS)
                if n_loaded % 6 == 0:
                    use_in_every_way(model, path)
    assert n_tries / 20 < n_loaded < n_tries * 0.9
