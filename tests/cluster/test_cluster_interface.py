import asyncio
import pickle
import subprocess
import sys
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from mixed_tables import as_dask, assert_same_tree, make_table
from sklearn.base import clone

import fasttree
from fasttree.dask import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

X, LABELS, NUMBER = make_table(1000)
MATRIX = X[["real", "gappy", "count"]].to_numpy()
ENDS = [0, 200, 200, 900]
OPTIONS = {"max_depth": 4, "max_bins": 16}


def test_predictions_are_lazy_and_partitioned(client):
    model = DecisionTreeClassifier(**OPTIONS).fit(as_dask(MATRIX, ENDS), as_dask(LABELS.to_numpy(str), ENDS))
    local, calls = model.to_local(), []
    table = as_dask(MATRIX, ENDS).rechunk({1: 2}).map_blocks(lambda x: calls.append(1) or x, meta=MATRIX[:0])
    for name in ("predict", "predict_proba", "predict_log_proba", "apply"):
        lazy = getattr(model, name)(table)
        assert (lazy.chunks[0], calls) == (table.chunks[0], [])
        found = lazy.compute(scheduler="sync")
        np.testing.assert_array_equal(found, getattr(local, name)(MATRIX), strict=True)
        assert (found.shape, found.dtype) == (lazy.shape, lazy.dtype)
        calls.clear()
    lazy = model.predict(table)
    model.fit(MATRIX, NUMBER > 5)
    np.testing.assert_array_equal(lazy.compute(), local.predict(MATRIX))


@pytest.mark.parametrize("max_bins", [16, None])
@pytest.mark.parametrize("make", [DecisionTreeClassifier, partial(RandomForestClassifier, 2)])
def test_costs_gaps_and_weights_are_as_in_a_local_fit(client, make, max_bins):
    table, y = X.assign(late=["a", "b"] * 499 + ["a", None]), (np.quantile(NUMBER, 0.8) < NUMBER) * 1
    options = {"max_depth": 3, "max_bins": max_bins, "costs": {(1, 0): 6}, "random_state": 0}
    model = make(**options).fit(as_dask(table, ENDS), as_dask(y, ENDS), as_dask(1.0 + y, ENDS))
    np.testing.assert_array_equal(model._schema.has_missing, table.isna().any())
    assert model._is_weighted
    found = model.predict(as_dask(table, ENDS)).compute()
    np.testing.assert_array_equal(found, model.predict_proba(table)[:, 1] > 1 / 7 + 1e-9)
    with pytest.raises(ValueError, match="costs names 2"):
        make(costs={(2, 0): 6}).fit(as_dask(table, ENDS), as_dask(y, ENDS))


def test_a_frame_gets_a_series_or_frame_with_its_index(client):
    frame = dd.from_pandas(X.assign(label=LABELS).set_axis(np.arange(1000) * 3), npartitions=4)
    model = RandomForestClassifier(3, random_state=0).fit(frame.drop(columns="label"), frame["label"])
    found = frame.assign(guess=model.predict(frame)).compute()
    assert found["guess"].tolist() == model.predict(X).tolist()
    shares = model.predict_proba(frame).compute()
    pd.testing.assert_frame_equal(shares, pd.DataFrame(model.predict_proba(X), found.index, model.classes_))
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(frame[["real", "town"]])


@pytest.mark.parametrize("weights", [None, np.arange(1000.0) * (np.arange(1000) >= 200)])
@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (DecisionTreeClassifier, LABELS),
        (DecisionTreeClassifier, np.column_stack([NUMBER > 4, NUMBER.round() % 3])),
        (DecisionTreeRegressor, NUMBER),
        (DecisionTreeRegressor, np.column_stack([NUMBER + 1e6, np.full(1000, 0.1)])),
    ],
)
def test_score(kind, y, weights, client):
    model = kind(**OPTIONS).fit(X, y)
    found = model.score(as_dask(X, ENDS), as_dask(y, [450]), weights)
    assert found == pytest.approx(model.score(X, y, weights), abs=1e-9)


def test_several_outputs_give_a_list_of_probabilities(client):
    model = DecisionTreeClassifier(**OPTIONS).fit(MATRIX, np.column_stack([NUMBER > 4, NUMBER.round() % 3]))
    for found, expected in zip(
        model.predict_proba(as_dask(MATRIX, ENDS)), model.predict_proba(MATRIX), strict=True
    ):
        np.testing.assert_array_equal(found.compute(), expected)


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (as_dask(X, ENDS), as_dask(LABELS, [1, 1, 550, 1000])),
        (as_dask(X, ENDS), LABELS),
        (as_dask(X, ENDS), as_dask(LABELS.astype("category"), [])),
        (as_dask(X.astype({"town": "category"}), ENDS), as_dask(LABELS.to_numpy(str)[:, None], [7])),
    ],
)
def test_rows_are_matched_by_position(table, y, client):
    found = DecisionTreeClassifier(**OPTIONS).fit(table, y)
    assert_same_tree(found.tree_, fasttree.DecisionTreeClassifier(**OPTIONS).fit(X, LABELS).tree_)


def test_what_the_caller_has_persisted_stays(client):
    table, y = dd.from_pandas(X, 2), da.from_array(NUMBER.to_numpy(), 500)
    kept = table.persist(), y.persist()
    for arguments in ((table, y), kept):
        DecisionTreeRegressor(**OPTIONS).fit(*arguments)
    assert [len(own.compute()) for own in kept] == [1000, 1000]


def test_the_pruning_path(client):
    model = DecisionTreeClassifier(**OPTIONS, ccp_alpha=0.01)
    found = model.cost_complexity_pruning_path(as_dask(X, ENDS), as_dask(LABELS, ENDS))
    np.testing.assert_equal(dict(found), dict(model.cost_complexity_pruning_path(X, LABELS)))
    assert not hasattr(model, "tree_")


def test_methods_for_rows_in_memory_do_not_fetch_a_table():
    model, table = DecisionTreeClassifier(**OPTIONS).fit(X, LABELS), as_dask(X, ENDS)
    for call in (
        model.explain,
        lambda rows: model.decision_path(X=rows),
        lambda rows: model.prune(validation=(rows, LABELS)),
    ):
        call(X)
        with pytest.raises(TypeError, match="is for rows in memory"):
            call(table)


def test_an_asynchronous_client_is_refused(threaded_cluster):
    async def fit():
        async with Client(threaded_cluster.scheduler_address, asynchronous=True):
            DecisionTreeClassifier().fit(as_dask(X, ENDS), LABELS)

    with pytest.raises(RuntimeError, match="not asynchronous"):
        asyncio.run(fit())


def test_arrays_of_unknown_length_and_with_chunked_columns(client):
    table, y, kept = da.from_array(MATRIX, (300, 2)), da.from_array(NUMBER.to_numpy(), 300), MATRIX[:, 0] > 0
    found = DecisionTreeRegressor(**OPTIONS).fit(table[table[:, 0] > 0], y[table[:, 0] > 0])
    expected = fasttree.DecisionTreeRegressor(**OPTIONS).fit(MATRIX[kept], NUMBER[kept])
    assert_same_tree(found.tree_, expected.tree_, 1e-9)
    np.testing.assert_allclose(
        found.predict(table[table[:, 0] > 0]).compute(), expected.predict(MATRIX[kept])
    )


@pytest.mark.parametrize(
    ("options", "y", "weights", "message"),
    [
        ({"max_depth": 0}, NUMBER, None, "max_depth must be"),
        ({}, None, None, "requires y"),
        ({}, NUMBER[:999], None, "y has 999 values, but X has 1000 rows"),
        ({}, NUMBER.where(NUMBER.index < 999), None, "1 missing value"),
        ({}, NUMBER, np.zeros(1000), "zero for every row"),
        ({}, NUMBER, np.arange(1000.0) - 1, "1 negative value"),
        ({}, NUMBER, 2.0, "a value for each row"),
        ({"criterion": "poisson"}, pd.Series(np.arange(1000) % 500 - 1), None, "2 negative value"),
        ({"categorical_features": ["twon"]}, NUMBER, None, "'twon'"),
        ({"monotonic_cst": {"town": 1}}, NUMBER, None, "town"),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_model(options, y, weights, message, client):
    model = DecisionTreeRegressor(**OPTIONS).fit(X, NUMBER)
    tree = model.tree_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(as_dask(X, ENDS), y, weights)
    assert model.tree_ is tree


def test_bad_tables(client):
    parts = [dask.delayed(pd.DataFrame({"size": own})) for own in ([1.5, 2], ["big", "small"])]
    with dask.config.set({"dataframe.convert-string": False}):
        mixed = dd.from_delayed(parts, meta={"size": object}, verify_meta=False)
    for table, y, message in [
        (mixed, [0, 1, 0, 1], "'size' holds text in one part of X and numbers in another"),
        (as_dask(X[:0], []), [], "X has no rows"),
        (da.arange(4), [0, 1, 0, 1], "2-D Dask array"),
    ]:
        with pytest.raises(ValueError, match=message):
            DecisionTreeClassifier().fit(table, y)


def test_to_local_clone_pickle_and_save(client, tmp_path):
    model = DecisionTreeClassifier(**OPTIONS).fit(as_dask(X, ENDS), as_dask(LABELS, ENDS))
    model.save(tmp_path / "model")
    for local in (model.to_local(), fasttree.load(tmp_path / "model")):
        assert type(local) is fasttree.DecisionTreeClassifier
        assert fasttree.export_rules(local) == fasttree.export_rules(model)
    for twin in (clone(model), pickle.loads(pickle.dumps(model))):
        assert (type(twin), twin.get_params()) == (DecisionTreeClassifier, model.get_params())


def test_without_a_client_one_is_started_and_closed():
    script = """
from concurrent.futures import ThreadPoolExecutor
import dask.array as da, distributed, numpy as np
from fasttree.dask import DecisionTreeClassifier
X = da.from_array(np.arange(400.0).reshape(200, 2), (50, 2))
with ThreadPoolExecutor(2) as pool:
    model, _ = pool.map(lambda y: DecisionTreeClassifier(max_bins=255).fit(X, y), [X[:, 0] > 99] * 2)
print(model.score(X, X[:, 0] > 99), model.predict(X).sum().compute(), distributed.client._get_global_client())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=True
    )
    assert (done.stdout, done.stderr) == ("1.0 150 None\n", "")


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
def test_an_array_that_is_wrong_about_its_chunks(name, client):
    given = {"X": MATRIX, "y": NUMBER.to_numpy(), "sample_weight": np.ones(1000)}
    given = {key: as_dask(own, [500]) for key, own in given.items()}
    given[name] = given[name].map_blocks(lambda block: block[1:])
    with pytest.raises(ValueError, match=f"{name} has 998 "):
        DecisionTreeRegressor(**OPTIONS).fit(**given)


def test_a_chunk_that_is_said_to_be_empty_is_not_skipped(client):
    table, y = (
        as_dask(own, [400]).map_blocks(np.copy, chunks=((0, 600), *own.shape[1:]))
        for own in (MATRIX, NUMBER.to_numpy())
    )
    assert DecisionTreeRegressor(**OPTIONS).fit(table, y).tree_.n_node_samples[0] == 1000
