"""Saved models and Datasets, changed at random. Each must be refused by name, or else work.

FASTTREE_FUZZ_TRIALS sets the trials for each file, and FASTTREE_FUZZ_SEED which they are. A trial depends on
the seed, the file and its own number alone. After a crash, the test's temporary folder holds the culprit.
"""

import copy
import json
import os
import pickle
import struct
import warnings
import zlib
from contextlib import suppress
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest
from saved_models import collect_answers, get_saved_models, make_datasets, make_rows_for
from storage.forgery import assemble, content_of, describe, edit, lengthen, put, take_apart

import fasttree
from fasttree import Dataset, engine
from fasttree._data.out_of_core.batches import DatasetContents
from fasttree._data.reading.vectors import read_vectors
from fasttree._storage import datasets
from fasttree._storage.datasets import describe_dataset
from fasttree._storage.files import encode_file

N_TRIALS = int(os.environ.get("FASTTREE_FUZZ_TRIALS", 120))
SEED = int(os.environ.get("FASTTREE_FUZZ_SEED", 0))
JUNK = [None, True, False, 0, 1, 2, -1, 7, 255, 2**31, 2**64, 10**400, 0.5, [], [0], [[]], [None], {}]
JUNK += ["", "x", "\ud800", "stored", "blend", "bool", "uint8", "float64"]
NUMBERS = [0, 1, 2, 3, -1, 255, 2**31 - 1, 2**32, 0.5, 5e-324, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]


def pick(rng, options):
    return options[rng.integers(len(options))]


def list_places(value, place=()):
    items = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, item in items:
        yield (*place, key), item
        yield from list_places(item, (*place, key))


def change_bytes(rng, content):
    changed = bytearray(content)
    for place in rng.integers(len(changed), size=pick(rng, [1, 1, 3])):
        flipped = changed[place] ^ pick(rng, [1 << int(rng.integers(8)), 255])
        ways = [[flipped]] * 6 + [[pick(rng, b"0123456789")], [], [flipped] * 2]
        changed[place : place + 1] = pick(rng, ways)
        changed += bytes(max(len(content) - len(changed), 0))
    return bytes(changed[: len(content)])


def change_field(rng, fields):
    places = list(list_places(fields))
    (*way, last), old = pick(rng, places)
    if rng.random() < 0.15:
        del reduce(getitem, way, fields)[last]
        return fields
    alike = [item for _, item in places if type(item) is type(old)]
    new = pick(rng, pick(rng, [JUNK, alike, [item for _, item in places]]))
    return edit(fields, (*way, last), copy.deepcopy(new))


def change_array(rng, fields):
    arrays = [pair for pair in list_places(fields) if type(pair[1]) is np.ndarray and pair[1].size]
    place, array = pick(rng, [pair for pair in arrays if pair[1].dtype.kind in "biuf"])
    one, other = (int(index) for index in rng.integers(len(array), size=2))
    with np.errstate(all="ignore"):
        number = np.array(pick(rng, NUMBERS))
        changes = [put(one, number), put(one, number.astype(array.dtype)), put(one, array[other])]
        changes += [put([one, other], array[[other, one]]), put(slice(one, None), number.astype(array.dtype))]
        changes += [lambda a: np.roll(a, 1), rng.permutation, lengthen, lambda a: a[:one], np.zeros_like]
        changes += [lambda a: a.astype(pick(rng, ["?", "i1", "u8", "f2", "f4"]))]
        return edit(fields, place, pick(rng, changes))


def run_trials(name, path, forge, load, use):
    """Enough trials must get past all checks, and enough must be stopped by those behind the checksum."""
    n_loaded = n_seen_through = 0
    for trial in range(N_TRIALS):
        rng = np.random.default_rng([SEED, trial, *name.encode()])
        path.unlink(missing_ok=True)  # The last trial's may still be mapped.
        forge(rng)
        try:
            try:
                loaded = load(path)
            except ValueError as error:
                assert str(error).startswith(f"{str(path)!r} is ")
                assert load is not fasttree.load or isinstance(error, fasttree.ModelFileError)
                n_seen_through += "is damaged" in str(error) and "checksum" not in str(error)
                continue
            n_loaded += 1
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Sums may overflow.
                use(rng, loaded)
            del loaded
        except Exception as error:
            error.add_note(f"Seed {SEED}, trial {trial}")
            raise
    assert n_loaded > N_TRIALS / 20 and n_seen_through > N_TRIALS / 4


def forge_model(rng, name):
    (header, data), way = take_apart(name), rng.random()
    if way < 0.05:
        return change_bytes(rng, content_of(name))
    if way < 0.15:
        return assemble(change_bytes(rng, json.dumps(header).encode()), data)
    if way < 0.3:
        return assemble(header, change_bytes(rng, data))
    if way < 0.45:
        return assemble(change_field(rng, header), data)
    description = describe(name)
    for _ in range(pick(rng, [1, 1, 2]) if way >= 0.65 else 0):
        change_array(rng, description)
    return encode_file(change_field(rng, description) if way < 0.65 else description)


@pytest.mark.parametrize("name", get_saved_models())
def test_models(name, path):
    original = get_saved_models()[name]
    rows = make_rows_for(original)

    def use(rng, model):
        if model._schema != original._schema:
            with suppress(ValueError):  # The columns that it wants are not these.
                assert len(model.predict(rows)) == rows.shape[0]
            return
        assert len(collect_answers(model, rows)["predict"]) == rows.shape[0]
        if rng.random() < 0.15:
            model.save(path)
            assert repr(pickle.loads(pickle.dumps(model)))
            tree = model[-1] if hasattr(model, "estimators_") else model
            tree.prune(ccp_alpha=0.01, max_leaf_nodes=5, merge_leaves=True)
            assert fasttree.export_text(tree) and str(model.explain(rows[:4]))
            assert model.explain(rows[:4], method="shap").prediction is not None
            with suppress(ValueError):  # An export may refuse.
                assert fasttree.export_rules(tree) and fasttree.export_c(model)

    run_trials(name, path, lambda rng: path.write_bytes(forge_model(rng, name)), fasttree.load, use)


@cache
def describe_table(name):
    dataset = make_datasets()[name]
    y = read_vectors("y", dataset._y)
    return describe_dataset(DatasetContents(dataset._binned, y, dataset._declarations, dataset.max_bins))


def forge_dataset(rng, name, path):
    (description, arrays), way = copy.deepcopy(describe_table(name)), rng.random()
    if way < 0.25:
        change_field(rng, description)
    elif way < 0.45:
        change_array(rng, description)
    elif way < 0.75:
        arrays = change_array(rng, [array.ravel() if rng.random() < 0.5 else array for array in arrays])
    datasets.write_file(description, arrays, path)
    if way >= 0.75:
        content = path.read_bytes()
        stop = pick(rng, [datasets.OPENING.size, 2000, len(content) - 4])
        body = change_bytes(rng, content[:stop]) + content[stop:-4]
        path.write_bytes(body + (content[-4:] if way > 0.97 else struct.pack("<I", zlib.crc32(body))))


LEARNERS = [
    fasttree.DecisionTreeClassifier(),
    fasttree.DecisionTreeClassifier(criterion="entropy", splitter="random", random_state=0),
    fasttree.DecisionTreeClassifier(numeric_split="interval", categorical_split="multiway", max_depth=4),
    fasttree.DecisionTreeClassifier(numeric_split="equal_width", max_depth=3),
    fasttree.DecisionTreeRegressor(numeric_split="multiway", max_depth=3),
    fasttree.DecisionTreeRegressor(max_features=1, random_state=0),
    fasttree.DecisionTreeRegressor(criterion="absolute_error", max_depth=3),
    fasttree.RandomForestRegressor(2, quantiles=True, random_state=0),
    fasttree.RandomForestClassifier(2, honest=True, random_state=0),
    fasttree.DecisionTreeClassifier(lookahead=1, max_depth=2),
    fasttree.ID3Classifier(),
    fasttree.C45Classifier(),
]


@pytest.mark.parametrize("name", make_datasets())
def test_datasets(name, path):
    def use(rng, dataset):
        y = rng.integers(3, size=dataset.shape[0])
        own = fasttree.DecisionTreeRegressor if name == "wide" else fasttree.DecisionTreeClassifier
        with suppress(ValueError):  # Its own y may be one that no fit takes.
            own(max_depth=2).fit(dataset)
        model = copy.copy(pick(rng, LEARNERS)).set_params(max_bins=dataset.max_bins).fit(dataset, y)
        model.save(path.with_name("fitted"))
        assert type(fasttree.load(path.with_name("fitted"))) is type(model)
        if rng.random() < 0.3:
            assert engine.histogram(dataset).sum() == np.prod(dataset.shape)
            engine.best_split(dataset, y)

    run_trials(name, path, lambda rng: forge_dataset(rng, name, path), Dataset.load, use)
