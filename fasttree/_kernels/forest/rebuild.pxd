from libc.stdint cimport uint32_t

from fasttree._kernels.prediction.forks cimport Layout


cdef void number_nodes(const Layout* layout, uint32_t* nodes) noexcept nogil
