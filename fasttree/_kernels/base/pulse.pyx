"""Let Ctrl-C, or another thread's failure, stop a kernel. Long loops report their work to `poll`."""

from cpython.exc cimport PyErr_CheckSignals

from fasttree._kernels.base.compiler cimport read_flag


class Cancelled(Exception):
    """Another thread has failed or been interrupted. Its error is the one that the user sees."""


cdef int check_for_stop(const Pulse* pulse) except -1 nogil:
    with gil:
        if read_flag(pulse.cancelled):
            raise Cancelled
        return PyErr_CheckSignals()
