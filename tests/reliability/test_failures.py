"""A fit that fails or is interrupted, at whatever point, leaves the earlier model as it was."""

import sys
from contextlib import contextmanager
from inspect import CO_GENERATOR
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reliability.workloads import MODELS, make_model, make_table

import fasttree

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")

PACKAGE = str(Path(fasttree.__file__).parent)
N_INTERRUPTIONS = 40
FORESTS = [name for name in MODELS if hasattr(make_model(name), "warm_start")]
CASES = [*((name, False) for name in MODELS), *((name, True) for name in FORESTS)]


@contextmanager
def interrupted(at_call=None):
    """Raise KeyboardInterrupt as the package enters one of its functions. Yields the calls so far."""
    calls, earlier = [], sys.gettrace()

    def trace(frame, event, argument):
        code = frame.f_code
        # Python enters a generator to close it too, and drops any error from that.
        if code.co_filename.startswith(PACKAGE) and not code.co_flags & CO_GENERATOR:
            calls.append(code.co_name)
            if len(calls) == at_call:
                raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        yield calls
    finally:
        sys.settrace(earlier)


def prepare(name, is_warm):
    """A fitted model, its table, and the arguments of a second fit that would change it."""
    X, y = make_table(150)
    X = pd.DataFrame(X, columns=list("abcdef"))
    model = make_model(name).fit(X, y)
    if is_warm:
        return model.set_params(warm_start=True, n_estimators=len(model) + 2), X, (X, y[::-1])
    other, labels = make_table(120, seed=1)
    return model, X, (np.column_stack([other, -other[:, 0]]), labels % 2)


@contextmanager
def unchanged(model, X, path):
    def describe():
        model.save(path)
        return path.read_bytes(), model.predict(X).tolist(), model.feature_importances_.tolist()

    attributes, described = dict(vars(model)), describe()
    yield
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert describe() == described


@pytest.mark.parametrize(("name", "is_warm"), CASES)
def test_ctrl_c_anywhere_in_a_fit(name, is_warm, tmp_path):
    (model, X, second), twin = prepare(name, is_warm), prepare(name, is_warm)[0]
    prepare(name, is_warm)[0].fit(*second)  # Fills the package's caches, so that later fits make equal calls.
    with interrupted() as calls:
        twin.fit(*second)
    # Evenly spread, and each of the last few, where the fit is put in place.
    n_calls = len(calls)
    moments = {*range(1, n_calls, n_calls // N_INTERRUPTIONS), *range(n_calls - 10, n_calls + 1)}
    with unchanged(model, X, tmp_path / "model"):
        for moment in sorted(moments):
            with pytest.raises(KeyboardInterrupt), interrupted(moment):
                model.fit(*second)
    np.testing.assert_array_equal(model.fit(*second).apply(second[0]), twin.apply(second[0]))


@pytest.mark.parametrize(("name", "is_warm"), CASES)
def test_bad_input(name, is_warm, tmp_path):
    model, X, (other, y) = prepare(name, is_warm)
    mistakes = [
        (other, y[1:]),
        (other, np.where(y == 0, np.nan, y)),
        (other, y, -np.ones(len(y))),
        (other[:0], y[:0]),
    ]
    with unchanged(model, X, tmp_path / "model"):
        for arguments in mistakes:
            with pytest.raises(ValueError):
                model.fit(*arguments)


@pytest.mark.parametrize("is_warm", [False, True])
def test_an_error_in_the_users_score_after_the_trees_are_grown(is_warm):
    model, X, second = prepare("forest", is_warm)
    before = len(model), model.oob_score_, model.predict_proba(X), model.oob_importances_
    with pytest.raises(ZeroDivisionError):
        model.set_params(oob_score=lambda truth, predicted: 1 / 0).fit(*second)
    np.testing.assert_equal(
        (len(model), model.oob_score_, model.predict_proba(X), model.oob_importances_), before
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_first_fit_that_is_interrupted_at_the_end_leaves_no_model(name):
    X, y = make_table(150)
    make_model(name).fit(X, y)  # Fills the package's caches, so that the next two make the same calls.
    model, twin = make_model(name), make_model(name)
    with interrupted() as calls:
        twin.fit(X, y)
    with pytest.raises(KeyboardInterrupt), interrupted(len(calls)):
        model.fit(X, y)
    assert vars(model).keys() == vars(make_model(name)).keys()
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)
