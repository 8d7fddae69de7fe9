"""The fixed parts of the source. `@` stands for the prefix, and `$name` for what a model fills in."""

HEAD = """\
/* A $model_type, exported by fasttree. This is C99 or C++17, and links against nothing.

$prototypes

A row is @_N_COLUMNS doubles, $layout. A missing value is NAN,
a boolean is 0 or 1, and text is what @_level gives for it.
Times are in seconds: since 1970 in UTC, since midnight, or of a duration.
The functions keep no state, so any thread may call them.
*/

#include <math.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Compile this file without fast math, which ignores missing values."
#endif

enum {
$sizes
};

$prototypes

/* A link of 0 or more is another test. Any other is -1 - end, where an end is a row of @_values. */
struct @_test {
    double limit;
    int32_t column, at_most, above, missing;
};
"""

COLUMN_NAME = """\
const char *@_column_name(int column)
{
    return column >= 0 && column < @_N_COLUMNS ? @_column_names[column] : 0;
}
"""

FIND_SIGNATURE = "int @_find_column(int position)"
FIND_COLUMN = """\
/* From a position in the training table to one among the columns that the model uses, or else -1. */
$signature
{
    int low = 0, high = $n_used - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (@_used_columns[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return @_used_columns[low] == position ? low : -1;
}
"""

USED_COLUMN_NAME = """\
/* Only the columns that the model uses have their names here. */
const char *@_column_name(int column)
{
    int place = @_find_column(column);
    return place >= 0 ? @_column_names[place] : 0;
}
"""

WALK = """\
static int32_t @_find_end(const double *row, int32_t link)
{
    while (link >= 0) {
        const struct @_test *test = &@_tests[link];
        double value = row[test->column];
        link = value <= test->limit ? test->at_most : value > test->limit ? test->above : test->missing;
    }
    return -1 - link;
}
"""

CATEGORY_ENTRY = """\
struct @_entry {
    const char *text;
    int32_t column, level;
};
"""

CATEGORY_LOOKUP = """\
/* What to put in a row for UTF-8 text. A null pointer is a missing value. */
double @_level(int column, const char *text)
{
    int32_t low = 0, high = $n_categories;
    if (!text)
        return NAN;
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        const struct @_entry *entry = &@_levels[middle];
        const char *own = entry->text, *given = text;
        int order;
        while (*own && *own == *given)
            own++, given++;
        order = (unsigned char)*own - (unsigned char)*given;
        if (entry->column == column && order == 0)
            return entry->level;
        if (entry->column < column || (entry->column == column && order < 0))
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
"""

AVERAGE = """\
static void @_find_values(const double *row, double *values)
{
    int tree, k;
    for (k = 0; k < @_N_VALUES; k++)
        values[k] = 0;
    for (tree = 0; tree < @_N_TREES; tree++) {
        const double *leaf = @_values[@_find_end(row, @_roots[tree])];
        for (k = 0; k < @_N_VALUES; k++)
            values[k] += leaf[k];
    }$adjustment
    for (k = 0; k < @_N_VALUES; k++)
        values[k] /= $n_trees;
}
"""
# A forest with two classes counts only the second.
TWO_CLASSES = "\n    values[0] = $n_trees - values[1];"

BLEND_PART = """\
/* The ends past @_values are blends. Each has a run of parts, from its entry in @_blends to the next. */
struct @_part {
    double share;
    int32_t link;
};
"""

BLEND = """\
static void @_find_values(const double *row, double *values)
{
    struct @_part waiting[$most_waiting];
    int32_t n_waiting = 1, k;
    waiting[0].share = 1;
    waiting[0].link = @_roots[0];
    for (k = 0; k < @_N_VALUES; k++)
        values[k] = 0;
    while (n_waiting > 0) {
        struct @_part part = waiting[--n_waiting];
        int32_t end = @_find_end(row, part.link), blend = end - $n_leaves;
        if (blend < 0) {
            for (k = 0; k < @_N_VALUES; k++)
                values[k] += part.share * @_values[end][k];
            continue;
        }
        for (k = @_blends[blend]; k < @_blends[blend + 1]; k++) {
            waiting[n_waiting] = @_parts[k];
            waiting[n_waiting++].share *= part.share;
        }
    }
}
"""

CHOOSE = """\
/* Among equals, or nearly so for C4.5, the first in @_class_order. */
static int @_choose(const double *shares)
{
    int best = @_class_order[0], k;
    double record = 0;
    for (k = 0; k < @_N_CLASSES; k++) {
        if (shares[@_class_order[k]] - record > $tie) {
            best = @_class_order[k];
            record = shares[best];
        }
    }
    return best;
}
"""

CHOOSE_BY_COSTS = """\
/* The class of least expected cost. Among those within rounding of it, the first in @_class_order.
   @_costs is [true class][predicted class], less the least of each row. */
static int @_choose(const double *shares)
{
    double expected[@_N_CLASSES], least = INFINITY;
    int truth, k;
    for (k = 0; k < @_N_CLASSES; k++) {
        expected[k] = 0;
        for (truth = 0; truth < @_N_CLASSES; truth++)
            expected[k] += shares[truth] * @_costs[truth][@_class_order[k]];
        least = expected[k] < least ? expected[k] : least;
    }
    for (k = 0; k + 1 < @_N_CLASSES && expected[k] > least * $tie; k++)
        continue;
    return @_class_order[k];
}
"""

# The public functions, by signature.
PROBABILITIES = {"void @_predict_proba(const double *row, double *shares)": "@_find_values(row, shares);"}
CLASSIFIER = PROBABILITIES | {
    "int @_predict(const double *row)": """double shares[@_N_VALUES];
    @_find_values(row, shares);
    return @_choose(shares);""",
    "const char *@_class_name(int number)": (
        "return number >= 0 && number < @_N_CLASSES ? @_class_names[0][number] : 0;"
    ),
}
CLASSIFIER_OF_OUTPUTS = PROBABILITIES | {
    "void @_predict(const double *row, int *numbers)": """double shares[@_N_VALUES];
    int output;
    @_find_values(row, shares);
    for (output = 0; output < @_N_OUTPUTS; output++)
        numbers[output] = @_choose(shares + output * @_N_CLASSES);""",
    "const char *@_class_name(int output, int number)": """if (output < 0 || output >= @_N_OUTPUTS)
        return 0;
    return number >= 0 && number < @_N_CLASSES ? @_class_names[output][number] : 0;""",
}
REGRESSOR = {
    "double @_predict(const double *row)": """double value;
    @_find_values(row, &value);
    return value;"""
}
REGRESSOR_OF_OUTPUTS = {"void @_predict(const double *row, double *values)": "@_find_values(row, values);"}
SHARED_SIGNATURES = "const char *@_column_name(int column)", "double @_level(int column, const char *text)"
