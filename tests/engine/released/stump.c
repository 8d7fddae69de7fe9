/* The best single split of a matrix of byte codes, for a regression target. */
#define PY_SSIZE_T_CLEAN
#include <fasttree.h>
#include <stdlib.h>

/* It needs no GIL. */
static int find_split(const uint8_t *codes, const double *y, int64_t n_rows, int64_t n_features,
                      fasttree_split *split)
{
    fasttree_table *table = NULL;
    fasttree_context *context = NULL;
    int64_t *n_bins = malloc(n_features * sizeof(int64_t));
    if (n_bins == NULL)
        return FASTTREE_NO_MEMORY;
    for (int64_t feature = 0; feature < n_features; feature++)
        n_bins[feature] = 255; /* So code 255 means missing. */

    int status = fasttree_table_new(codes, 1, n_rows, n_features, n_features, 1, n_bins, NULL, &table);
    if (status == FASTTREE_OK)
        status = fasttree_context_new(table, &context);
    if (status == FASTTREE_OK)
        status = fasttree_set_values(context, y, 1, NULL, FASTTREE_SQUARED_ERROR);
    if (status == FASTTREE_OK)
        status = fasttree_best_split(context, NULL, n_rows, NULL, n_features, split, NULL, 0);
    fasttree_context_free(context);
    fasttree_table_free(table);
    free(n_bins);
    return status;
}

static PyObject *fit(PyObject *module, PyObject *arguments)
{
    Py_buffer codes, y;
    fasttree_split split;
    int status = FASTTREE_BAD_ARGUMENT;
    if (!PyArg_ParseTuple(arguments, "y*y*", &codes, &y))
        return NULL;
    int64_t n_rows = y.len / sizeof(double);
    if (n_rows > 0 && codes.len % n_rows == 0) {
        Py_BEGIN_ALLOW_THREADS
        status = find_split(codes.buf, y.buf, n_rows, codes.len / n_rows, &split);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&codes);
    PyBuffer_Release(&y);
    if (status != FASTTREE_OK)
        return PyErr_Format(PyExc_ValueError, "%s", fasttree_error_message(status));
    return Py_BuildValue("LLd", (long long)split.feature, (long long)split.code, split.score);
}

static PyMethodDef methods[] = {
    {"fit", fit, METH_VARARGS, "fit(uint8 matrix, float64 vector) -> feature, last code on the left, score"},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "stump", NULL, 0, methods};

PyMODINIT_FUNC PyInit_stump(void)
{
    return fasttree_import() < 0 ? NULL : PyModule_Create(&definition);
}
