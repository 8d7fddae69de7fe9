# The tree while it is built. Raising moves whole subtrees, so it is linked, and is flattened only at the end.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.structs cimport Job, row_t
from fasttree._kernels.growth.workspace cimport Workspace


cdef struct Rules:
    const Job* job  # Its class numbers are in declared order, and it has no coarse groups.
    double min_cases
    double confidence
    double z  # The standard normal quantile at 1 - confidence.
    bint prunes
    bint raises
    int64_t n_declared_classes
    # By feature. A category's code c takes branch_of[first_codes[feature] + c]; missing values, the one after the last.
    const int64_t* n_branches
    const int64_t* first_codes
    const uint32_t* branch_of
    const uint8_t* is_averaged
    # n * log2(n), for n below n_terms.
    const double* terms
    int64_t n_terms
    double min_gap  # Neighbouring values that are no further apart than this have no cut between them.
    bint follows_j48  # Even in nodes of very many cases, or of a few heavy rows.


cdef struct Test:
    int32_t group
    int32_t lane
    uint32_t code  # Numeric: the last bin that takes branch 0.
    double threshold  # NaN for a category.


cdef struct Rows:
    # In order of class while the vertex is new, as the search needs. Dividing them puts them in order of branch.
    row_t* rows
    double* weights  # By position. NULL if all are 1.
    int64_t n
    void* block  # Owned. NULL if they are a stretch of the parent's.


cdef struct Vertex:
    Vertex* parent
    Vertex* children  # Owned. The block also holds their class_weights and spent_lanes.
    int64_t n_children
    Test test
    bint is_new  # Its subtree is being grown. Otherwise it has its tests, and only its rows are new.
    uint8_t* spent_lanes  # For each group, a bit for each feature that has one value at most from here down.

    int64_t n_rows
    double* class_weights
    double weight
    double errors
    double grown_errors  # Over the leaves below it before any were collapsed or pruned.
    double estimate  # The estimated errors of the leaves now below it.
    bint shares_rows  # A test in its subtree met a missing value.

    # These serve the walk that is passing through.
    Rows held
    char* histogram  # Owned; may be NULL.
    int64_t first_missing  # Among `held`, once divided.
    int64_t start  # Its own stretch of the parent's divided rows.
    int64_t stop
    double share  # Of the parent's rows that miss the value.


cdef struct Bench:
    # One thread's state. `space` comes first, so that a parallel step can find the rest from it.
    Workspace space
    const Rules* rules
    Buffer branches
    Buffer cursors
    Buffer spare_rows
    Buffer spare_weights
    Buffer class_sums
    uint8_t* has_won  # By feature: whether this thread has chosen it for a test.


cdef Vertex* new_vertices(const Job* job, Vertex* parent, int64_t n) except NULL nogil
cdef void drop_rows(Vertex* vertex) noexcept nogil
cdef void make_leaf(Vertex* vertex) noexcept nogil
cdef void raise_child(Vertex* vertex, Vertex* child) noexcept nogil


cdef inline double tolerance() noexcept nogil:
    return 1e-6


cdef inline bint exceeds(double a, double b) noexcept nogil:
    return a - b > tolerance()


cdef inline bint reaches(double a, double b) noexcept nogil:
    return b - a < tolerance()


cdef inline double score_tolerance(const Rules* rules, double weight) noexcept nogil:
    """Gains or ratios this close tie. They are means over the cases, so a fixed margin would hide whole cases."""
    cdef double above_rounding = 1e-10
    return tolerance() if rules.follows_j48 else max(min(tolerance(), 1 / weight), above_rounding)


cdef inline bint is_last_child(const Vertex* vertex) noexcept nogil:
    return vertex == vertex.parent.children + vertex.parent.n_children - 1


cdef inline bint is_spent(const Job* job, const Vertex* vertex, int64_t g) noexcept nogil:
    return vertex.spent_lanes[g] == (1 << job.groups[g].n_lanes) - 1


cdef inline int32_t feature_of(const Job* job, const Test* test) noexcept nogil:
    return job.groups[test.group].features[test.lane]
