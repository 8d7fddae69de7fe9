from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.prediction.forks cimport Fork, Layout
from fasttree._kernels.prediction.tiles cimport Tile


cdef enum:
    # Rows that are routed together.
    BATCH_ROWS = 256


cdef class Router:
    cdef Layout layout
    cdef int64_t n_features
    cdef const uint32_t* slots

    cdef int assign_slots(self) except -1


cdef void route_batch(
    const Fork* forks, const Layout* layout, const Tile* tile, int64_t first, int64_t n, uint32_t* places
) noexcept nogil
