from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Node
from fasttree._kernels.counting.levels cimport Levels
from fasttree._kernels.growth.workspace cimport Workspace


cdef int open_root(Workspace* space, Node* root, double* score_unit) except -1 nogil
cdef int64_t score_levels(
    Workspace* space, const Levels* levels, bint is_pure, double score_unit, double* thresholds, double* scores
) except -1 nogil
