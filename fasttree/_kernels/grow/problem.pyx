"""What all the threads of one tree share: the table, the targets, the parameters and the list of rows."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int8_t, int32_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from fasttree._kernels.bins.gather cimport bin_loops
from fasttree._kernels.bins.matrix cimport MatrixView
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.criteria.criterion cimport FREE_CATEGORIES, find_criterion
from fasttree._kernels.criteria.custom cimport CustomCriterion
from fasttree._kernels.criteria.newton cimport NewtonCriterion
from fasttree._kernels.criteria.stats cimport LeafParams, count_stored_slots
from fasttree._kernels.histogram.histogram cimport plan_layout, stored_bytes
from fasttree._kernels.split.search cimport (
    BY_BOUNDS, CHEAPEST, COMPARISON, EQUAL_WIDTH, EVERY_BIN, HISTOGRAM, INTERVAL, MULTIWAY, NEAR_BEST_EDGE, ONE_VS_REST,
    SORTING, SUBSET, THRESHOLD
)

cnp.import_array()

include "root_rows.pxi"

SHAPES = {
    "threshold": THRESHOLD,
    "interval": INTERVAL,
    "equal_width": EQUAL_WIDTH,
    "multiway": MULTIWAY,
    "subset": SUBSET,
    "one_vs_rest": ONE_VS_REST,
}
METHODS = {"cheapest": CHEAPEST, "histogram": HISTOGRAM, "comparison": COMPARISON, "sorting": SORTING}


cdef int read_targets(encoded, str criterion, CustomCriterion custom, Targets* targets) except -1:
    targets.criterion = find_criterion(criterion.encode(), encoded.n_classes > 0)
    if encoded.newton is not None:
        targets.criterion = &(<NewtonCriterion?>encoded.newton).newton.criterion
    if custom is not None:
        targets.criterion = &custom.criterion
    if targets.criterion == NULL:
        raise ValueError(f"the kernels have no criterion {criterion!r}")
    targets.n_classes, targets.n_outputs = encoded.n_classes, encoded.values.shape[1]
    targets.impurity_unit = encoded.impurity_unit
    if encoded.weights is not None:
        targets.weights = <double*>data_of(encoded.weights, cnp.NPY_FLOAT64)
    if encoded.n_classes:
        targets.labels = <int32_t*>data_of(encoded.values, cnp.NPY_INT32)
    else:
        targets.values = <double*>data_of(encoded.values, cnp.NPY_FLOAT64)
    targets.repeats_rows = encoded.repeats is not None and encoded.repeats.max() > 1
    return 0


cdef int read_split_params(given, const TrainingData* data, SplitParams* params) except -1:
    cdef const BinMatrix* matrix = data.matrix
    cdef int64_t g
    params.numeric_shape, params.categorical_shape = SHAPES[given.numeric_split], SHAPES[given.categorical_split]
    params.max_branches, params.stops_unmatched = given.max_branches, given.stops_unmatched
    params.is_random, params.max_features = given.splitter == "random", given.max_features
    params.counts_constants, params.shuffles_ties = given.counts_constants, given.shuffles_ties
    params.min_decrease, params.min_gain = given.min_decrease, given.min_gain
    params.leaf = LeafParams(given.min_leaf_rows, given.min_leaf_weight, NULL, 0, not given.has_branches)
    if given.ranges is not None:
        params.ranges = <double*>data_of(given.ranges, cnp.NPY_FLOAT64)
    if given.monotonic_cst is not None:
        params.leaf.monotonic_cst = <int8_t*>data_of(given.monotonic_cst, cnp.NPY_INT8)
    for g in range(matrix.n_groups):
        if matrix.groups[g].is_categorical and matrix.groups[g].n_codes > FREE_CATEGORIES:
            params.leaf.category_penalty = given.category_penalty
    # Other shapes, and medians, read every row's value anyway.
    if matrix.has_coarse_groups and params.numeric_shape == THRESHOLD and data.targets.criterion.is_additive:
        params.opening = NEAR_BEST_EDGE if given.bins_choose_feature else params.opening
    return 0


cdef class Problem:
    def __init__(
        self, table, targets, given, int64_t max_stored_codes, str method, bint opens_every_bin, allocate,
        Problem previous=None
    ):
        """A finished problem on the same table can hand over its view of that, and its memory."""
        cdef MatrixView view = MatrixView(table) if previous is None else previous.arrays[0]
        cdef TrainingData* data = &self.data
        cdef SplitParams* params = &self.split_params
        data.matrix, data.targets = &view.matrix, &self.targets
        custom = None if given.functions is None else CustomCriterion(given.functions, data.matrix.has_categories)
        read_targets(targets, given.criterion, custom, &self.targets)
        params.method, params.opening = METHODS[method], EVERY_BIN if opens_every_bin else BY_BOUNDS
        read_split_params(given, data, params)
        self.growth_params = GrowthParams(given.max_depth, given.min_rows_to_split, INT64_MAX)

        offsets = new_array(data.matrix.n_groups, cnp.NPY_INT64)
        self.arrays = view, targets, custom, given, offsets
        self.layout = HistogramLayout(0, data.matrix.n_groups, <int64_t*>data_of(offsets, cnp.NPY_INT64), 0, 0)
        self.layout.n_slots = count_stored_slots(data.targets, needs_squares(data, params))
        if params.is_random or not data.targets.criterion.is_additive:  # They read rows.
            max_stored_codes = 0
        plan_layout(data.matrix, max_stored_codes, params.numeric_shape == THRESHOLD, &self.layout)

        cdef const uint8_t* repeats = NULL
        cdef int64_t n_runs = max(self.targets.n_classes, 1) * STREAMS
        data.n_rows = data.matrix.n_rows
        if targets.repeats is not None:
            repeats, data.n_rows = <uint8_t*>data_of(targets.repeats, cnp.NPY_UINT8), targets.repeats.sum(dtype="i8")
        cdef int64_t size = data.n_rows + max(data.n_rows, n_runs * SPARE_COPIES)
        self.rows = allocate(size) if previous is None or len(previous.rows) < size else previous.rows
        data.rows = <row_t*>data_of(self.rows, cnp.NPY_UINT32)
        data.spare_rows = data.rows + data.n_rows
        starts = new_array(n_runs, cnp.NPY_INT64)
        cdef int64_t* cursors = <int64_t*>data_of(starts, cnp.NPY_INT64)
        with nogil:
            list_rows(data, repeats, n_runs, cursors)

    @property
    def n_rows(self):
        return self.data.n_rows

    @property
    def histogram_bytes(self):
        return stored_bytes(&self.layout) if self.layout.n_bins else 0

    def store_histograms(self, int64_t min_rows):
        """Let nodes of at least this many rows keep a histogram for their children."""
        self.growth_params.min_stored_rows = min_rows

    def join_shards(self, bint repeats_rows):
        """Become one part of a fit on several machines, which `repeats_rows` if any of its parts does.

        Even random splits, which elsewhere read rows, then go by histograms. So every group is stored.
        """
        self.targets.repeats_rows = repeats_rows
        plan_layout(self.data.matrix, INT64_MAX, True, &self.layout)
