import copy
import datetime as dt
import decimal
import os
import pickle
import subprocess
import sys
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from export_cases import CASES, load_case
from saved_models import assert_same, collect_answers, fit_models, make_new_rows, make_table
from sklearn import ensemble
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import fasttree
from fasttree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor

X, y = make_table(120, 0)
NUMBERS = np.random.default_rng(0).random((60, 3))
ESTIMATORS = [name for name in fasttree.__all__ if name.endswith(("Classifier", "Regressor"))]


def test_the_models_cover_every_estimator():
    assert {type(model).__name__ for model in fit_models().values()} == set(ESTIMATORS)


@pytest.mark.parametrize("name", fit_models())
def test_a_loaded_model_is_whole_and_gives_the_same_file(name, reload, path):
    model, rows = fit_models()[name], make_new_rows()
    loaded, content = reload(model), path.read_bytes()
    assert_same(loaded, model)
    assert_same(loaded.get_params(), model.get_params())
    assert_same(collect_answers(loaded, rows), collect_answers(model, rows))
    for same in (model, loaded, pickle.loads(pickle.dumps(model))):
        same.save(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("name", CASES)
def test_awkward_models_on_awkward_rows(name, reload):
    case = load_case(name)
    loaded = reload(case.model)
    assert_same(loaded, case.model)
    assert_same(collect_answers(loaded, case.X), collect_answers(case.model, case.X))


USES = {
    "text": lambda model: fasttree.export_text(model[0] if hasattr(model, "estimators_") else model),
    "rules": lambda model: fasttree.export_rules(model[0] if hasattr(model, "estimators_") else model),
    "sql": fasttree.export_sql,
    "c": fasttree.export_c,
    "onnx": lambda model: fasttree.export_onnx(model).SerializeToString(),
    "explain": lambda model: (str(found := model.explain(X[:3])), found.contributions),
    "sklearn": lambda model: model.to_sklearn(encode=True).predict(X),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", ["cart", "regressor", "forest", "forest_poisson"])
def test_exports_and_explanations_are_the_same(name, use, reload):
    model = fit_models()[name]
    assert_same(USES[use](reload(model)), USES[use](model))


@pytest.mark.parametrize("name", ["cart", "id3", "c45"])
def test_a_loaded_tree_prunes_the_same(name, reload):
    model = fit_models()[name]
    held_out = make_new_rows(), np.resize(model.classes_, 40)
    for options in ({"ccp_alpha": 0.02}, {"validation": held_out}, {"max_depth": 0}):
        assert_same(reload(reload(model).prune(**options)), model.prune(**options))


@pytest.mark.parametrize("make_state", [int, np.random.RandomState, np.random.default_rng])
def test_warm_start_goes_on_where_it_stopped(make_state, reload):
    def make(n_trees):
        return RandomForestRegressor(n_trees, warm_start=True, quantiles=True, random_state=make_state(4))

    grown, whole = reload(make(2).fit(X, y)).set_params(n_estimators=5).fit(X, y), make(5).fit(X, y)
    assert_same(collect_answers(reload(grown), X), collect_answers(whole, X))
    assert_same(reload(grown).estimators_samples_, whole.estimators_samples_)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("wrap", [fasttree.Dataset, scipy.sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_every_kind_of_input(name, wrap, reload):
    table = np.where(NUMBERS > 0.4, NUMBERS, 0)
    model = getattr(fasttree, name)(**({"n_estimators": 2} if "Forest" in name or "Extra" in name else {}))
    loaded = reload(model.fit(wrap(table), (table.sum(axis=1) > 1).astype(int)))
    assert_same(loaded, model)
    for rows in (table, scipy.sparse.csr_array(table)):
        assert_same(collect_answers(loaded, rows), collect_answers(model, rows))


LABELS = [
    np.array([-128, 0, 127], np.int8),
    np.array([0, 2**63, 2**64 - 1], np.uint64),
    np.array([-2, 0, 2048], np.float16),
    np.array([-0.0, 1e300, 2**60]),
    np.array([1, 2, 3], ">i4"),
    np.array([1, -(2**70), 2**90], object),
    np.array([True, False]),
    np.array(["", "a\0b", "🌲"], "U40"),
    np.array(["$", "\ud800", "nul\0"], object),
    np.array(["one", "二"], np.dtypes.StringDType()),
    np.array(["1969-12-31", "2200-01-01"], "M8[D]"),
    np.array([-5, 10**15], "m8[ns]"),
    np.array([dt.date(1, 1, 1), dt.date(2020, 2, 29)]),
    np.array([dt.time(1), dt.time(2, 3, 4, 5)]),
    np.array([decimal.Decimal(1), decimal.Decimal(20)]),
    np.arange(20),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_odd_class_labels(labels, reload):
    for model in (DecisionTreeClassifier(), RandomForestClassifier(2, random_state=0)):
        loaded = reload(model.fit(NUMBERS, np.resize(labels, len(NUMBERS))))
        assert_same(loaded, model)
        assert_same(loaded.predict(NUMBERS), model.predict(NUMBERS))


def test_levels_of_every_type_in_one_column(reload):
    levels = ["1", "$", 2, 2**80, 0.1, -np.inf, True, b"\xff", pd.Interval(0, 1), decimal.Decimal("2.5")]
    levels += [dt.date(1, 1, 1), dt.datetime(2020, 1, 2, 3, 4, 5, 6), dt.time(23, 59), dt.timedelta(-1, 2, 3)]
    table = pd.DataFrame({"$": pd.Categorical(np.array(levels, object))})
    model = DecisionTreeClassifier().fit(table, range(len(levels)))
    assert_same(reload(model), model)
    assert reload(model).predict(table).tolist() == list(range(len(levels)))


def draw_model(rng):
    """Any estimator with any settings, on a small table of extreme values."""

    def pick(*options):
        return options[rng.integers(len(options))]

    name, n_rows = pick(*ESTIMATORS), pick(1, 2, 9, 60)
    choices = {
        "criterion": list(getattr(fasttree, name)._CRITERIA),
        "numeric_split": ["threshold", "threshold", "interval", "equal_width", "multiway"],
        "categorical_split": ["subset", "one_vs_rest", "multiway"],
        "splitter": ["best", "random"],
        "max_bins": [None, 2, 255],
        "max_leaf_nodes": [None, None, 3],
        "ccp_alpha": [0.0, 0.0, 0.05, np.inf, "cv"],
        "monotonic_cst": [None] * 5 + [{"wide": 1}],
        "class_weight": [None, "balanced"],
        "n_estimators": [1, 4],
        "random_state": [0, 1, 2],
        "bootstrap": [True, True, True, False],
        **{flag: [False, True] for flag in ("oob_score", "oob_importance", "quantiles", "prune")},
    }
    model = getattr(fasttree, name)()
    model.set_params(**{key: pick(*choices[key]) for key in model.get_params() if key in choices})
    extremes = [-np.inf, -1.7e308, -1, -0.0, 5e-324, 1, 1.7e308, np.inf, np.nan]
    table = pd.DataFrame(
        {
            "wide": rng.choice(rng.choice(extremes, 4), n_rows),
            "level": rng.choice(np.array(["a", "b", "c", "d", None]), n_rows),
            "day": rng.choice(np.array(["0001-01-01", "1970-01-01", "9999-12-31", "NaT"], "M8[s]"), n_rows),
        }
    )
    target = rng.integers(pick(1, 2, 3, 11), size=(n_rows, 2) if pick(0, 0, 1) else n_rows)
    if name.endswith("Regressor"):
        target = target * pick(1, -1.0, 0.1, 1e-300, 1e149)
    weights = rng.choice(pick([0, 1, 2], [0.1, 0.7], [1e-300], [1e-9, 1e9], [1e-200, 1e100], [1e300]), n_rows)
    return model, (table, target, pick(None, weights))


@pytest.mark.parametrize("seed", range(4))
def test_whatever_can_be_fitted_can_be_loaded(seed, reload):
    rng, n_fitted = np.random.default_rng(seed), 0
    while n_fitted < 100:
        model, data = draw_model(rng)
        try:
            with warnings.catch_warnings(action="ignore"):
                model.fit(*data)
        except ValueError:  # Settings that do not go together.
            continue
        n_fitted += 1
        loaded = reload(model)
        assert_same(loaded, model)
        assert_same(loaded.predict(data[0]), model.predict(data[0]))


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": {0: 2, np.int64(1): np.float32(0.1)}, "max_depth": np.uint8(3)},
        {"categorical_features": range(1, 2), "max_features": Fraction(2, 3), "ccp_alpha": np.inf},
        {"categorical_features": {0, 2}, "monotonic_cst": (0, 1, 0)},
        {"categorical_features": np.array([True, False, False])},
        {"ccp_alpha": "cv", "ccp_cv": list(KFold(3).split(NUMBERS))},
        *(
            {"random_state": np.random.Generator(getattr(np.random, name)(1)), "splitter": "random"}
            for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
        ),
    ],
)
def test_parameters_keep_their_types(parameters, reload):
    model = DecisionTreeClassifier(**parameters).fit(NUMBERS, NUMBERS[:, 0] > 0.5)
    assert_same(reload(model).get_params(), model.get_params())


def test_an_index_of_names_comes_back_as_an_array(reload):
    model = DecisionTreeClassifier(categorical_features=X.columns[1:4]).fit(X, y > 3)
    assert reload(model).categorical_features.tolist() == ["colour", "grade", "open"]


@pytest.mark.parametrize(
    ("model", "name", "stand_in"),
    [
        (DecisionTreeClassifier(ccp_alpha="cv", ccp_cv=KFold(3)), "ccp_cv", 3),
        (RandomForestClassifier(30, oob_score=lambda *_: 0.25, random_state=0), "oob_score", True),
    ],
)
def test_a_parameter_that_is_code_is_refused_until_it_is_replaced(model, name, stand_in, reload, path):
    model.fit(X, y > 3)
    with pytest.raises(ValueError, match=rf"{name} holds a (KFold|function).*set_params\({name}=\.\.\.\)"):
        model.save(path)
    assert not path.exists()
    assert_same(reload(model.set_params(**{name: stand_in})), model)


@pytest.mark.parametrize("reading", [{"$": "array", "items": [1.5, None, {"a": True}]}, ["a"], "", 0, {}])
def test_the_reading_of_a_file_is_kept(reading, reload):
    model = copy.copy(fit_models()["id3"])
    assert not hasattr(reload(model), "_file_reading")
    model._file_reading = reading
    assert reload(model)._file_reading == pickle.loads(pickle.dumps(model))._file_reading == reading


@pytest.mark.parametrize("name", ["id3", "forest_monotonic"])
def test_a_new_fit_forgets_the_reading_of_the_old_file(name):
    model = copy.copy(fit_models()[name])
    model._file_reading = {"decimal": ","}
    assert not hasattr(model.fit(X, y > 3), "_file_reading")


def test_a_negative_zero_keeps_its_sign(reload):
    model = fasttree.DecisionTreeRegressor().fit([[0], [1], [2]], [0, 0, -5e-324])
    assert model.tree_.value[0].tobytes() == np.array(-0.0).tobytes()
    assert reload(model).tree_.value.tobytes() == model.tree_.value.tobytes()


def test_what_cannot_be_saved_says_why(path):
    class Mine(DecisionTreeClassifier):
        pass

    def edited(**attributes):
        model = copy.copy(fit_models()["cart"])
        vars(model).update(attributes)
        return model

    loop = []
    loop.append(loop)
    for model, error, words in [
        (RandomForestClassifier(), NotFittedError, "not fitted"),
        (Mine().fit(X, y > 3), TypeError, "Use pickle for a subclass"),
        (edited(max_depth=-1), ValueError, "max_depth must be"),
        (edited(classes_=np.arange(2)), ValueError, "do not agree.*classes"),
        (edited(tree_=fit_models()["c45"].tree_), ValueError, "do not agree.*unmatched"),
        (edited(class_weight=loop), ValueError, "class_weight holds values nested"),
        (edited(_file_reading={"a": [object()]}), ValueError, r"file_reading\.a holds a"),
    ]:
        with pytest.raises(error, match=words):
            model.save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_an_interrupted_save_leaves_the_old_file(step, path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    fit_models()["id3"].save(path)
    monkeypatch.setattr(os, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_models()["forest"].save(path)
    assert_same(fasttree.load(path), fit_models()["id3"])
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_fails_midway_leaves_the_old_file(path):
    resource = pytest.importorskip("resource")
    fit_models()["id3"].save(path)
    model, limits = fit_models()["forest"], resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            model.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(fasttree.load(path), fit_models()["id3"])
    assert list(path.parent.iterdir()) == [path]


def test_another_process_without_other_libraries_writes_the_same_file(path):
    code = """if True:
        import sys
        sys.modules.update(sklearn=None, pandas=None, scipy=None, polars=None)
        import fasttree
        fasttree.load(sys.argv[1]).save(sys.argv[2])
    """
    model = RandomForestClassifier(3, categorical_features={"colour", "grade", "open", "day"}).fit(X, y > 3)
    model.save(path)
    again = Path(f"{path}.again")
    environment = os.environ | {"PYTHONHASHSEED": "1", "FASTTREE_SIMD": "baseline"}
    subprocess.run([sys.executable, "-c", code, path, again], check=True, env=environment)
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if hasattr(ensemble, name)])
@pytest.mark.parametrize("n_labels", [2, 7])
def test_a_forest_takes_at_most_a_fifth_of_scikit_learn_s_pickle(name, n_labels, path):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((3000, 8))
    target = table[:, 0] * table[:, 1] + rng.standard_normal(3000)
    if name.endswith("Classifier"):
        target = target.argsort().argsort() * n_labels // 3000
    leaf = {"min_samples_leaf": 1 if n_labels == 2 else 3, "random_state": 0}
    getattr(fasttree, name)(10, **leaf).fit(table, target).save(path)
    assert (
        path.stat().st_size <= len(pickle.dumps(getattr(ensemble, name)(10, **leaf).fit(table, target))) / 5
    )
