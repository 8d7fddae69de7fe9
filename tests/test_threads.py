import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_same_tree, mixed_table

from fasttree import DecisionTreeRegressor
from fasttree._threads import TaskQueue, count_threads, map_tasks, shared_property

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("n_jobs", "cap", "expected"),
    [
        (None, "", 8),
        (None, "3", 3),
        (None, "4,2", 4),
        (None, "x", 8),
        (None, "99", 8),
        (5, "1", 5),
        (-2, "", 7),
        (-99, "", 1),
    ],
)
def test_thread_counts(monkeypatch, n_jobs, cap, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr("fasttree._threads.read_cpu_quota", lambda: float("inf"))
    monkeypatch.setenv("OMP_NUM_THREADS", cap)
    assert count_threads(n_jobs, 10**9) == expected
    assert count_threads(n_jobs, 1000) == 1


def test_tasks_give_rise_to_tasks():
    done = []

    def work(_, number):
        done.append(number)
        return [2 * number, 2 * number + 1] if number < 64 else []

    TaskQueue(work, [1], lambda number: number).drain(4)
    assert sorted(done) == list(range(1, 128))


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_tasks(lambda _, number: 1 / (number - 50), range(100), 4)
    assert map_tasks(lambda _, number: -number, range(100), 4) == [-number for number in range(100)]


def test_fits_on_several_threads_at_once():
    X, y = mixed_table(np.random.default_rng(0), 20_000, 8)
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda _: DecisionTreeRegressor(n_jobs=2).fit(X, y).tree_, range(4)))
    for tree in trees[1:]:
        assert_same_tree(tree, trees[0])


@posix_only
def test_a_forked_child_can_fit():
    assert (
        run_python("""
        import os, sys, warnings
        sys.modules["sklearn"] = None
        import numpy as np, fasttree
        warnings.simplefilter("ignore", DeprecationWarning)
        X = np.random.default_rng(0).random((50_000, 8))
        fit = lambda: fasttree.DecisionTreeRegressor(n_jobs=2, max_depth=6).fit(X, X[:, 0]).get_n_leaves()
        fit()
        if os.fork() == 0:
            os._exit(fit() != 64)
        print(os.wait()[1])
    """)
        == "0"
    )


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_model(n_jobs):
    # Alternating labels peel off one row a level, so this fit would outlast the subprocess's time limit.
    assert (
        run_python(f"""
        import os, signal, sys, threading
        sys.modules["sklearn"] = None
        import numpy as np, fasttree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.arange(400_000)
        dataset = fasttree.Dataset(np.column_stack([x, x]), x % 2, max_bins=None)
        model = fasttree.DecisionTreeClassifier(n_jobs={n_jobs}).fit([[0], [1]], [0, 1])
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.fit(dataset)
        except KeyboardInterrupt:
            print(model.get_n_leaves())
    """)
        == "2"
    )


@posix_only
def test_ctrl_c_at_any_moment_leaves_the_threads_usable():
    assert (
        run_python("""
        import random, signal, threading
        from fasttree._threads import map_tasks
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(3000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-4))
                while True:
                    map_tasks(lambda thread, task: None, range(4), 3)
            except KeyboardInterrupt:
                pass
        meeting = threading.Barrier(3)
        print(sorted(map_tasks(lambda thread, task: meeting.wait(60), range(3), 3)))
    """)
        == "[0, 1, 2]"
    )


@posix_only
@pytest.mark.parametrize(
    "fit",
    [
        "Classifier(criterion='entropy', max_leaf_nodes=2, n_jobs=1).fit(X, rng.integers(0, 2000, len(X)))",
        "Classifier(max_leaf_nodes=2, n_jobs=1).fit(X, rng.integers(0, 50, (len(X), 3)))",
        "Regressor(criterion='absolute_error', categorical_split='one_vs_rest', categorical_features=[0], "
        "max_leaf_nodes=2, n_jobs=1).fit(rng.integers(0, 3000, (len(X), 1)), X[:, 0])",
    ],
    ids=["classes", "outputs", "levels under absolute error"],
)
def test_signals_are_handled_during_the_search_of_a_node(fit):
    n_handled = run_python(f"""
        import signal, sys
        sys.modules["sklearn"] = None
        import numpy as np
        from fasttree import DecisionTreeClassifier as Classifier, DecisionTreeRegressor as Regressor
        rng = np.random.default_rng(0)
        X, callers = rng.random((100_000, 8)), []

        def note(number, frame):
            # A kernel that polls is either in its token's `check`, or about to return to `search`.
            callers.append((frame.f_back if frame.f_code.co_name == "check" else frame).f_code.co_name)
            if callers[-1] == "search" and callers.count("search") == 8:
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, note)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        try:
            {fit}
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
        print(callers.count("search"))
    """)
    assert int(n_handled) >= 8


def test_threads_that_race_for_a_shared_property_get_one_object():
    """functools.cached_property lets the later thread replace it, and so free it under a kernel."""

    class Owner:
        @shared_property
        def value(self):
            both_inside.wait(10)
            return object()

    owner, both_inside = Owner(), threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: owner.value, range(2))
    assert first is second is owner.value
