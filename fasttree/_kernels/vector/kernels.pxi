# The body of each instruction set's module.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.base.compiler cimport lowest_bit, prefetch
from fasttree._kernels.base.structs cimport *
from fasttree._kernels.bins.encoder_vector cimport *
from fasttree._kernels.counting.tally cimport float32_error
from fasttree._kernels.vector.lanes cimport *
from fasttree._kernels.vector.table cimport *

include "../bins/encoder_vector.pxi"
include "rows.pxi"
include "sums.pxi"
include "screen.pxi"
include "bounds.pxi"

cdef VectorKernels table = VectorKernels(
    encoder_loops,
    add_shorts,
    combine,
    accumulate,
    pack,
    compare,
    add_missing,
    screen,
    select_passing,
    bound,
    deal_rows,
)
capsule = PyCapsule_New(&table, "fasttree vector kernels", NULL)
