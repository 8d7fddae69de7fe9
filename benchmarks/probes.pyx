# cython: language_level=3, boundscheck=False, wraparound=False
"""What stages.py cannot measure from Python."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport usleep


cdef enum:
    LANES = 8
    PAUSE_MICROSECONDS = 300
    # Taking a free lock is far quicker than this, and sleeping until it is free is slower.
    WAIT_NANOSECONDS = 10000


def increment(const uint64_t[::1] words, int32_t[::1] counts, int64_t n_passes):
    """Count each byte of the words, with both arrays in the level 1 cache."""
    cdef int32_t* cells = &counts[0]
    cdef int64_t i, lane
    cdef uint64_t word
    with nogil:
        for _ in range(n_passes):
            for i in range(words.shape[0]):
                word = words[i]
                for lane in range(LANES):
                    (cells + lane * 256)[word >> 8 * lane & 0xFF] += 1


cdef int64_t read_clock() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * <int64_t>1e9 + now.tv_nsec


def share_locked(const uint8_t[::1] is_running):
    """How often, at regular moments, another thread turns out to hold the interpreter lock."""
    cdef int64_t asked, n_samples = 0, n_waits = 0
    while is_running[0]:
        with nogil:
            usleep(PAUSE_MICROSECONDS)
            asked = read_clock()
        n_waits += read_clock() - asked > WAIT_NANOSECONDS
        n_samples += 1
    return n_waits / n_samples
