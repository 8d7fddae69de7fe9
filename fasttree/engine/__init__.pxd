# The engine for Cython: `from fasttree.engine cimport ...`. fasttree.h says what each function does.
#
# Compile with fasttree.get_include() among the include folders, and call fasttree_import() at the top of the module.

from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t


cdef extern from "fasttree.h" nogil:
    enum:
        FASTTREE_API_VERSION
        FASTTREE_MAX_BINS
        FASTTREE_MAX_CLASSES

    enum:
        FASTTREE_OK
        FASTTREE_NOT_IMPORTED
        FASTTREE_NO_MEMORY
        FASTTREE_BAD_ARGUMENT
        FASTTREE_SHORT_BUFFER
        FASTTREE_BAD_CODE
        FASTTREE_BAD_ROW
        FASTTREE_BAD_FEATURE
        FASTTREE_BAD_LABEL
        FASTTREE_BAD_VALUE
        FASTTREE_BAD_WEIGHT
        FASTTREE_BAD_CRITERION
        FASTTREE_NO_TARGET
        FASTTREE_NOT_NUMERIC
        FASTTREE_INTERRUPTED
        FASTTREE_FAILED

    enum:
        FASTTREE_GINI
        FASTTREE_ENTROPY
        FASTTREE_GAIN_RATIO
        FASTTREE_SQUARED_ERROR
        FASTTREE_ABSOLUTE_ERROR
        FASTTREE_POISSON
        FASTTREE_NEWTON

    enum:
        FASTTREE_MAX_DEPTH
        FASTTREE_MAX_LEAF_NODES
        FASTTREE_MIN_IMPURITY_DECREASE
        FASTTREE_MAX_FEATURES
        FASTTREE_CATEGORY_PENALTY
        FASTTREE_SEED
        FASTTREE_N_THREADS
        FASTTREE_L2

    ctypedef struct fasttree_table
    ctypedef struct fasttree_context
    ctypedef struct fasttree_tree

    ctypedef struct fasttree_split:
        int64_t feature
        int64_t code
        int64_t missing_left
        int64_t n_left
        double threshold
        double score

    ctypedef struct fasttree_node:
        int64_t left
        int64_t right
        int64_t feature
        int64_t missing_left
        int64_t n_rows
        int64_t n_categories
        double threshold
        double weight
        double impurity
        const double* value
        const uint32_t* categories

    ctypedef double (*fasttree_gain)(const double* left, const double* right, int64_t n_sums, void* data) noexcept nogil
    ctypedef int (*fasttree_value)(const double* sums, int64_t n_sums, double* out, void* data) noexcept nogil

    const char* fasttree_error_message(int status)

    int fasttree_table_new(
        const void* codes, int64_t code_bytes, int64_t n_rows, int64_t n_features, int64_t row_stride,
        int64_t feature_stride, const int64_t* n_bins, const uint8_t* is_categorical, fasttree_table** table
    )
    void fasttree_table_free(fasttree_table* table)
    int fasttree_table_shape(const fasttree_table* table, int64_t* n_rows, int64_t* n_features, int64_t* n_codes)
    int fasttree_table_feature(const fasttree_table* table, int64_t feature, int64_t* n_bins, int64_t* is_categorical)

    int fasttree_context_new(const fasttree_table* table, fasttree_context** context)
    void fasttree_context_free(fasttree_context* context)
    int fasttree_set_classes(
        fasttree_context* context, const int64_t* labels, int64_t n_classes, const double* weights, int64_t criterion
    )
    int fasttree_set_values(
        fasttree_context* context, const double* values, int64_t n_outputs, const double* weights, int64_t criterion
    )
    int fasttree_set_statistics(
        fasttree_context* context, const double* statistics, int64_t n_sums, const double* weights, fasttree_gain gain,
        fasttree_value value, int64_t n_outputs, void* data
    )
    int fasttree_set_leaf_limits(fasttree_context* context, int64_t min_rows, double min_weight)

    int fasttree_histogram(
        fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
        double* out, int64_t size
    )
    int fasttree_score_thresholds(
        fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, double* thresholds,
        double* scores, int64_t size, int64_t* n_thresholds
    )
    int fasttree_best_split(
        fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
        fasttree_split* split, uint8_t* goes_left, int64_t size
    )
    int fasttree_partition(
        fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, const uint8_t* goes_left,
        int64_t size, int64_t* out, int64_t* n_left
    )

    int fasttree_set_option(fasttree_context* context, int64_t option, double value)
    int fasttree_set_monotonic(fasttree_context* context, const int8_t* directions)
    int fasttree_grow(
        fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t* leaves, int64_t size,
        fasttree_tree** tree
    )
    const char* fasttree_grow_message(const fasttree_context* context)
    void fasttree_tree_free(fasttree_tree* tree)
    int fasttree_tree_shape(const fasttree_tree* tree, int64_t* n_nodes, int64_t* n_values, int64_t* depth)
    int fasttree_tree_node(const fasttree_tree* tree, int64_t number, fasttree_node* node)
    int fasttree_predict(
        const fasttree_tree* tree, const void* cells, int64_t cell_bytes, int64_t n_rows, int64_t row_stride,
        int64_t feature_stride, int64_t* leaves, double* values, int64_t size
    )


# These need the GIL.
cdef extern from "fasttree.h":
    int fasttree_import() except -1
    const fasttree_table* fasttree_table_of(object bins) except NULL
    object fasttree_tree_object(const fasttree_tree* tree)
