"""A fault for each check of ci/sanitize.py to catch. They are compiled as kernels, but only in its copy."""

from threading import Thread

from libc.stdint cimport INT32_MAX, int32_t
from libc.stdlib cimport free, malloc
from posix.unistd cimport usleep

from fasttree._kernels.common.buffers cimport Buffer, release, reserve


cdef extern from *:
    int relaxed_add "__atomic_add_fetch"(int* number, int step, int order) nogil
    int RELAXED "__ATOMIC_RELAXED"

cdef int n_arrived = 0
cdef long long contested = 0


def index_past_a_view():
    cdef const unsigned char[:] view = b"four"
    return view[len(view)]


def write_past_a_block(size_t size=24):
    cdef volatile char* block = <char*>malloc(size)
    block[size] = 0
    free(<void*>block)


def write_past_a_buffer(size_t size=24):
    """The byte is inside the block, which has room to be aligned."""
    cdef Buffer buffer = Buffer(NULL, 0, 0)
    cdef volatile char* block = <char*>reserve(&buffer, size)
    block[size] = 0
    release(&buffer)


def overflow_an_integer(int32_t step=1):
    cdef int32_t largest = INT32_MAX
    largest += step
    return largest


def write_in_turn(int turn):
    """Relaxed atomics keep both threads inside at once and take turns, yet order nothing for the sanitizer."""
    global contested
    with nogil:
        relaxed_add(&n_arrived, 1, RELAXED)
        wait_for(2 + turn)
        contested += 1
        relaxed_add(&n_arrived, 1, RELAXED)
        wait_for(4)
    return contested


cdef void wait_for(int count) noexcept nogil:
    while relaxed_add(&n_arrived, 0, RELAXED) < count:
        usleep(1000)


def race():
    other = Thread(target=write_in_turn, args=(1,))
    other.start()
    write_in_turn(0)
    other.join()
