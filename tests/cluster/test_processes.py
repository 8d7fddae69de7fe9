"""Real worker processes on loopback: a lost one, an empty one, and two fits at once."""

import os
import pickle
import signal
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from distributed.utils import get_mp_context
from mixed_tables import as_dask, assert_same_tree, make_table

import fasttree
import fasttree.dask
from fasttree.dask import _cluster, _hints

X, LABELS, NUMBER = make_table(40_000)
ENDS = [5000, 5000, 15_000, 30_000]
N_WORKERS = 3
TIMEOUT = 120


@pytest.fixture(scope="module")
def quick_starts():
    """Importing is most of a new worker's work. One that is forked from a server finds it done."""
    method = "forkserver" if sys.platform == "linux" else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        if method == "forkserver":
            get_mp_context().set_forkserver_preload(["fasttree.dask", "dask.dataframe"])
        yield


@pytest.fixture(scope="module")
def process_cluster(unwatched, quick_starts):
    options = {"host": "127.0.0.1", "silence_logs": 60, **_cluster.UNOBTRUSIVE}
    with LocalCluster(n_workers=N_WORKERS, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(process_cluster):
    with Client(process_cluster) as client:
        client.wait_for_workers(N_WORKERS, TIMEOUT)
        yield client


@pytest.fixture(scope="module")
def expected():
    return fasttree.DecisionTreeClassifier(max_bins=255).fit(X, LABELS).tree_


def in_time(*calls):
    """A hang fails the test."""
    pool = ThreadPoolExecutor(len(calls))
    try:
        return [future.result(TIMEOUT) for future in [pool.submit(call) for call in calls]]
    finally:
        pool.shutdown(wait=False)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def fit(model, y=LABELS):
    return lambda: model.fit(as_dask(X, ENDS), as_dask(y, ENDS))


def kill_before(monkeypatch, client, purposes, worker=None):
    """Kill a worker, by default the one that holds most, during each such round trip."""
    fetch, killed = _cluster.Cluster.fetch, []

    def fetch_after_a_loss(cluster, futures, purpose):
        if purposes and purposes[0] in purpose:
            purposes.pop(0)
            held = client.has_what()
            victim = worker or max(held, key=lambda own: len(held[own]))
            killed.append(client.run(os.getpid, workers=[victim])[victim])
            os.kill(killed[-1], signal.SIGKILL)
        return fetch(cluster, futures, purpose)

    monkeypatch.setattr(_cluster.Cluster, "fetch", fetch_after_a_loss)
    return killed


@pytest.mark.parametrize("purposes", [["codes", "subtrees"], ["depth 2"]], ids=str)
def test_a_tree_survives_lost_workers(purposes, client, expected, monkeypatch):
    killed = kill_before(monkeypatch, client, list(purposes))
    (model,) = in_time(fit(fasttree.dask.DecisionTreeClassifier(max_bins=255)))
    assert len(set(killed)) == len(purposes)
    assert_same_tree(model.tree_, expected)


def test_a_tree_survives_a_spell_without_any_worker(client, process_cluster, expected, monkeypatch):
    fetch, purposes = _cluster.Cluster.fetch, ["depth 1"]

    def fetch_from_new_workers(cluster, futures, purpose):
        if purposes and purpose.startswith(purposes[0]):
            purposes.pop()
            for n_workers in (0, N_WORKERS):
                process_cluster.scale(n_workers)
                wait_until(lambda: len(client.nthreads()) == n_workers)  # noqa: B023
        return fetch(cluster, futures, purpose)

    monkeypatch.setattr(_cluster.Cluster, "fetch", fetch_from_new_workers)
    monkeypatch.setattr(_hints, "WATCH_SECONDS", 0.1)
    (model,) = in_time(fit(fasttree.dask.DecisionTreeClassifier(max_bins=255)))
    assert not purposes
    assert_same_tree(model.tree_, expected)


def test_a_loss_before_the_first_look_does_not_mix_two_shuffles(client, monkeypatch):
    """Just when X and y are both there, the worker that alone holds X is lost."""
    whole = da.arange(400.0, chunks=200)[:, None]
    whole = whole.map_blocks(lambda block: np.random.default_rng().permutation(block), meta=whole._meta)
    compute, killed = _cluster.Cluster.compute, []

    def compute_and_lose(cluster, collections):
        blocks = compute(cluster, collections)
        if killed:
            return blocks
        wait(blocks[0] + blocks[1], TIMEOUT)
        (victim,) = client.who_has(blocks[0][:1])[blocks[0][0].key]
        client.replicate(blocks[1])
        killed.append(client.run(os.getpid, workers=[victim])[victim])
        os.kill(killed[0], signal.SIGKILL)
        return blocks

    monkeypatch.setattr(_cluster.Cluster, "compute", compute_and_lose)
    model = fasttree.dask.DecisionTreeClassifier()
    in_time(lambda: model.fit(whole + 0, whole[:, 0] % 200 > 99))
    assert killed
    assert model.get_n_leaves() == 4


def test_a_forest_survives_a_lost_worker(client, monkeypatch):
    killed = kill_before(monkeypatch, client, ["trees"])
    (model,) = in_time(fit(fasttree.dask.RandomForestRegressor(6, random_state=0, max_depth=8), NUMBER))
    local = fasttree.RandomForestRegressor(6, random_state=0, max_depth=8).fit(X, NUMBER)
    assert killed
    np.testing.assert_array_equal(model.predict(as_dask(X, ENDS)).compute(), local.predict(X))


@pytest.mark.parametrize("ends", [[], ENDS])
def test_workers_without_data(ends, client, expected):
    only = next(iter(client.nthreads()))
    table, y = client.persist([as_dask(X, ends), as_dask(LABELS, ends)], workers=[only])
    wait([table, y], TIMEOUT)
    assert [worker for worker, keys in client.has_what().items() if keys] == [only]
    (model,) = in_time(lambda: fasttree.dask.DecisionTreeClassifier(max_bins=255).fit(table, y))
    assert_same_tree(model.tree_, expected)


def test_fits_at_once(client, expected):
    trees = [fasttree.dask.DecisionTreeClassifier(max_bins=255) for _ in range(2)]
    regressor = fasttree.dask.DecisionTreeRegressor(max_bins=255, max_depth=6)
    in_time(*map(fit, trees), fit(regressor, NUMBER))
    for model in trees:
        assert_same_tree(model.tree_, expected)
    local = fasttree.DecisionTreeRegressor(max_bins=255, max_depth=6).fit(X, NUMBER)
    assert_same_tree(regressor.tree_, local.tree_, 1e-9)


def test_a_fit_on_every_thread_of_the_cluster(client):
    def count_nodes():
        table = da.arange(200.0, chunks=50)[:, None]
        model = fasttree.dask.DecisionTreeClassifier(max_bins=255).fit(table, table[:, 0] > 99)
        return model.tree_.node_count

    futures = [client.submit(count_nodes, workers=[worker], pure=False) for worker in client.nthreads()]
    assert [future.result(TIMEOUT) for future in futures] == [3] * N_WORKERS


def assert_nothing_stays(client):
    wait_until(lambda: not any(client.has_what().values()))


@pytest.mark.parametrize("max_bins", [255, None])
def test_an_error_in_one_partition_is_raised_and_ends_the_work(max_bins, client):
    model = fasttree.dask.DecisionTreeRegressor(max_bins=max_bins)
    table = da.arange(200.0, chunks=50)[:, None]
    y = table[:, 0]
    unreadable = table.map_blocks(lambda block: block * (1 // int(block[0, 0] - 100)), meta=table._meta)
    with pytest.raises(ZeroDivisionError) as reading:
        in_time(lambda: model.fit(unreadable, y))
    with pytest.raises(ValueError, match="1 negative value") as encoding:
        in_time(lambda: model.fit(table, y, 198 - y))
    assert "rows 150 to 199" in encoding.value.__notes__[0]
    assert_nothing_stays(client)
    del reading, encoding  # Until here, their tracebacks have kept the fits' variables alive.


def test_no_row_reaches_the_client_and_nothing_stays_behind(client, monkeypatch):
    """With 8 bins, 14 of a column's values bound them. No other may be in anything that is fetched."""
    table = da.random.default_rng(0).random((20_000, 2), chunks=(5000, 2))
    fetched, gather = [], client.gather
    monkeypatch.setattr(
        client, "gather", lambda futures, **how: fetched.append(gather(futures, **how)) or fetched[-1]
    )
    fasttree.dask.DecisionTreeClassifier(max_bins=8).fit(table, table.sum(axis=1) > 1)
    monkeypatch.undo()
    content = b"".join(pickle.dumps(parcels, 4) for parcels in fetched)
    words = [np.frombuffer(content[i : i + (len(content) - i) // 8 * 8], np.uint64) for i in range(8)]
    assert 0 < np.isin(table.compute().view(np.uint64), np.concatenate(words)).sum() <= 2 * 16
    assert_nothing_stays(client)


def test_partitions_that_cannot_be_computed_again_end_the_fit(client, monkeypatch):
    """It comes last, so that no test waits for the worker's replacement."""
    table, only = np.arange(200.0)[:, None], next(iter(client.nthreads()))
    table = da.from_delayed(dask.delayed(client.scatter(table, workers=[only])), table.shape, float)
    kill_before(monkeypatch, client, ["codes"], only)
    with pytest.raises(CancelledError):
        in_time(lambda: fasttree.dask.DecisionTreeRegressor(max_bins=255).fit(table, table[:, 0]))
