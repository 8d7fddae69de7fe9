"""Made-up tables: awkward variations on the synthetic one, text, and the examples' simulations."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from setting import load_example

from fasttree._benchmark.synthetic import synthetic_table

N_WORDS = 100_000
N_TOPICS = 8
TOPIC_WORDS = 300
# In each document: words that any topic has, and words of a topic, which is its own this often.
PLAIN_DRAWS, TOPIC_DRAWS, ON_TOPIC = 50, 3, 0.7
SIMULATED_COLUMNS = 20


class Shaped(NamedTuple):
    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None = None


def wide(n_rows: int, n_columns: int = 10_000) -> Shaped:
    X, y = synthetic_table(n_rows)
    noise = np.random.default_rng(1).standard_normal((n_rows, n_columns - X.shape[1]), dtype=np.float32)
    return Shaped(np.hstack([X, noise]), y)


def many_classes(n_rows: int) -> Shaped:
    """A thousand cells of a grid over three noisy columns."""
    X, _ = synthetic_table(n_rows)
    noisy = X[:, 1:4] + np.random.default_rng(1).normal(0, 0.05, (n_rows, 3))
    return Shaped(X, np.searchsorted(np.quantile(noisy, np.arange(1, 10) / 10), noisy) @ [100, 10, 1])


def many_categories(n_rows: int) -> Shaped:
    import pandas as pd

    (X, y), generator = synthetic_table(n_rows), np.random.default_rng(1)
    levels = generator.integers(0, 100_000, n_rows)
    is_flipped = (generator.random(100_000) < 0.3)[levels]
    return Shaped(pd.DataFrame(X).add_prefix("x").assign(shop=pd.Categorical(levels)), y ^ is_flipped)


def mostly_zeros(n_rows: int) -> Shaped:
    from scipy import sparse

    generator = np.random.default_rng(1)
    X = sparse.random(n_rows, 1000, 0.01, "csr", np.float32, generator)
    effects = generator.standard_normal(1000) / np.arange(1, 1001)
    return Shaped(X, np.greater(X @ effects + generator.normal(0, 0.01, n_rows), 0).astype(np.int64))


def mostly_zeros_dense(n_rows: int) -> Shaped:
    X, y, _ = mostly_zeros(n_rows)
    return Shaped(X.toarray(), y)


def mostly_missing(n_rows: int) -> Shaped:
    X, y = synthetic_table(n_rows)
    X[np.random.default_rng(1).random(X.shape, np.float32) < 0.9] = np.nan
    return Shaped(X, y)


def sorted_rows(n_rows: int) -> Shaped:
    X, y = synthetic_table(n_rows)
    order = np.lexsort((X[:, 2], y))
    return Shaped(X[order], y[order])


def rare_class(n_rows: int) -> Shaped:
    X, _ = synthetic_table(n_rows)
    signal = X[:, 1] + X[:, 2] + np.random.default_rng(1).normal(0, 0.2, n_rows)
    return Shaped(X, np.greater(signal, np.quantile(signal, 0.9999)).astype(np.int64))


def weighted(n_rows: int) -> Shaped:
    return Shaped(*synthetic_table(n_rows), np.random.default_rng(1).lognormal(size=n_rows))


def laid_out(dtype: type, order: Any) -> Callable[[int], Shaped]:
    def make(n_rows: int) -> Shaped:
        X, y = synthetic_table(n_rows)
        return Shaped(X.astype(dtype, order), y)

    return make


def strings(n_rows: int) -> Shaped:
    """Twelve columns of about forty words each."""
    import pandas as pd

    X, y = synthetic_table(n_rows)
    words = np.array([f"level {number}" for number in range(41)], object)
    return Shaped(pd.DataFrame(words[np.clip(X[:, :12] * 6 + 20, 0, 40).astype(int)]).add_prefix("x"), y)


def singletons(n_rows: int) -> Shaped:
    """Every row is a class of its own."""
    return Shaped(synthetic_table(n_rows)[0], np.arange(n_rows))


def letters(n_rows: int) -> Shaped:
    """Sixteen columns and 26 classes, as in the letter recognition table."""
    from sklearn.datasets import make_classification

    X, y = make_classification(n_rows, 16, n_informative=12, n_classes=26, class_sep=2, random_state=0)
    return Shaped(X.astype(np.float32), y)


def made_up_text(n_rows: int) -> Shaped:
    """Word frequencies follow Zipf's law, rare words weigh more, and rows have length 1."""
    from scipy import sparse
    from sklearn.preprocessing import normalize

    generator = np.random.default_rng(0)

    def draw_ranks(n_ranks: int, n_draws: int) -> NDArray[np.int32]:
        return np.exp(generator.uniform(0, np.log(n_ranks), (n_rows, n_draws))).astype(np.int32) - 1

    vocabularies = generator.integers(100, N_WORDS, (N_TOPICS, TOPIC_WORDS), np.int32)
    y = generator.integers(N_TOPICS, size=n_rows)
    topics = generator.integers(N_TOPICS, size=(n_rows, TOPIC_DRAWS))
    topics = np.where(generator.random(topics.shape) < ON_TOPIC, y[:, None], topics)
    words = np.c_[
        draw_ranks(N_WORDS, PLAIN_DRAWS), vocabularies[topics, draw_ranks(TOPIC_WORDS, TOPIC_DRAWS)]
    ]
    offsets = np.arange(0, words.size + 1, words.shape[1], dtype=np.int32)
    X = sparse.csr_matrix(
        (np.log(words + 2, dtype=np.float32).ravel(), words.ravel(), offsets), (n_rows, N_WORDS)
    )
    X.sum_duplicates()
    return Shaped(normalize(X, copy=False), y)


def simulate_survey(n_rows: int, seed: int) -> tuple[Any, ...]:
    """Every column has three categories."""
    import pandas as pd

    X, y = synthetic_table(n_rows, seed)
    answers = np.array(["no", "maybe", "yes"])
    frame = pd.DataFrame(answers[np.digitize(X, [0.3, 1])]).add_prefix("x")
    return frame.astype(pd.CategoricalDtype(answers)), y, y


def simulate_uplift(n_rows: int, seed: int) -> tuple[NDArray[Any], ...]:
    X, is_treated, outcomes, effects = load_example("uplift")["simulate"](n_rows, SIMULATED_COLUMNS, seed)
    return X, np.column_stack([is_treated, outcomes]).astype(np.float64), effects


def simulate_survival(n_rows: int, seed: int) -> tuple[NDArray[Any], ...]:
    X, days, has_event = load_example("survival")["simulate"](n_rows, SIMULATED_COLUMNS, seed)
    y = np.column_stack([days, has_event])
    return X, y, y


# Each makes a table of so many rows.
SHAPES: dict[str, Callable[[int], Shaped]] = {
    "wide": wide,
    "tenfold": partial(wide, n_columns=280),
    "classes": many_classes,
    "categories": many_categories,
    "sparse": mostly_zeros,
    "zeros": mostly_zeros_dense,
    "missing": mostly_missing,
    "sorted": sorted_rows,
    "rare": rare_class,
    "weights": weighted,
    "float64": laid_out(np.float64, "C"),
    "fortran": laid_out(np.float32, "F"),
    "strings": strings,
    "singletons": singletons,
    "letters": letters,
    "text": made_up_text,
}
# From a number of rows and a seed: the table, what a fit is told, and what predictions are scored against.
SIMULATIONS = {"survey": simulate_survey, "uplift": simulate_uplift, "survival": simulate_survival}
