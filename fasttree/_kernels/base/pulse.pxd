from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.base.structs cimport Pulse, Scratch, Stage


cdef enum:
    # Between a few and a few hundred milliseconds of work, depending on the method.
    CELLS_PER_POLL = 1 << 24
    # What scoring one class or output in float64 costs, in cells.
    SCORED_CELLS = 4


cdef int check_for_stop(const Pulse* pulse) except -1 nogil


cdef inline void enter_stage(Scratch* scratch, Stage stage) noexcept nogil:
    if scratch.pulse.stage != NULL:
        (<volatile int32_t*>scratch.pulse.stage)[0] = stage


cdef inline int poll(Scratch* scratch, int64_t cells) except -1 nogil:
    scratch.pulse.unpolled_cells += cells
    if scratch.pulse.unpolled_cells >= CELLS_PER_POLL:
        scratch.pulse.unpolled_cells = 0
        check_for_stop(&scratch.pulse)
    return 0
