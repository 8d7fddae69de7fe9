"""Run by test_memory.py, in a process of its own. Prints the bytes lost by each call that leaks."""

import ctypes
import gc
import json
import sys
import warnings
from contextlib import suppress
from functools import partial
from threading import Barrier

sys.modules["sklearn"] = None  # It takes longer to import than all the rest.

from reliability.workloads import (  # noqa: E402
    FINE_TASKS,
    MODELS,
    list_uses,
    make_model,
    make_table,
    use_engine,
    use_sparse,
)

from fasttree._threads import _N_CORES, _pool, map_tasks  # noqa: E402

N_WARM_UPS, N_CALLS = 10, 80  # For each of the models, which makes over a thousand fits.
N_TRIES = 4  # A cache that is filling up stops in the end. A leak shows every time.
LEAK_BYTES = 16  # Half of the least that malloc spends on a block.
MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class Mallinfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in MALLINFO_FIELDS.split())


libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Mallinfo
meeting = Barrier(_N_CORES + 1)


def count_bytes():
    """Python's objects are among them, under the settings that test_memory.py gives it."""
    _pool.offer([meeting.wait] * _N_CORES)  # A thread that gets here has let go of its earlier work.
    meeting.wait()
    gc.collect()
    sys._clear_type_cache()
    found = libc.mallinfo2()
    return found.uordblks + found.hblkhd


def measure_leak(call):
    for _ in range(N_WARM_UPS):
        call()
    for _ in range(N_TRIES):
        before = count_bytes()
        for _ in range(N_CALLS):
            call()
        if (lost := (count_bytes() - before) / N_CALLS) < LEAK_BYTES:
            return 0
    return lost


def fit_and_use(name):
    """Each call has arrays of its own, so that a lost reference to one keeps its memory."""
    X, y = make_table(150)
    model = make_model(name, n_jobs=2).fit(X, y, 1.0 + y)
    with suppress(ValueError):
        model.fit(X, y[1:])
    for use in list_uses(model, X, y).values():
        use(model)


def fail_on_threads():
    with suppress(ZeroDivisionError):
        map_tasks(lambda thread, number: 1 / number, range(-2, 2), 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for setting in FINE_TASKS:
        setattr(*setting)
    calls = {name: partial(fit_and_use, name) for name in MODELS}
    calls["engine"] = lambda: use_engine(*make_table(150), n_jobs=2)
    calls["sparse"] = lambda: use_sparse(*make_table(150), n_jobs=2)
    calls["failure"] = fail_on_threads
    calls["planted"] = lambda: libc.malloc(1)
    print(json.dumps({name: lost for name, call in calls.items() if (lost := measure_leak(call))}))
