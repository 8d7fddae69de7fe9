"""Gather what all the threads of one fit share."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int8_t, int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.base.arrays cimport data_of, new_array
from fasttree._kernels.base.buffers cimport release, reserve
from fasttree._kernels.base.columns cimport Column, find_column
from fasttree._kernels.base.compiler cimport raise_flag
from fasttree._kernels.base.structs cimport (
    ABSOLUTE,
    COUNTS,
    DEVIANCE,
    ENTROPY,
    EQUAL_WIDTH,
    INTERVAL,
    LANES,
    MEANS,
    MULTIWAY,
    ONE_VS_REST,
    SQUARES,
    SUBSET,
    THRESHOLD,
    WEIGHTS,
    Group,
    padded,
    row_t,
)
from fasttree._kernels.counting.histogram cimport stored_bytes
from fasttree._kernels.growth.listing cimport SPARE_COPIES, STREAMS, list_rows
from fasttree._kernels.search.categories cimport FREE_CATEGORIES

cnp.import_array()

GROUP_SIZE = LANES
CRITERIA = {
    "gini": SQUARES,
    "entropy": ENTROPY,
    "plain_log_entropy": ENTROPY,
    "gain_ratio": ENTROPY,
    "squared_error": SQUARES,
    "absolute_error": ABSOLUTE,
    "poisson": DEVIANCE,
}
SHAPES = {
    "threshold": THRESHOLD,
    "interval": INTERVAL,
    "equal_width": EQUAL_WIDTH,
    "multiway": MULTIWAY,
    "subset": SUBSET,
    "one_vs_rest": ONE_VS_REST,
}


cdef int describe_group(const Job* job, Group* group, table, layout) except -1:
    cdef const int64_t* offsets = <int64_t*>data_of(table.bin_offsets, cnp.NPY_INT64)
    cdef const uint8_t* has_missing = <uint8_t*>data_of(table.has_missing, cnp.NPY_BOOL)
    cdef int32_t feature
    cdef int lane
    group.is_wide, group.is_categorical = layout.is_wide, layout.is_categorical
    group.is_coarse, group.lane_codes = layout.is_coarse, NULL
    group.lowest = <double*>data_of(table.bin_lowest, cnp.NPY_FLOAT64)
    group.highest = <double*>data_of(table.bin_highest, cnp.NPY_FLOAT64)
    if group.is_wide:
        group.codes, group.row_bytes = job.wide + <int64_t>layout.position * sizeof(uint32_t), job.wide_bytes
    else:
        group.codes, group.row_bytes = job.narrow + <int64_t>layout.position, job.narrow_bytes
    group.columns = NULL
    if not group.is_wide and table.columns is not None:
        group.columns, group.column_bytes = <uint8_t*>data_of(table.columns, cnp.NPY_UINT8), table.columns.shape[1]
    group.n_lanes = len(layout.features)
    group.n_codes, group.has_missing = 0, False
    for lane in range(LANES):
        feature = layout.features[min(lane, group.n_lanes - 1)]
        group.features[lane], group.first_bins[lane] = feature, offsets[feature]
        (<int32_t*>job.places)[feature] = (group - job.groups) * LANES + min(lane, group.n_lanes - 1)
        if group.is_coarse:
            find_column(table.values, feature, <Column*>&job.sources[feature])
        group.n_bins[lane] = offsets[feature + 1] - offsets[feature]
        group.n_codes = max(group.n_codes, group.n_bins[lane] + has_missing[feature])
        group.has_missing |= has_missing[feature]
    return 0


cdef int describe_table(Job* job, table, Buffer* groups, Buffer* sources, Buffer* places) except -1:
    """Point the job into a BinnedTable, which must outlive it."""
    cdef Group* group
    cdef int64_t g
    job.n_groups, job.n_features = len(table.groups), len(table.has_missing)
    job.groups = <Group*>reserve(groups, job.n_groups * sizeof(Group))
    job.narrow, job.narrow_bytes = <uint8_t*>data_of(table.narrow, cnp.NPY_UINT8), table.narrow.shape[1]
    job.wide = <uint8_t*>data_of(table.wide, cnp.NPY_UINT32)
    job.wide_bytes = table.wide.shape[1] * sizeof(uint32_t)
    job.sources = <Column*>reserve(sources, job.n_features * sizeof(Column))
    job.places = <int32_t*>reserve(places, job.n_features * sizeof(int32_t))
    for g in range(job.n_groups):
        group = <Group*>&job.groups[g]
        describe_group(job, group, table, table.groups[g])
        job.has_categories |= group.is_categorical
        job.has_coarse_groups |= group.is_coarse
    return 0


cdef void plan_storage(Job* job, int64_t max_stored_codes) noexcept nogil:
    """Lay out a stored histogram for the job's table, target and limits. No node is to keep one yet."""
    cdef bint uses_histograms = not job.is_random and job.criterion != ABSOLUTE
    cdef bint bounds_bins = uses_histograms and job.numeric_shape == THRESHOLD
    cdef Group* groups = <Group*>job.groups
    cdef int64_t g
    job.stored_bins = 0
    for g in range(job.n_groups):
        groups[g].stored_at = -1
        if (bounds_bins if groups[g].is_coarse else uses_histograms) and groups[g].n_codes <= max_stored_codes:
            groups[g].stored_at = job.stored_bins
            job.stored_bins += padded(groups[g].n_codes)
    job.opens_bins = bounds_bins and job.has_coarse_groups and not job.bins_choose_feature
    job.min_stored_rows = INT64_MAX
    if job.kind == MEANS:
        job.stored_slots = 1 + 2 * (job.n_outputs + (job.weights != NULL) + job.opens_bins)
    else:
        job.stored_slots = job.n_classes if job.kind == COUNTS else 1 + 2 * job.n_classes


cdef int describe_target(Job* job, target, limits) except -1:
    job.criterion, job.is_ratio = CRITERIA[limits.criterion], limits.criterion == "gain_ratio"
    job.uses_plain_logs = limits.criterion == "plain_log_entropy"
    job.n_classes, job.n_outputs = max(target.n_classes, 1), target.values.shape[1]
    job.impurity_unit = target.impurity_unit
    job.needs_positive_means = limits.criterion == "poisson"
    if target.weights is not None:
        job.weights = <double*>data_of(target.weights, cnp.NPY_FLOAT64)
    if target.n_classes:
        job.labels = <int32_t*>data_of(target.values, cnp.NPY_INT32)
        job.kind = COUNTS if job.weights == NULL else WEIGHTS
    else:
        job.targets = <double*>data_of(target.values, cnp.NPY_FLOAT64)
        job.kind = MEANS
        if job.criterion == ENTROPY:
            job.criterion = DEVIANCE
    return 0


cdef int describe_limits(Job* job, limits) except -1:
    cdef int64_t g
    job.max_depth, job.max_features = limits.max_depth, limits.max_features
    job.min_rows_to_split, job.min_leaf_rows = limits.min_rows_to_split, limits.min_leaf_rows
    job.min_leaf_weight, job.min_decrease = limits.min_leaf_weight, limits.min_decrease
    job.numeric_shape, job.categorical_shape = SHAPES[limits.numeric_split], SHAPES[limits.categorical_split]
    job.max_branches, job.min_gain, job.stops_unmatched = limits.max_branches, limits.min_gain, limits.stops_unmatched
    if limits.ranges is not None:
        job.ranges = <double*>data_of(limits.ranges, cnp.NPY_FLOAT64)
    job.counts_constants, job.shuffles_ties = limits.counts_constants, limits.shuffles_ties
    for g in range(job.n_groups):
        if job.groups[g].is_categorical and job.groups[g].n_codes > FREE_CATEGORIES:
            job.category_penalty = limits.category_penalty
    # Other shapes, and medians, read every row's value anyway.
    if job.has_coarse_groups and job.numeric_shape == THRESHOLD and job.criterion != ABSOLUTE:
        job.bins_choose_feature = limits.bins_choose_feature
    job.is_random = limits.splitter == "random"
    if limits.directions is not None:
        job.directions = <int8_t*>data_of(limits.directions, cnp.NPY_INT8)
    if limits.stage is not None:
        job.stage = <int32_t*>data_of(limits.stage, cnp.NPY_INT32)
    return 0


cdef class Fit:
    """A binned table, a target and the limits on growth."""

    def __init__(self, table, target, limits, int64_t max_stored_codes):
        cdef Job* job = &self.job
        cdef int64_t n_rows = table.n_rows
        describe_table(job, table, &self.groups, &self.sources, &self.places)
        describe_target(job, target, limits)
        describe_limits(job, limits)
        plan_storage(job, max_stored_codes)
        job.cancelled = &self.cancelled

        cdef const uint8_t* repeats = NULL
        cdef int64_t n_listed = n_rows, n_runs = job.n_classes * STREAMS
        if target.repeats is not None:
            repeats, n_listed = <uint8_t*>data_of(target.repeats, cnp.NPY_UINT8), target.repeats.sum(dtype="i8")
            job.repeats_rows = target.repeats.max() > 1
        rows = new_array(n_listed + max(n_listed, n_runs * SPARE_COPIES), cnp.NPY_UINT32)
        starts = new_array(n_runs, cnp.NPY_INT64)
        self.arrays, self.rows = (table, target, limits), rows
        job.rows = <row_t*>data_of(rows, cnp.NPY_UINT32)
        job.spare_rows = job.rows + n_listed
        cdef int64_t* cursors = <int64_t*>data_of(starts, cnp.NPY_INT64)
        with nogil:
            job.n_rows = list_rows(job, repeats, n_rows, cursors)

    def __dealloc__(self):
        release(&self.groups)
        release(&self.sources)
        release(&self.places)

    @property
    def n_rows(self):
        return self.job.n_rows

    @property
    def histogram_bytes(self):
        return stored_bytes(&self.job) if self.job.stored_bins else 0

    def store_histograms(self, int64_t min_rows):
        """Let nodes of at least this many rows keep a histogram for their children."""
        self.job.min_stored_rows = min_rows

    def cancel(self):
        raise_flag(&self.cancelled)
