/* A whole tree under a criterion of one's own: claims per year, where rows were insured for different times. */
#define PY_SSIZE_T_CLEAN
#include <fasttree.h>
#include <math.h>

enum { CLAIMS, YEARS, N_SUMS };

static double log_likelihood(double claims, double years)
{
    return claims > 0 ? claims * log(claims / years) : 0;
}

/* Poisson's. `data` points to the fewest years that a side may have. */
static double gain(const double *left, const double *right, int64_t n_sums, void *data)
{
    if (fmin(left[YEARS], right[YEARS]) < *(const double *)data)
        return NAN;
    return log_likelihood(left[CLAIMS], left[YEARS]) + log_likelihood(right[CLAIMS], right[YEARS]) -
           log_likelihood(left[CLAIMS] + right[CLAIMS], left[YEARS] + right[YEARS]);
}

static int rate(const double *sums, int64_t n_sums, double *out, void *data)
{
    out[0] = sums[CLAIMS] / sums[YEARS];
    return 0;
}

static double find_highest_rate(const fasttree_tree *tree)
{
    fasttree_node node;
    int64_t n_nodes = 0;
    double highest = 0;
    fasttree_tree_shape(tree, &n_nodes, NULL, NULL);
    for (int64_t number = 0; number < n_nodes; number++)
        if (fasttree_tree_node(tree, number, &node) == FASTTREE_OK && node.left < 0)
            highest = fmax(highest, node.value[0]);
    return highest;
}

static PyObject *grow(const fasttree_table *table, const Py_buffer *statistics, double min_years, int max_leaves)
{
    fasttree_context *context = NULL;
    fasttree_tree *tree = NULL;
    PyObject *result = NULL;
    int64_t n_rows = 0;
    fasttree_table_shape(table, &n_rows, NULL, NULL);
    if (statistics->len != n_rows * N_SUMS * (int64_t)sizeof(double))
        return PyErr_Format(PyExc_ValueError, "There must be claims and years for each row.");

    int status = fasttree_context_new(table, &context);
    if (status == FASTTREE_OK)
        status = fasttree_set_statistics(context, statistics->buf, N_SUMS, NULL, gain, rate, 1, &min_years);
    if (status == FASTTREE_OK)
        status = fasttree_set_option(context, FASTTREE_MAX_LEAF_NODES, max_leaves);
    if (status != FASTTREE_OK)
        PyErr_SetString(PyExc_ValueError, fasttree_error_message(status));
    else if (fasttree_grow(context, NULL, n_rows, NULL, 0, &tree) != FASTTREE_OK)
        PyErr_SetString(PyExc_ValueError, fasttree_grow_message(context));
    else
        result = Py_BuildValue("Nd", fasttree_tree_object(tree), find_highest_rate(tree));
    fasttree_tree_free(tree);
    fasttree_context_free(context);
    return result;
}

static PyObject *fit(PyObject *module, PyObject *arguments)
{
    PyObject *bins;
    Py_buffer statistics;
    double min_years;
    int max_leaves;
    if (!PyArg_ParseTuple(arguments, "Oy*di", &bins, &statistics, &min_years, &max_leaves))
        return NULL;
    const fasttree_table *table = fasttree_table_of(bins);
    PyObject *result = table ? grow(table, &statistics, min_years, max_leaves) : NULL;
    PyBuffer_Release(&statistics);
    return result;
}

static PyMethodDef methods[] = {
    {"fit", fit, METH_VARARGS, "fit(Bins, float64 [row, (claims, years)], min_years, max_leaves) -> tree, top rate"},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "rates", NULL, 0, methods};

PyMODINIT_FUNC PyInit_rates(void)
{
    return fasttree_import() < 0 ? NULL : PyModule_Create(&definition);
}
