"""Each row keeps its own target and weight, whatever has reordered the table."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasttree.dask import DecisionTreeClassifier, DecisionTreeRegressor, _cluster, _pieces, _prediction
from fasttree.dask._partitions import N_SUMS, take_fingerprint

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.integers(20, size=600), "b": RNG.random(600), "key": np.arange(600) % 23})
TABLE = TABLE.assign(y=TABLE["a"] % 2, w=TABLE["a"] + 1.0)
KEYS = pd.DataFrame({"key": range(23), "z": range(23)})
COLUMNS = ["a", "b"]

STEPS = {
    "merge": lambda t: t.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "broadcast": lambda t: t.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "set_index": lambda t: t.set_index("key"),
    "sort_values": lambda t: t.sort_values("key"),
    "shuffle": lambda t: t.shuffle("key"),
    "sample": lambda t: t.map_partitions(lambda p: p.sample(frac=1)),
    "both": lambda t: t.shuffle("key").map_partitions(lambda p: p.sample(frac=1)),
}
FORMS = {
    "frames": lambda t: (t[COLUMNS], t.y, t.w),
    "y.values": lambda t: (t[COLUMNS], t.y.values, t.w.to_dask_array(lengths=True)),
    "X.values": lambda t: (t.drop(columns=list(set(t.columns) - {*COLUMNS})).values, t.y, t.w),
    "arrays": lambda t: (t[COLUMNS].values, t.y.values.astype(float), t.w.values),
}


def check(X, y, w):
    model = DecisionTreeClassifier(max_bins=255).fit(X, y, w)
    assert model.score(TABLE[COLUMNS].to_numpy(), TABLE["y"]) == model.score(X, y, w) == 1
    leaves = model.apply(TABLE[COLUMNS].to_numpy())
    expected = np.bincount(leaves, TABLE["w"])[leaves]
    np.testing.assert_allclose(model.tree_.weighted_n_node_samples[leaves], expected)
    assert hasattr(model, "feature_names_in_") != isinstance(X, da.Array)


@pytest.mark.parametrize("form", ["frames", "y.values", "X.values"])
@pytest.mark.parametrize("step", STEPS)
def test_frames_and_their_values(step, form, client):
    check(*FORMS[form](STEPS[step](dd.from_pandas(TABLE, 3))))


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_each_way_to_shuffle_parquet_files(method, client, tmp_path):
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path)
    with dask.config.set({"dataframe.shuffle.method": method}):
        table = STEPS["merge"](dd.read_parquet(tmp_path))
        check(table[COLUMNS], table.y.values, table.w)
        with pytest.raises(ValueError, match="X was made an array after"):
            check(*FORMS["arrays"](table))
        check(*FORMS["arrays"](table.persist()))


@pytest.mark.parametrize("step", ["sample", "both"])
def test_arrays_alone_share_a_random_step(step, client):
    check(*FORMS["arrays"](STEPS[step](dd.from_pandas(TABLE, 3))))


def read_in_any_order(part, columns=None):
    rows = TABLE[part::3].sample(frac=1).reset_index(drop=True)
    return rows if columns is None else rows[[name for name in TABLE if name in columns]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("enforce", [False, True])
def test_a_source_that_selects_columns_is_read_once(enforce, form, client):
    check(*FORMS[form](dd.from_map(read_in_any_order, range(3), meta=TABLE[:0], enforce_metadata=enforce)))


def test_such_a_source_behind_other_steps(client):
    table = dd.from_map(read_in_any_order, range(3), meta=TABLE[:0])
    check(table[COLUMNS].fillna(0).abs(), table.y, table.assign(v=table.a + 1.0).v)
    check(table.map_partitions(lambda p: p[COLUMNS]).values, table.y.values, table.w)
    table = table.set_index("key")
    X = table[COLUMNS].values
    assert DecisionTreeClassifier().fit(X, table.y).score(TABLE[COLUMNS].to_numpy(), TABLE["y"]) == 1


def test_equal_columns_of_an_array_are_not_one_read(client):
    table = dd.from_array(TABLE[["y", "y", "b"]].to_numpy(), 200, columns=["a", "y", "b"])
    model = DecisionTreeClassifier().fit(table[["a"]].values, table.y.values)
    assert list(model.predict(np.array([[0], [1]]))) == [0, 1]


def test_equal_calls_of_a_source_are_separate_partitions(client):
    def draw(size, columns=None):
        return pd.DataFrame(np.random.default_rng().random((size, 2)), columns=["a", "y"])[columns]

    table = dd.from_map(draw, [1] * 4, meta={"a": float, "y": float})
    model = DecisionTreeRegressor().fit(table[["a"]].values, table.y.values)
    assert model.get_n_leaves() == 4


@pytest.mark.parametrize("source", ["pandas", "parquet", "csv"])
def test_ordered_sources_before_and_after_set_index(source, client, tmp_path):
    table = dd.from_pandas(TABLE.assign(unused=0), 3)
    if source != "pandas":
        path = tmp_path / "*.csv" if source == "csv" else tmp_path
        getattr(table, f"to_{source}")(path)
        table = getattr(dd, f"read_{source}")(path)
    check(*FORMS["frames"](table))
    check(*FORMS["arrays"](table))
    table = table.set_index("key")
    check(table[COLUMNS].values, table.y, table.w)


def shuffle_blocks():
    whole = da.from_array(TABLE[[*COLUMNS, "y", "w"]].to_numpy(), (200, 4))
    return whole.map_blocks(lambda block: np.random.default_rng().permutation(block), meta=whole._meta)


def test_arrays_and_frames_from_a_shuffled_array(client):
    whole = shuffle_blocks()
    check(whole[:, :2], whole[:, 2], whole[:, 3])
    check(dd.from_dask_array(whole[:, :2], COLUMNS), whole[:, 2], whole[:, 3])


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_partition_that_comes_again_in_another_order_is_refused(method, place, client, monkeypatch):
    work, skipped = (_pieces.make_piece, 0) if method == "fit" else (_prediction._measure_errors, 1)
    submit = _cluster.Cluster.submit

    def submit_reversed(cluster, task, *arguments, **options):
        arguments = list(arguments)
        if task is work:
            arguments[skipped + place] = submit(cluster, lambda own: own[::-1], arguments[skipped + place])
        return submit(cluster, task, *arguments, **options)

    model = DecisionTreeClassifier().fit(TABLE[COLUMNS], TABLE["y"])
    monkeypatch.setattr(_cluster.Cluster, "submit", submit_reversed)
    with pytest.raises(ValueError, match="came out differently"):
        getattr(model, method)(*FORMS["frames"](dd.from_pandas(TABLE, 2)))


@given(st.integers(2, 3 * N_SUMS), st.sampled_from(["?", "i1", "f4", "f8", "M8[s]"]), st.data())
def test_a_fingerprint_shows_one_moved_row_and_not_the_layout(n_rows, dtype, data):
    row = data.draw(st.integers(0, n_rows - 2))
    block = np.zeros((n_rows, 3), dtype)
    block[row, 2] = 1
    assert take_fingerprint(block) == take_fingerprint(np.asfortranarray(block))
    for convert in (np.asarray, pd.DataFrame):
        assert take_fingerprint(convert(block)) != take_fingerprint(convert(np.roll(block, 1, axis=0)))


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]", "category"])
def test_a_fingerprint_of_text(dtype):
    words = pd.Series([f"w{n}" for n in TABLE["a"]] * 20, dtype=dtype)
    assert take_fingerprint(words) == take_fingerprint(pd.concat([words[:7], words[7:]]))
    assert take_fingerprint(words) != take_fingerprint(words[::-1])
