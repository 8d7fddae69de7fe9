import logging

import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def unwatched():
    """Dask's profilers and monitors would wake many times a second, for the rest of the run."""
    import dask

    settings = {
        "distributed.worker.profile.enabled": False,
        "distributed.admin.system-monitor.gil.enabled": False,
        "distributed.admin.system-monitor.interval": "1h",
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.tick.limit": "1h",
    }
    with dask.config.set(settings):
        yield


@pytest.fixture(scope="session")
def threaded_cluster(unwatched):
    """Three workers in this process, which is quick. test_processes.py has real ones."""
    from fasttree.dask._cluster import UNOBTRUSIVE

    with distributed.LocalCluster(
        n_workers=3, threads_per_worker=1, processes=False, **UNOBTRUSIVE
    ) as cluster:
        yield cluster


@pytest.fixture
def client(threaded_cluster):
    with distributed.Client(threaded_cluster) as client:
        yield client


@pytest.fixture
def trips(caplog):
    """What each round trip of a fit was for."""
    caplog.set_level(logging.DEBUG, "fasttree.dask")
    return lambda: [record.args[0] for record in caplog.records if record.name == "fasttree.dask"]


@pytest.fixture(params=["summed", "moved"])
def subtrees(request, monkeypatch):
    """Either every node is searched on summed histograms, or small ones go to a worker."""
    from fasttree.dask import _subtrees

    monkeypatch.setattr(_subtrees, "TINY_CELLS", 0)
    if request.param == "summed":
        monkeypatch.setattr(_subtrees, "SUBTREES_PER_THREAD", 10**9)
    return request.param


@pytest.fixture
def small_workers(monkeypatch):
    """No table fits on one worker."""
    from fasttree.dask import _fitting

    monkeypatch.setattr(_fitting, "WHOLE_TABLE_SHARE", 0.0)
