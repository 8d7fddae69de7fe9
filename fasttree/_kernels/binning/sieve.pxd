from libc.stdint cimport int64_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.vector.table cimport Sieve


cdef int build_sieve(
    const double* lowest, const double* highest, int64_t n_bins, Buffer* memory, Sieve* sieve
) except -1 nogil
