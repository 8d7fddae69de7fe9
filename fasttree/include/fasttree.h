/* fasttree's split search and trees for C and C++. Its folder is fasttree.get_include(), and there is nothing to link.
 *
 * Call fasttree_import() with the GIL held, once in each source file that uses this header. The other
 * functions, except fasttree_table_of and fasttree_tree_object, need no GIL. They return FASTTREE_OK or an
 * error code, and after an error their outputs are as they were.
 *
 * fasttree_grow takes the GIL for itself between its loops. So, for a moment, do fasttree_tree_free, and
 * fasttree_table_free if a tree was grown on the table. Do not hold it while waiting for a thread that calls them.
 *
 * Nothing here will be changed or taken away, so a compiled extension works with every later fasttree.
 * engine/__init__.pxd and engine/capi.py declare the same things for Cython and for ctypes.
 */
#ifndef FASTTREE_H
#define FASTTREE_H

#include <Python.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It rises whenever functions are appended to fasttree_api. */
#define FASTTREE_API_VERSION 2
#define FASTTREE_CAPSULE "fasttree.engine._C_API"

#define FASTTREE_MAX_BINS 16777216
#define FASTTREE_MAX_CLASSES 65536

enum {
    FASTTREE_OK = 0,
    FASTTREE_NOT_IMPORTED = 1,
    FASTTREE_NO_MEMORY = 2,
    FASTTREE_BAD_ARGUMENT = 3, /* A pointer is NULL, or a size or limit is out of range. */
    FASTTREE_SHORT_BUFFER = 4,
    FASTTREE_BAD_CODE = 5,
    FASTTREE_BAD_ROW = 6,
    FASTTREE_BAD_FEATURE = 7,
    FASTTREE_BAD_LABEL = 8,
    FASTTREE_BAD_VALUE = 9,
    FASTTREE_BAD_WEIGHT = 10,
    FASTTREE_BAD_CRITERION = 11,
    FASTTREE_NO_TARGET = 12,
    FASTTREE_NOT_NUMERIC = 13,
    FASTTREE_INTERRUPTED = 14, /* By Ctrl-C, which Python raises when it next runs. */
    FASTTREE_FAILED = 15       /* As when an option is wrong or a criterion fails: see fasttree_grow_message. */
};

enum {
    /* For classes. */
    FASTTREE_GINI = 0,
    FASTTREE_ENTROPY = 1,
    FASTTREE_GAIN_RATIO = 2,
    /* For values. */
    FASTTREE_SQUARED_ERROR = 3,
    FASTTREE_ABSOLUTE_ERROR = 4,
    FASTTREE_POISSON = 5,
    /* For values that are a gradient and a Hessian. Only for fasttree_histogram and fasttree_grow. */
    FASTTREE_NEWTON = 6
};

/* For fasttree_set_option. Each is the parameter of engine.grow that is named beside it, with its default. */
enum {
    FASTTREE_MAX_DEPTH = 0,             /* max_depth: no limit. */
    FASTTREE_MAX_LEAF_NODES = 1,        /* max_leaf_nodes: no limit. */
    FASTTREE_MIN_IMPURITY_DECREASE = 2, /* min_impurity_decrease: 0. */
    FASTTREE_MAX_FEATURES = 3,          /* max_features: all. Below 1 it is a share of them. */
    FASTTREE_CATEGORY_PENALTY = 4,      /* category_penalty: 1. */
    FASTTREE_SEED = 5,                  /* random_state: 0. */
    FASTTREE_N_THREADS = 6,             /* n_jobs: every core. */
    FASTTREE_L2 = 7                     /* l2: 0. Only for FASTTREE_NEWTON. */
};

/* Rows of bin codes. A feature with n bins has the codes 0 to n - 1, and code n means missing.
 * A table never changes, so any number of threads may share it. */
typedef struct fasttree_table fasttree_table;

/* A target, the rules of the search and working memory, for one table. One thread uses it at a time. */
typedef struct fasttree_context fasttree_context;

typedef struct fasttree_split {
    int64_t feature;      /* -1 if no split is allowed or the rows' targets are all the same. */
    int64_t code;         /* The last bin that goes left, or -1 for a categorical feature. */
    int64_t missing_left; /* 1 or 0. If these rows have no missing value, it names the larger side. */
    int64_t n_left;       /* How many of the rows that have weight go left. */
    double threshold;     /* x <= threshold goes left. NaN for a categorical feature. */
    double score;         /* The fall in impurity for each unit of weight, or the gain ratio. */
} fasttree_split;

/* A grown tree. It never changes, so threads may share it, and it may outlive its context and its table. */
typedef struct fasttree_tree fasttree_tree;

/* Nodes are numbered in preorder from 0. The pointers last as long as the tree. */
typedef struct fasttree_node {
    int64_t left;               /* -1 at a leaf, as are the next two. */
    int64_t right;
    int64_t feature;
    int64_t missing_left;       /* 1 or 0. */
    int64_t n_rows;
    int64_t n_categories;
    double threshold;           /* x <= threshold goes left. NaN for a categorical feature, and at a leaf. */
    double weight;
    double impurity;
    const double *value;        /* The tree's n_values: each class's share, or each output's prediction. */
    const uint32_t *categories; /* The codes, ascending, that go the other way from a missing value. */
} fasttree_node;

/* A criterion of the caller's own. Several threads call these at once, without the GIL.
 * The gain of a split comes from each side's n_sums sums. NaN or less than 0 forbids it, and INFINITY is a failure. */
typedef double (*fasttree_gain)(const double *left, const double *right, int64_t n_sums, void *data);
/* Write a node's prediction to `out`, and return 0. Anything else is a failure. */
typedef int (*fasttree_value)(const double *sums, int64_t n_sums, double *out, void *data);

/* Append only. The functions below it say what each entry does. */
typedef struct fasttree_api {
    int64_t version;
    const char *(*error_message)(int);
    int (*table_new)(const void *, int64_t, int64_t, int64_t, int64_t, int64_t, const int64_t *,
                     const uint8_t *, fasttree_table **);
    void (*table_free)(fasttree_table *);
    int (*table_shape)(const fasttree_table *, int64_t *, int64_t *, int64_t *);
    int (*table_feature)(const fasttree_table *, int64_t, int64_t *, int64_t *);
    int (*context_new)(const fasttree_table *, fasttree_context **);
    void (*context_free)(fasttree_context *);
    int (*set_classes)(fasttree_context *, const int64_t *, int64_t, const double *, int64_t);
    int (*set_values)(fasttree_context *, const double *, int64_t, const double *, int64_t);
    int (*set_leaf_limits)(fasttree_context *, int64_t, double);
    int (*histogram)(fasttree_context *, const int64_t *, int64_t, const int64_t *, int64_t, double *, int64_t);
    int (*score_thresholds)(fasttree_context *, const int64_t *, int64_t, int64_t, double *, double *, int64_t,
                            int64_t *);
    int (*best_split)(fasttree_context *, const int64_t *, int64_t, const int64_t *, int64_t, fasttree_split *,
                      uint8_t *, int64_t);
    int (*partition)(fasttree_context *, const int64_t *, int64_t, int64_t, const uint8_t *, int64_t, int64_t *,
                     int64_t *);
    /* Version 2. */
    int (*set_statistics)(fasttree_context *, const double *, int64_t, const double *, fasttree_gain, fasttree_value,
                          int64_t, void *);
    int (*set_option)(fasttree_context *, int64_t, double);
    int (*set_monotonic)(fasttree_context *, const int8_t *);
    int (*grow)(fasttree_context *, const int64_t *, int64_t, int64_t *, int64_t, fasttree_tree **);
    const char *(*grow_message)(const fasttree_context *);
    void (*tree_free)(fasttree_tree *);
    PyObject *(*tree_object)(const fasttree_tree *);
    int (*tree_shape)(const fasttree_tree *, int64_t *, int64_t *, int64_t *);
    int (*tree_node)(const fasttree_tree *, int64_t, fasttree_node *);
    int (*predict)(const fasttree_tree *, const void *, int64_t, int64_t, int64_t, int64_t, int64_t *, double *,
                   int64_t);
} fasttree_api;

static const fasttree_api *fasttree_functions = NULL;

#define FASTTREE_CALL_(call) (fasttree_functions ? fasttree_functions->call : (int)FASTTREE_NOT_IMPORTED)

/* 0, or -1 with a Python exception set. */
static inline int fasttree_import(void)
{
    const fasttree_api *found;
    PyObject *engine = PyImport_ImportModule("fasttree.engine");
    if (engine == NULL)
        return -1;
    Py_DECREF(engine);
    found = (const fasttree_api *)PyCapsule_Import(FASTTREE_CAPSULE, 0);
    if (found == NULL)
        return -1;
    if (found->version < FASTTREE_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "This module was compiled for version %d of fasttree's C API, but the installed fasttree "
                     "has version %d. Upgrade fasttree.",
                     FASTTREE_API_VERSION, (int)found->version);
        return -1;
    }
    fasttree_functions = found;
    return 0;
}

/* A sentence about an error code. It is never NULL, and is not to be freed. */
static inline const char *fasttree_error_message(int status)
{
    return fasttree_functions ? fasttree_functions->error_message(status) : "fasttree_import() was not called.";
}

/* The table of a fasttree.engine.Bins, which lasts as long as that object and is not to be freed.
 * It needs the GIL, and returns NULL with a Python exception set for any other object. */
static inline const fasttree_table *fasttree_table_of(PyObject *bins)
{
    const fasttree_table *table = NULL;
    PyObject *engine = PyImport_ImportModule("fasttree.engine");
    PyObject *address = engine ? PyObject_CallMethod(engine, "_table_address", "(O)", bins) : NULL;
    if (address != NULL)
        table = (const fasttree_table *)PyLong_AsVoidPtr(address);
    Py_XDECREF(address);
    Py_XDECREF(engine);
    return table;
}

/* Check and copy a matrix of unsigned codes of 1, 2, 4 or 8 bytes each. Strides are in bytes.
 * n_bins has an entry for each feature, as does is_categorical unless it is NULL.
 * A bin's value is its code, so thresholds fall between codes. */
static inline int fasttree_table_new(const void *codes, int64_t code_bytes, int64_t n_rows, int64_t n_features,
                                     int64_t row_stride, int64_t feature_stride, const int64_t *n_bins,
                                     const uint8_t *is_categorical, fasttree_table **table)
{
    return FASTTREE_CALL_(table_new(codes, code_bytes, n_rows, n_features, row_stride, feature_stride, n_bins,
                                    is_categorical, table));
}

/* Its contexts may only be freed after this. NULL is ignored. */
static inline void fasttree_table_free(fasttree_table *table)
{
    if (fasttree_functions)
        fasttree_functions->table_free(table);
}

/* n_codes is the most bins of any feature, counting one for missing values where it has some.
 * Here and in the next, an output may be NULL. */
static inline int fasttree_table_shape(const fasttree_table *table, int64_t *n_rows, int64_t *n_features,
                                       int64_t *n_codes)
{
    return FASTTREE_CALL_(table_shape(table, n_rows, n_features, n_codes));
}

static inline int fasttree_table_feature(const fasttree_table *table, int64_t feature, int64_t *n_bins,
                                         int64_t *is_categorical)
{
    return FASTTREE_CALL_(table_feature(table, feature, n_bins, is_categorical));
}

static inline int fasttree_context_new(const fasttree_table *table, fasttree_context **context)
{
    return FASTTREE_CALL_(context_new(table, context));
}

/* NULL is ignored. */
static inline void fasttree_context_free(fasttree_context *context)
{
    if (fasttree_functions)
        fasttree_functions->context_free(context);
}

/* Set the target: a class number for each of the table's rows, and a weight unless `weights` is NULL.
 * The arrays are not copied. Each later call reads and checks the rows that it is given, so they may change
 * between calls. Rows of weight 0 are left out. With `labels` NULL, every row is of class 0. */
static inline int fasttree_set_classes(fasttree_context *context, const int64_t *labels, int64_t n_classes,
                                       const double *weights, int64_t criterion)
{
    return FASTTREE_CALL_(set_classes(context, labels, n_classes, weights, criterion));
}

/* The same for numbers: values[row][output]. */
static inline int fasttree_set_values(fasttree_context *context, const double *values, int64_t n_outputs,
                                      const double *weights, int64_t criterion)
{
    return FASTTREE_CALL_(set_values(context, values, n_outputs, weights, criterion));
}

/* The same for a criterion of the caller's own: statistics[row][n_sums], which are weighted and added up. `value`
 * writes n_outputs numbers, and both functions get `data`. Only for fasttree_histogram and fasttree_grow. */
static inline int fasttree_set_statistics(fasttree_context *context, const double *statistics, int64_t n_sums,
                                          const double *weights, fasttree_gain gain, fasttree_value value,
                                          int64_t n_outputs, void *data)
{
    return FASTTREE_CALL_(set_statistics(context, statistics, n_sums, weights, gain, value, n_outputs, data));
}

/* The least that each side of a split must have. It starts as 1 row and no weight. */
static inline int fasttree_set_leaf_limits(fasttree_context *context, int64_t min_rows, double min_weight)
{
    return FASTTREE_CALL_(set_leaf_limits(context, min_rows, min_weight));
}

/* From here on, `rows` lists n_rows row numbers, in any order and with any repeats, and NULL stands for
 * 0 to n_rows - 1. `features` and n_features work alike. A size is a buffer's number of elements. */

/* Fill out[listed feature][code][channel], which has n_codes codes. For classes, the channels are each class's
 * weight. For values, they are the weight and then each output's weighted sum. */
static inline int fasttree_histogram(fasttree_context *context, const int64_t *rows, int64_t n_rows,
                                     const int64_t *features, int64_t n_features, double *out, int64_t size)
{
    return FASTTREE_CALL_(histogram(context, rows, n_rows, features, n_features, out, size));
}

/* Every allowed threshold of a numeric feature, ascending, and its score with missing values on the better
 * side. A last, infinite threshold parts those from the rest. Both buffers need a place for each bin. */
static inline int fasttree_score_thresholds(fasttree_context *context, const int64_t *rows, int64_t n_rows,
                                            int64_t feature, double *thresholds, double *scores, int64_t size,
                                            int64_t *n_thresholds)
{
    return FASTTREE_CALL_(score_thresholds(context, rows, n_rows, feature, thresholds, scores, size, n_thresholds));
}

/* The split that a tree would make of these rows. Unless it is NULL, goes_left needs n_codes places, and
 * gets a 1 for each of the feature's codes that goes left and a 0 elsewhere. */
static inline int fasttree_best_split(fasttree_context *context, const int64_t *rows, int64_t n_rows,
                                      const int64_t *features, int64_t n_features, fasttree_split *split,
                                      uint8_t *goes_left, int64_t size)
{
    return FASTTREE_CALL_(best_split(context, rows, n_rows, features, n_features, split, goes_left, size));
}

/* Write to out[0] to out[n_rows - 1] the rows whose code has a nonzero flag, then the others, each in their
 * order. `out` may be `rows`. It needs a flag for each of the feature's codes, and no target. */
static inline int fasttree_partition(fasttree_context *context, const int64_t *rows, int64_t n_rows,
                                     int64_t feature, const uint8_t *goes_left, int64_t size, int64_t *out,
                                     int64_t *n_left)
{
    return FASTTREE_CALL_(partition(context, rows, n_rows, feature, goes_left, size, out, n_left));
}

/* An option of fasttree_grow, which checks its value. NaN restores the default. */
static inline int fasttree_set_option(fasttree_context *context, int64_t option, double value)
{
    return FASTTREE_CALL_(set_option(context, option, value));
}

/* For each feature 1, -1 or 0: whether it may only raise, only lower or freely move a grown tree's prediction.
 * The array is not copied. NULL lifts the constraints. */
static inline int fasttree_set_monotonic(fasttree_context *context, const int8_t *directions)
{
    return FASTTREE_CALL_(set_monotonic(context, directions));
}

/* The tree that engine.grow gives for the context's target, limits and options. It checks the target and the
 * weight of all the table's rows. A row that is listed twice weighs double, but is one row to the leaf limits.
 * Unless it is NULL, `leaves` gets the leaf of each of the table's rows, and may be partly written if interrupted. */
static inline int fasttree_grow(fasttree_context *context, const int64_t *rows, int64_t n_rows, int64_t *leaves,
                                int64_t size, fasttree_tree **tree)
{
    return FASTTREE_CALL_(grow(context, rows, n_rows, leaves, size, tree));
}

/* Why the context's last fasttree_grow failed, such as which option is wrong. It lasts until the next. */
static inline const char *fasttree_grow_message(const fasttree_context *context)
{
    return fasttree_functions ? fasttree_functions->grow_message(context)
                              : fasttree_error_message(FASTTREE_NOT_IMPORTED);
}

/* NULL is ignored. */
static inline void fasttree_tree_free(fasttree_tree *tree)
{
    if (fasttree_functions)
        fasttree_functions->tree_free(tree);
}

/* A new reference to it as a fasttree.engine.GrownTree, for exports and pictures, which outlives `tree`.
 * It needs the GIL. NULL gives None. */
static inline PyObject *fasttree_tree_object(const fasttree_tree *tree)
{
    if (fasttree_functions)
        return fasttree_functions->tree_object(tree);
    PyErr_SetString(PyExc_RuntimeError, fasttree_error_message(FASTTREE_NOT_IMPORTED));
    return NULL;
}

/* n_values is how many numbers a node predicts. A lone root has depth 0. An output may be NULL. */
static inline int fasttree_tree_shape(const fasttree_tree *tree, int64_t *n_nodes, int64_t *n_values, int64_t *depth)
{
    return FASTTREE_CALL_(tree_shape(tree, n_nodes, n_values, depth));
}

static inline int fasttree_tree_node(const fasttree_tree *tree, int64_t number, fasttree_node *node)
{
    return FASTTREE_CALL_(tree_node(tree, number, node));
}

/* Send down the tree a matrix of floats (cell_bytes 4) or doubles (8), with a cell for each of the table's features.
 * Strides are in bytes, and cells are aligned. A category is its code, and NaN is missing. For a table that was made
 * from codes, any value is its code. Unless they are NULL, leaves[row] gets each row's leaf, and values[row][n_values],
 * which has `size` places, that leaf's value. */
static inline int fasttree_predict(const fasttree_tree *tree, const void *cells, int64_t cell_bytes, int64_t n_rows,
                                   int64_t row_stride, int64_t feature_stride, int64_t *leaves, double *values,
                                   int64_t size)
{
    return FASTTREE_CALL_(predict(tree, cells, cell_bytes, n_rows, row_stride, feature_stride, leaves, values, size));
}

#undef FASTTREE_CALL_

#ifdef __cplusplus
}
#endif

#endif
