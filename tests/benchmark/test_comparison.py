import json
import sys
import threading
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from oracle import candidate_sides, gains_of, walk
from scipy.sparse import csc_matrix

from fasttree import Dataset, DecisionTreeClassifier, compare_criteria
from fasttree._benchmark import fits, scoring, timing
from fasttree._benchmark.contenders import CONTENDERS
from fasttree._benchmark.synthetic import synthetic_table
from fasttree._data.targets import read_classes
from fasttree._pruning.cross_validation import deal_folds

pytestmark = pytest.mark.usefixtures("brief_benchmark")


@pytest.fixture
def comparison():
    return compare_criteria(n_rows=300, max_depth=3, n_repeats=3, n_folds=3)


@pytest.mark.parametrize(
    ("entropy", "verdict"),
    [
        (0.81, "The two are about as accurate"),
        (0.9, "Entropy is more accurate"),
        (0.7, "Gini is more accurate"),
    ],
)
def test_it_opens_with_its_answer(comparison, entropy, verdict):
    for name, accuracy in ("gini", 0.8), ("entropy", entropy):
        comparison.quality[name] = replace(comparison.quality[name], accuracy=accuracy, accuracy_std=0.02)
    speed, quality = str(comparison).split("\n\n")[0].splitlines()
    assert f"entropy takes {comparison.fits['entropy'].over_gini.median:.2f} times as long" in speed
    assert quality == f"{verdict}: 80.0% for Gini and {entropy:.1%} for entropy on held-out rows."


def test_every_contender_is_measured(comparison):
    assert list(comparison.fits) == list(comparison.quality) == list(CONTENDERS)
    assert [(time.n_classes, time.contender) for time in comparison.kernels] == [
        (n_classes, name) for n_classes in (2, 5) for name in CONTENDERS
    ]
    gini = comparison.fits["gini"].seconds.repeats
    for fit in comparison.fits.values():
        assert sorted(fit.seconds.repeats) == [fit.seconds.low, fit.seconds.median, fit.seconds.high]
        assert fit.over_gini.repeats == pytest.approx(np.divide(fit.seconds.repeats, gini))
        assert list(fit.shares) == ["binning", "counting", "scoring", "partitioning", "other"]
        assert sum(fit.shares.values()) == pytest.approx(1)
    assert comparison.quality["entropy"] == comparison.quality["entropy_plain_log"]
    assert str(comparison).count("Gain ratio") == 3


def test_accuracy_is_that_of_trees_fitted_on_each_fold():
    X, y = synthetic_table(200)
    quality = compare_criteria(X, y, max_depth=4, n_repeats=1, n_folds=4, random_state=7).quality
    folds = list(deal_folds(4, read_classes(y), np.ones(200, bool), 7))
    for name in ("gini", "entropy", "gain_ratio"):
        model = DecisionTreeClassifier(criterion=name, max_depth=4)
        scores = [model.fit(X[train], y[train]).score(X[test], y[test]) for train, test in folds]
        assert quality[name].fold_accuracies == tuple(scores)
        assert (quality[name].accuracy, quality[name].accuracy_std) == pytest.approx(
            (np.mean(scores), np.std(scores, ddof=1))
        )
        assert quality[name].n_leaves == model.fit(X, y).get_n_leaves()


def test_agreement_is_on_the_same_nodes_rows():
    X, y = synthetic_table(250)
    X = X[:, :8].astype(float)
    tree = DecisionTreeClassifier(max_depth=5).fit(X, y).tree_
    is_same = []
    for node, _, rows in walk(tree, X):
        if tree.children_left[node] >= 0:
            sides = np.vstack([candidate_sides(x, "threshold") for x in X[rows].T])
            gains = gains_of(sides, y[rows], np.ones(len(rows)), "entropy")
            first_best = (gains > gains.max() - 1e-9).argmax()
            is_same.append(
                np.array_equal(sides[first_best], X[rows, tree.feature[node]] <= tree.threshold[node])
                and first_best // (2 * len(rows)) == tree.feature[node]
            )
    agreement = compare_criteria(X, y, max_depth=5, n_repeats=1).quality["entropy"].same_as_gini
    assert 0 < agreement.n_same < agreement.n_nodes
    assert (agreement.n_same, agreement.n_nodes) == (sum(is_same), len(is_same))


@pytest.mark.parametrize("container", ["frame", "sparse"])
def test_a_criterion_agrees_with_itself_on_any_table(container):
    X, y = synthetic_table(600)
    X = np.where(X[:, :6] > 1.5, np.nan, X[:, :6])
    table = csc_matrix(X)
    if container == "frame":
        table = pd.DataFrame(X, columns=list("abcdef")).assign(c=np.round(2 * X[:, 2]).astype(str))
    quality = compare_criteria(table, y, max_depth=5, max_bins=None, n_repeats=1, n_jobs=2).quality
    for agreement in (quality["gini"].same_as_gini, quality["entropy"].same_as_plain_log):
        assert agreement.n_same == agreement.n_nodes > 10


def test_a_table_with_no_split(tmp_path):
    comparison = compare_criteria(np.zeros((10, 1)), [0, 1] * 5, n_repeats=1)
    assert "no splits" in str(comparison)
    comparison.save_chart(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("contender", ["gini", "entropy", "entropy_plain_log"])
def test_the_timed_kernel_scores_the_thresholds_that_it_is_credited_with(contender):
    X, y = scoring.draw_node(5, 16)
    sides = np.vstack([x <= np.unique(x)[:-1, None] for x in X.T])
    best = gains_of(sides, y, np.ones(len(y)), contender.removesuffix("_plain_log")).max() / len(y)
    assert len(sides) == scoring.count_thresholds(16)
    assert scoring.count_node(Dataset(X, y), contender).best_score(2) == pytest.approx(best)


def test_repeats_alternate_and_rotate(monkeypatch):
    monkeypatch.setattr(timing, "_count_rounds", lambda run, least_seconds: 1)
    calls = []
    timing.time_in_turn({name: lambda _, name=name: calls.append(name) for name in "abc"}, 3, 1)
    assert "".join(calls) == "abcbcacab"


def test_the_sampler_sees_every_stage():
    X, y = synthetic_table(5000)
    seen = set()
    for _ in range(200):
        shares = fits.share_stages(fits.SampledContender(criterion="entropy"), X, y, 1)
        seen |= {stage for stage, share in shares.items() if share}
        if seen == set(shares):
            break
    assert seen == {"binning", "counting", "scoring", "partitioning", "other"}


def test_a_failed_fit_stops_the_sampler():
    before = threading.active_count()
    with pytest.raises(ValueError, match="y has 1 values"):
        fits.share_stages(fits.SampledContender(), [[0], [1]], [0], 1)
    assert threading.active_count() == before


def test_json_and_chart(comparison, tmp_path):
    comparison.save_json(tmp_path / "out.json")
    comparison.save_chart(str(tmp_path / "out.SVG"))
    saved = json.loads((tmp_path / "out.json").read_text())
    assert list(saved) == ["setup", "kernels", "fits", "quality"]
    assert saved["fits"]["entropy"]["seconds"]["repeats"] == list(comparison.fits["entropy"].seconds.repeats)
    words = set(ElementTree.parse(tmp_path / "out.SVG").getroot().itertext())
    assert {"Entropy, plain log", "Partitioning", "Cross-validated accuracy"} <= words


def test_a_chart_without_matplotlib(comparison, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        comparison.save_chart(tmp_path / "out.png")


COLUMN = np.arange(100.0)[:, None]


@pytest.mark.parametrize(
    ("arguments", "parameters", "message"),
    [
        ((COLUMN, COLUMN[:, 0] / 7), {}, "fractional values.*classification target"),
        ((COLUMN, np.arange(100)), {}, "100 values in 100 rows"),
        ((COLUMN, ["a"] * 100), {}, "only one class"),
        ((COLUMN[:9], [0, 1, 0] * 3), {}, r"9 row\(s\), but 5 folds need at least 10"),
        ((COLUMN, np.zeros((100, 2))), {}, "one column of classes"),
        ((COLUMN,), {}, "both X and y"),
        ((COLUMN, [0, 1] * 50), {"n_rows": 10}, "n_rows is the size of the synthetic"),
        ((Dataset(COLUMN), [0, 1] * 50), {}, "not a Dataset"),
        ((), {"n_rows": 1.5}, "n_rows must be"),
        ((), {"n_repeats": 0}, "n_repeats must be"),
        ((), {"n_folds": 1}, "n_folds must be"),
        ((), {"random_state": -1}, "random_state must be"),
        ((), {"n_rows": 100, "max_depth": 0}, "max_depth must be"),
    ],
)
def test_wrong_input(arguments, parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_criteria(*arguments, **parameters)
