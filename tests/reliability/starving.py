"""Run by test_memory.py, in a process of its own: `python -m reliability.starving SHORTAGE N_JOBS`.

Each call is tried with more and more memory until it succeeds. Prints where the MemoryErrors were raised.
"""

import copy
import ctypes
import gc
import itertools
import json
import pickle
import resource
import sys
import time
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

sys.modules["sklearn"] = None  # It takes longer to import than all the rest.

import numpy as np  # noqa: E402
from reliability.workloads import (  # noqa: E402
    FINE_TASKS,
    MODELS,
    list_uses,
    make_model,
    make_table,
    use_engine,
    use_sparse,
)

STEPS_PER_RETRY = 8  # Retrying after every failure would double the work.
USED_MODELS = ("exact", "c45", "quantile forest")  # One for each way to predict.
PATIENCE_SECONDS = 30

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
places = set()


class Cap:
    """A limit on the address space, a rising number of bytes above what is in use."""

    N_ROWS = 30_000
    FIRST_ROOM, GROWTH = 1 << 17, 1.25
    # The C library maps larger blocks than this afresh, under the settings that test_memory.py gives it.
    HOLE_BYTES, N_HOLES = 100_000, 400

    def __init__(self):
        # Small blocks must find room in any case, as NumPy and the C library may crash for want of one.
        blocks = [(libc.malloc(self.HOLE_BYTES), libc.malloc(self.HOLE_BYTES)) for _ in range(self.N_HOLES)]
        for hole, _ in blocks:
            libc.free(ctypes.c_void_p(hole))

    @contextmanager
    def strike(self, step):
        limits = resource.getrlimit(resource.RLIMIT_AS)
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        room = int(self.FIRST_ROOM * self.GROWTH**step)
        resource.setrlimit(resource.RLIMIT_AS, (in_use + room, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)

    def has_struck(self):
        return False

    def count_blocks(self):
        return 0


class FailingMalloc:
    """The first allocation by a kernel fails, then the second, and so on. Later ones are thinned out."""

    N_ROWS = 600
    N_UNTHINNED = 60

    def __init__(self):
        self._n_to_failure = ctypes.c_long.in_dll(libc, "n_to_failure")
        for line in Path("/proc/self/maps").read_text().splitlines():
            if "r-xp" in line and "/fasttree/_kernels/" in line:
                libc.watch(*(ctypes.c_size_t(int(end, 16)) for end in line.split()[0].split("-")))

    @contextmanager
    def strike(self, step):
        self._n_to_failure.value = 1 + step + max(step - self.N_UNTHINNED, 0) ** 2 // 4
        try:
            yield
        finally:
            self._n_left, self._n_to_failure.value = self._n_to_failure.value, 0

    def has_struck(self):
        """A call may succeed all the same, if it failed only to give memory back."""
        return self._n_left <= 0

    def count_blocks(self):
        return ctypes.c_long.in_dll(libc, "n_blocks").value


def starve(shortage, call, model=None, answer=lambda found: found):
    """`call(model)`, on a copy with nothing cached. After each failure, the copy must be as it was."""
    saved = pickle.dumps(model)
    expected, n_blocks = answer(call(pickle.loads(saved))), shortage.count_blocks()
    for step in itertools.count():
        model, has_failed = pickle.loads(saved), False
        before = copy.copy(getattr(model, "__dict__", {}))
        try:
            with shortage.strike(step):
                found = call(model)
        except MemoryError as error:
            has_failed = True
            places.update({name_place(frame) for frame, _ in traceback.walk_tb(error.__traceback__)})
            assert all(vars(model)[name] is value for name, value in before.items())
            found = call(model) if step % STEPS_PER_RETRY == 0 else None
        if found is not None:
            np.testing.assert_equal(answer(found), expected)
        model = before = found = None
        deadline = time.monotonic() + PATIENCE_SECONDS
        while shortage.count_blocks() > n_blocks:  # Other threads may still be letting go.
            assert time.monotonic() < deadline, f"A kernel has kept memory after step {step}."
            time.sleep(0.001)
        if not (has_failed or shortage.has_struck()):
            return


def name_place(frame):
    return frame.f_code.co_filename.rpartition("fasttree/")[2]


def starve_all(shortage_class, n_jobs):
    X, y = make_table(shortage_class.N_ROWS)
    models = {name: make_model(name, n_jobs).fit(X, y) for name in MODELS}
    for model in models.values():  # Loads every kernel.
        for use in list_uses(model, X[:50], y[:50]).values():
            use(model)
    use_engine(X, y, n_jobs)
    use_sparse(X, y, n_jobs)
    shortage = shortage_class()
    for name, model in models.items():
        earlier = make_model(name, n_jobs).fit(X[:100], y[:100])
        starve(shortage, lambda model: model.fit(X, y), earlier, lambda model: model.predict(X[:500]))
        for use in list_uses(model, X, y).values() if name in USED_MODELS else ():
            starve(shortage, use, model)
    starve(shortage, lambda _: use_engine(X, y, n_jobs))
    starve(shortage, lambda _: use_sparse(X, y, n_jobs))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    gc.disable()  # Memory must come back at once.
    for setting in FINE_TASKS:
        setattr(*setting)
    starve_all({"cap": Cap, "malloc": FailingMalloc}[sys.argv[1]], int(sys.argv[2]))
    print(json.dumps(sorted(places)))
