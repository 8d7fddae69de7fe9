"""ID3 and C4.5 keep the textbook's bias towards columns of many categories, and warn when one wins."""

import warnings

import numpy as np
import pandas as pd
import pytest
from j48_tables import read_answers, to_question

from fasttree import C45Classifier, ID3Classifier, rank_features, split_score


def make_table(n_rows, n_categories):
    """The label follows `signal` weakly, and `code` not at all."""
    generator = np.random.default_rng(0)
    signal = generator.random(n_rows) < 0.5
    codes = [f"c{code}" for code in generator.permutation(n_rows) % n_categories]
    return pd.DataFrame({"signal": signal, "code": codes}), signal ^ (generator.random(n_rows) < 0.45)


def list_warnings(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert all(warning.filename == __file__ for warning in caught)
    return [str(warning.message).partition(" won a split")[0] for warning in caught]


@pytest.mark.parametrize(("n_rows", "n_categories"), [(200, 60), (2000, 100), (2000, 1000)])
@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(), C45Classifier(n_jobs=1, prune=False)])
def test_a_winner_of_many_categories_is_named(model, n_rows, n_categories):
    assert list_warnings(model, *make_table(n_rows, n_categories)) == ["Column 'code'"]


@pytest.mark.parametrize("model", [ID3Classifier(ccp_alpha="cv"), C45Classifier(confidence=1e-4)])
def test_it_is_named_even_if_its_split_is_pruned(model):
    assert list_warnings(model, *make_table(2000, 500)) == ["Column 'code'"]
    assert 1 not in model.tree_.feature


def test_an_id_wins_in_id3_but_not_in_c45():
    X, y = make_table(14, 14)
    assert list_warnings(ID3Classifier(), X, y) == ["Column 'code'"]
    assert list_warnings(C45Classifier(), X, y) == []


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier()])
def test_a_loser_or_a_column_of_few_categories_is_not_named(model):
    X, _ = make_table(2000, 100)
    assert list_warnings(model, X, X["signal"]) == []
    assert list_warnings(model, *make_table(2000, 50)) == []


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier()])
def test_no_small_public_table_gets_a_warning(shared_data, model):
    paths = sorted((shared_data / "j48").glob("*.json.gz"))
    assert paths
    assert [
        path.name for path in paths if list_warnings(model, *to_question(read_answers(path), {})[:2])
    ] == []


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio"])
@pytest.mark.parametrize("categorical_split", ["multiway", "subset", "one_vs_rest"])
def test_rank_features_gives_the_textbook_score(criterion, categorical_split):
    X, y = make_table(2000, 500)
    (entry,) = rank_features(X[["code"]], y, criterion, categorical_split=categorical_split)
    counts = [np.bincount(y[X["code"].isin(branch.levels)], minlength=2) for branch in entry.split.branches]
    assert entry.score == pytest.approx(split_score(counts, criterion))


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(prune=False)])
def test_the_textbook_split_is_still_made(model):
    tree = model.fit(*make_table(2000, 500)).tree_
    assert (tree.feature[0], len(tree.children(0))) == (1, 500)
