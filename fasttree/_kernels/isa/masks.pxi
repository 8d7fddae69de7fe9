# The body of each instruction set's module for small subtrees.

from libc.math cimport INFINITY, NAN, ceil, fabs, isnan, sqrt
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy

from fasttree._kernels.bins.matrix cimport (
    BinMatrix, FeatureGroup, group_of, is_narrow, lane_of, merges_values, n_bins_of
)
from fasttree._kernels.bins.partition cimport Rule, midway, place_threshold, release_rule, send_missing
from fasttree._kernels.common.columns cimport read_cells
from fasttree._kernels.common.compiler cimport is_rare, load_little_endian
from fasttree._kernels.common.lanes cimport *
from fasttree._kernels.common.masks cimport *
from fasttree._kernels.common.seeds cimport derive_seed, draw_place, shuffled_rank
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, row_t
from fasttree._kernels.common.workspace cimport SCORED_CELLS, Scratch, poll, take, take_zeros
from fasttree._kernels.criteria.criterion cimport FREE_CATEGORIES, X_LOG2_X, Criterion, NodeStats, Scale, quantised
from fasttree._kernels.criteria.masks cimport (
    ENTROPY_OF_COUNTS, GINI_OF_COUNTS, SQUARES_OF_VALUES, MaskKind, choose_mask_kind
)
from fasttree._kernels.criteria.stats cimport (
    MAX_IDEAL_ROWS, LeafParams, Share, Summary, Targets, end_of_class, gather_channels, needs_new_scale, prepare_search,
    settle_mean, summarise, tie_share
)
from fasttree._kernels.grow.nodes cimport Growth, Node, mask_loop, may_split_rows
from fasttree._kernels.grow.problem cimport TrainingData
from fasttree._kernels.grow.records cimport record_node, record_split
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, sums_of
from fasttree._kernels.split.find cimport list_categories, search_categories
from fasttree._kernels.split.random cimport cut_at_drawn, draw_between, split_seed
from fasttree._kernels.split.search cimport (
    FEW_CATEGORIES, MAX_OPENED_BINS, Search, Split, SplitParams, beats, categories_recur, clear_split,
    count_crowded_bins, drop_weak_split, last_resort, tie_order
)

include "../bins/masks.pxi"
include "../criteria/masks.pxi"
include "../criteria/mask_screen.pxi"
include "../split/masks.pxi"
include "../grow/masks.pxi"


def install():
    (&mask_loop)[0] = grow_by_masks
