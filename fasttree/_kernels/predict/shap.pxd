# Trees in the form that the SHAP walk reads: for one value of their leaves, and with two sides to every split.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from fasttree._kernels.predict.packing cimport PackedTree


cdef enum:
    # The rows and the points of one walk. More would not keep the lowest few frames in a level 1 cache.
    SHAP_ROWS = 64
    SHAP_POINTS = 16


cdef struct ShapSplit:
    # Of a node's branches, those before `middle` go left. One with more than two is halved again and again.
    double share  # Of the weight, that goes left.
    double threshold  # NaN where a comparison does not say which way a row goes.
    double values[2]  # Of the sides that are leaves.
    uint32_t position  # In the packed tree.
    uint32_t slot  # Of its column.
    uint32_t middle
    uint8_t is_leaf[2]
    uint8_t missing_left
    uint8_t blends


cdef struct PathState:
    # What the tests of one column on the path so far let through.
    uint64_t rows  # As bits.
    double share  # Of the weight.


cdef struct ShapFrame:
    # A split on the path. Its first two arrays are [vector][point][lane].
    double reach[SHAP_POINTS * SHAP_ROWS]
    double left[SHAP_POINTS * SHAP_ROWS]  # The left side's expectation.
    double lean[SHAP_ROWS]
    double known[SHAP_POINTS]
    double leverage[SHAP_POINTS]
    PathState before
    uint64_t sides[2]  # The rows that follow the path to each.
    const ShapSplit* split
    int64_t side  # The next to visit.
    int64_t padding[2]  # To whole cache lines.


cdef struct ShapWalk:
    const PackedTree* packed
    const double* cells  # [slot][SHAP_ROWS]
    double* credits  # The same.
    PathState* states  # By slot. A walk puts them back as they were.
    ShapFrame* frames
    double* right  # As a frame's `left`. It is used as soon as it is known, so all share one.
    const double* points
    const double* weights
    int64_t n_points
    int64_t n_vectors  # Of LANES rows.


ctypedef void (*WalkLoop)(const ShapWalk* walk, const ShapSplit* root) noexcept nogil

cdef WalkLoop shap_loop
