"""Time trees and forests on bags of words, beside scikit-learn's. Each fit runs in a fresh process."""

import argparse
import multiprocessing
import statistics
import sysconfig
from collections.abc import Callable
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sklearn.ensemble
import sklearn.tree
from measure import measure
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import fasttree

N_TOPICS = 8
TOPIC_WORDS = 300
# In each document: words that any topic has, and words of a topic, which is its own this often.
PLAIN_DRAWS, TOPIC_DRAWS, ON_TOPIC = 50, 3, 0.7
HELD_OUT_ROWS = 10_000
# A document of real text is this many characters of a source file, of which each gives at most a few.
PAGE, PAGES_PER_FILE = 2000, 4

Corpus = tuple[Any, NDArray[np.int64]]


def made_up_text(n_rows: int, n_words: int) -> Corpus:
    """Word frequencies follow Zipf's law, rare words weigh more, and rows have length 1."""
    generator = np.random.default_rng(0)

    def draw_ranks(n_ranks: int, n_draws: int) -> NDArray[np.int32]:
        return np.exp(generator.uniform(0, np.log(n_ranks), (n_rows, n_draws))).astype(np.int32) - 1

    vocabularies = generator.integers(100, n_words, (N_TOPICS, TOPIC_WORDS), np.int32)
    y = generator.integers(N_TOPICS, size=n_rows)
    topics = generator.integers(N_TOPICS, size=(n_rows, TOPIC_DRAWS))
    topics = np.where(generator.random(topics.shape) < ON_TOPIC, y[:, None], topics)
    words = np.c_[
        draw_ranks(n_words, PLAIN_DRAWS), vocabularies[topics, draw_ranks(TOPIC_WORDS, TOPIC_DRAWS)]
    ]
    offsets = np.arange(0, words.size + 1, words.shape[1], dtype=np.int32)
    X = sparse.csr_matrix(
        (np.log(words + 2, dtype=np.float32).ravel(), words.ravel(), offsets), (n_rows, n_words)
    )
    X.sum_duplicates()
    return normalize(X, copy=False), y


def source_text(n_rows: int) -> Corpus:
    """TF-IDF of pages of the installed packages' source, labelled by package, one file after another."""
    root = Path(sysconfig.get_path("purelib"))
    paths, pages, packages = sorted(root.glob("*/**/*.py")), list[str](), list[str]()
    for number in np.random.default_rng(0).permutation(len(paths)):
        text = paths[number].read_text("utf-8", "replace")[: PAGE * PAGES_PER_FILE]
        pages += [text[start : start + PAGE] for start in range(0, len(text), PAGE)]
        packages += [paths[number].relative_to(root).parts[0]] * (len(pages) - len(packages))
        if len(pages) >= n_rows:
            break
    return TfidfVectorizer(dtype=np.float32).fit_transform(pages), np.unique(packages, return_inverse=True)[1]


class Case(NamedTuple):
    corpus: Callable[[int], Corpus]  # From a number of rows.
    rows: float  # As a multiple of --rows.
    parameters: dict[str, Any]
    has_peer: bool = True


def list_cases(n_words: int) -> dict[str, Case]:
    usual, wider = (cache(partial(made_up_text, n_words=n)) for n in (n_words, 10 * n_words))
    real, depth, forest = cache(source_text), {"max_depth": 30}, {"n_estimators": 10}
    return {
        "depth": Case(usual, 1, depth),
        "full": Case(usual, 1, {}),
        "forest": Case(usual, 1, forest),
        "rows": Case(usual, 10, depth, has_peer=False),
        "columns": Case(wider, 1, depth, has_peer=False),
        "both": Case(wider, 10, depth, has_peer=False),
        "real": Case(real, 0.2, {}),
        "real_forest": Case(real, 0.2, forest),
    }


def fit(model: Any, corpus: Corpus, n_rows: int, pipe: Connection) -> None:
    X, y = corpus[0][:n_rows], corpus[1][:n_rows]
    pipe.send("ready")
    result = measure(lambda: model.fit(X, y))
    n_bytes = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    pipe.send(
        {**result, "input_bytes": n_bytes, "score": model.score(corpus[0][n_rows:], corpus[1][n_rows:])}
    )


def run(model: Any, corpus: Corpus, n_rows: int, limit: float) -> dict[str, float] | None:
    """None if the fit is stopped at the limit."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=fit, args=(model, corpus, n_rows, theirs))
    process.start()
    theirs.close()
    ours.recv()
    result: dict[str, float] | None = ours.recv() if ours.poll(limit + 1) else None
    process.kill()
    process.join()
    return result


def make_models(parameters: dict[str, Any], n_threads: int) -> tuple[Any, Any]:
    if "n_estimators" in parameters:
        kinds = fasttree.RandomForestClassifier, sklearn.ensemble.RandomForestClassifier
        own, peer = (kind(**parameters, n_jobs=n_threads, random_state=0) for kind in kinds)
        return own, peer
    own = fasttree.DecisionTreeClassifier(**parameters, n_jobs=n_threads)
    return own, sklearn.tree.DecisionTreeClassifier(**parameters, random_state=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(list_cases(0))}")
    parser.add_argument("--rows", type=int, default=100_000, help="and as many words; default: %(default)s")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="of fasttree; default: %(default)s")
    parser.add_argument(
        "--limit", type=float, default=45, help="seconds for the peer, or 0; default: %(default)s"
    )
    arguments = parser.parse_args()

    cases = list_cases(arguments.rows)
    print(
        "| Case | Table | fasttree | scikit-learn | Ratio | Accuracy | Its accuracy | Added memory / input |"
    )
    print("|---|---|---:|---:|---:|---:|---:|---:|")
    for name in arguments.cases or cases:
        case = cases[name]
        wanted = int(case.rows * arguments.rows)
        corpus = case.corpus(wanted + min(HELD_OUT_ROWS, wanted // 4))
        n_rows = (
            wanted if len(corpus[1]) > wanted else len(corpus[1]) * 4 // 5
        )  # Few packages may be installed.
        own, peer = make_models(case.parameters, arguments.threads)
        runs = [result for _ in range(arguments.rounds) if (result := run(own, corpus, n_rows, 3600))]
        seconds, theirs = statistics.median(result["seconds"] for result in runs), ["", "", ""]
        if case.has_peer and arguments.limit:
            theirs = [f"over {arguments.limit:g} s", f"over {arguments.limit / seconds:.0f}", ""]
            if other := run(peer, corpus, n_rows, arguments.limit):
                theirs = [
                    f"{other['seconds']:.1f} s",
                    f"{other['seconds'] / seconds:.1f}",
                    f"{other['score']:.3f}",
                ]
        memory = runs[0]["added_bytes"] / runs[0]["input_bytes"]
        print(
            f"| `{name}` | {n_rows:,} by {corpus[0].shape[1]:,} | {seconds:.2f} s | {theirs[0]} "
            f"| {theirs[1]} | {runs[0]['score']:.3f} | {theirs[2]} | {memory:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
