import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from fasttree._growth import grower
from fasttree._kernels.isa import dispatch

SHARED_DATA = Path(os.environ.get("FASTTREE_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
# The public tables, a browser, and clusters.
OUTSIDE_FIXTURES = {"shared_data", "tab", "threaded_cluster", "process_cluster"}

# A shell starts background jobs with Ctrl-C ignored, and the tests of it need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-rows", action="store_true", help="check exact trees on the whole public tables")
    parser.addoption("--quick", action="store_true", help="run a sample of the tests from every layer")


def pytest_collection_modifyitems(config, items):
    """Under --quick, keep the first case of each test that is not slow and needs nothing from outside."""
    if not config.getoption("--quick"):
        return
    first_cases, slow = {}, Path(__file__).with_name("slow.txt").read_text("utf-8").splitlines()
    for item in items:
        if OUTSIDE_FIXTURES.isdisjoint(item.fixturenames) and item.originalname not in slow:
            first_cases.setdefault((item.path, item.originalname), item)
    kept = dict.fromkeys(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("set FASTTREE_DATA to the folder of the public tables")
    return SHARED_DATA


@pytest.fixture(params=dispatch.available_isas())
def isa(request):
    dispatch.use_isa(request.param)
    yield request.param
    dispatch.use_isa(dispatch.default_isa())


@pytest.fixture(params=["cheapest", "histogram", "comparison", "sorting"])
def search_method(request, monkeypatch):
    monkeypatch.setattr(grower, "SEARCH_METHOD", request.param)


@pytest.fixture
def brief_benchmark(monkeypatch):
    from fasttree._benchmark import fits, scoring

    monkeypatch.setattr(scoring, "CLASS_COUNTS", (2, 5))
    monkeypatch.setattr(scoring, "BIN_COUNTS", (16,))
    monkeypatch.setattr(scoring, "LEAST_SECONDS", 1e-4)
    monkeypatch.setattr(fits, "LEAST_SECONDS", 1e-4)
    monkeypatch.setattr(fits, "SAMPLED_SECONDS", 1e-4)
