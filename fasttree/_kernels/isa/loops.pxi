# The body of each instruction set's module.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, NAN, floor, isnan, sqrt
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.bins.encoder_vector cimport (
    FINE_BITS, LAST_FINE, MAX_TABLE_CELLS, NEIGHBOURS, TILE_ROWS, EncoderLoops, NextTile, SearchGrid, TableEncoder,
    WholeEncoder, float_bits, table_position
)
from fasttree._kernels.bins.gather cimport bin_loops, encoder_loops
from fasttree._kernels.bins.matrix cimport FeatureGroup
from fasttree._kernels.bins.vector cimport BinLoops
from fasttree._kernels.common.compiler cimport lowest_bit, prefetch
from fasttree._kernels.common.lanes cimport *
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, row_t
from fasttree._kernels.criteria.criterion cimport (
    BY_GAIN, DEVIANCE, ENTROPY, NEWTON, NO_SCREEN, SQUARES, CriterionLoops, Hurdle, NodeStats, ScreenKind,
    criterion_loops, float32_error, has_class_counts, scaled_l2, scored_channels
)
from fasttree._kernels.criteria.custom cimport screen_by_gain
from fasttree._kernels.histogram.histogram cimport (
    Channel, Channels, Histogram, HistogramLoops, count_channels, histogram_loops, plane
)
from fasttree._kernels.predict.packing cimport (
    PackedNode, PackedTree, choose_branch, read_split_data, rows_before_branch
)
from fasttree._kernels.predict.shap cimport SHAP_POINTS, SHAP_ROWS, PathState, ShapFrame, ShapSplit, ShapWalk, shap_loop
from fasttree._kernels.predict.sieve cimport (
    ANY_TEST, IN_BIT_SET, IN_SMALL_SET, MAX_CODE, MISSING_CODE, ON_CODES, ON_NUMBERS, Group, Sieve, divide_loop
)

include "../bins/encoder_vector.pxi"
include "../bins/vector.pxi"
include "../histogram/vector.pxi"
include "../criteria/screen.pxi"
include "../criteria/bounds.pxi"
include "../predict/shap_vector.pxi"
include "../predict/sieve_vector.pxi"


def install():
    (&encoder_loops)[0], (&bin_loops)[0] = OWN_ENCODER_LOOPS, OWN_BIN_LOOPS
    (&histogram_loops)[0], (&criterion_loops)[0] = OWN_HISTOGRAM_LOOPS, OWN_CRITERION_LOOPS
    (&shap_loop)[0], (&divide_loop)[0] = walk_for_shap, divide_group
