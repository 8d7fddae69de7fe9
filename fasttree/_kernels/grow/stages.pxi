# Find where a fit's time goes by looking in on it. Reading a clock at every stage would swamp small nodes.

from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock, PyThread_type_lock


cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int is_interruptible)

cdef enum Stage:
    BINNING
    COUNTING
    SCORING
    PARTITIONING
    OTHER_WORK
    N_STAGES

STAGE_NUMBERS = {
    "binning": BINNING,
    "counting": COUNTING,
    "scoring": SCORING,
    "partitioning": PARTITIONING,
    "other": OTHER_WORK,
}
STOP = N_STAGES


cdef inline void enter_stage(const Growth* growth, Stage stage) noexcept nogil:
    if growth.stage != NULL:
        (<volatile int32_t*>growth.stage)[0] = stage


def sample_stages(stage, int64_t microseconds):
    """Read stage[0] at intervals until it is STOP, and return how often each stage was seen.

    It never takes the GIL, which it would get mostly just as a kernel starts.
    """
    cdef volatile int32_t* current = <int32_t*>data_of(stage, cnp.NPY_INT32)
    cdef int64_t[N_STAGES] counts = [0, 0, 0, 0, 0]
    cdef int32_t seen
    # Waiting for a lock that is never released is the one sleep that every platform has.
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    with nogil:
        PyThread_acquire_lock_timed(lock, 0, False)
        while True:
            PyThread_acquire_lock_timed(lock, microseconds, False)
            seen = current[0]
            if not 0 <= seen < N_STAGES:
                break
            counts[seen] += 1
    PyThread_release_lock(lock)
    PyThread_free_lock(lock)
    return counts
