from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from fasttree._cli.fitting import draw_rows
from fasttree._cli.messages import UserError
from fasttree._cli.problem import define_problem
from fasttree._cli.reading.roles import Roles


def define(target, task=None, categorical=(), **features):
    table = pl.DataFrame({"x": np.arange(len(target)) * 0.5, **features, "y": target})
    return define_problem(table, Roles("y", categorical=categorical, task=task))


@pytest.mark.parametrize(
    ("target", "task", "is_classification", "first_value"),
    [
        (["a", "b"], None, True, "a"),
        ([True, False], None, True, True),
        ([1.0, 0.0], None, True, 1),
        (list(range(1, 8)) * 3, None, True, 1),
        (list(range(-5, 40)) * 3, None, False, -5.0),
        ([120, 340, 95, 410], None, False, 120.0),
        ([0.5, 1.5] * 5, None, False, 0.5),
        ([Decimal("0.5"), Decimal("1.5")] * 5, None, False, 0.5),
        ([0.5, 1.5] * 5, "classification", True, "0.5"),
        ([timedelta(1), timedelta(2)], "classification", True, "1d"),
        ([1, 2] * 5, "regression", False, 1.0),
    ],
)
def test_the_task_follows_the_target(capsys, target, task, is_classification, first_value):
    problem = define(target, task)
    assert problem.is_classification == is_classification
    assert repr(problem.target[0]) == repr(first_value)
    assert ("Classification of 'y'" if is_classification else "Regression on 'y'") in capsys.readouterr().err


@pytest.mark.parametrize(
    ("target", "task", "message"),
    [
        (["a", "b"], "regression", "needs numbers, but 'y' holds 'a'"),
        ([date(2024, 1, 1), date(2024, 1, 2)], None, "--task classification"),
        ([f"name {number}" for number in range(30)], None, "neither classes nor amounts"),
        (["a", None], None, "a value in 1 row"),
    ],
)
def test_unusable_targets(target, task, message):
    with pytest.raises(UserError, match=message):
        define(target, task)


def test_rows_without_a_target_are_counted(capsys):
    problem = define(["a", None, "b", None])
    assert problem.features["x"].to_list() == [0, 1]
    assert "Left out 2 rows with no value for 'y'." in capsys.readouterr().err


def test_names_are_left_out_unless_asked_for(capsys):
    columns = {"name": [f"n{number}" for number in range(20)], "id": range(20), "side": ["l", "r"] * 10}
    assert define([0, 1] * 10, **columns).features.columns == ["x", "id", "side"]
    notes = capsys.readouterr().err
    assert "--categorical name keeps it" in notes
    assert "'id' looks like an identifier" in notes
    assert "name" in define([0, 1] * 10, categorical=["name"], **columns).features.columns


def test_holding_out_shuffles_and_keeps_rows_whole():
    problem = define(np.arange(100.0))
    is_held = draw_rows(np.ones(100, bool), 0.2, np.random.default_rng(0))
    kept, held = problem.rows(~is_held), problem.rows(is_held)
    assert (len(kept), len(held)) == (80, 20)
    assert sorted([*kept.target, *held.target]) == list(range(100))
    assert held.target.min() < 50 < held.target.max()
    assert (held.features["x"] * 2).to_list() == held.target.to_list()


@pytest.mark.parametrize(("share", "n_held"), [(0.001, 1), (0.999, 9)])
def test_neither_part_is_empty(share, n_held):
    assert draw_rows(np.ones(10, bool), share, np.random.default_rng(0)).sum() == n_held
