import copy
import pickle
import pickletools
import threading

import joblib
import numpy as np
import pytest
import sklearn
from saved_models import assert_same, collect_answers, fit_models, make_new_rows, make_table
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold

import fasttree
from fasttree._storage import versions

X, y = make_table(120, 0)


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", fit_models())
def test_every_way_to_copy_gives_the_whole_model(name, path):
    model, rows = fit_models()[name], make_new_rows()
    joblib.dump(model, path)
    twins = [pickle.loads(pickle.dumps(model, protocol)) for protocol in (0, 2, 5)]
    for twin in (*twins, copy.copy(model), copy.deepcopy(model), joblib.load(path)):
        assert_same(twin, model)
        assert_same(collect_answers(twin, rows), collect_answers(model, rows))
    assert_same(collect_answers(joblib.load(path, mmap_mode="r"), rows), collect_answers(model, rows))
    assert_same(through_pickle(clone(model)), clone(model))


@pytest.mark.parametrize("name", fit_models())
def test_a_pickle_names_only_what_is_promised_to_stay(name):
    steps = pickletools.genops(pickle.dumps(fit_models()[name], 2))
    named = {argument for step, argument, _ in steps if step.name == "GLOBAL" and "fasttree" in argument}
    assert named == {"fasttree._storage.pickles make_blank", "fasttree._storage.pickles restore_state"}


def test_a_deep_copy_shares_nothing_that_can_change():
    model = fit_models()["forest"]
    twin = copy.deepcopy(model)
    for name in ("classes_", "oob_decision_function_", "oob_importances_", "feature_names_in_"):
        assert not np.shares_memory(getattr(twin, name), getattr(model, name))


def test_members_pickle_alone_and_together():
    forest = fit_models()["forest_warm"]
    assert_same(through_pickle(forest[3]), forest[3])
    assert_same(list(through_pickle(forest.estimators_)), list(forest))


def test_objects_as_parameters_and_extra_attributes_are_kept():
    tree = fasttree.DecisionTreeClassifier(ccp_alpha="cv", ccp_cv=KFold(3)).fit(X, y > 3)
    forest = fasttree.RandomForestClassifier(30, oob_score=f1_score, random_state=0).fit(X, y > 3)
    tree.notes = {"itself": tree, "beside": forest}
    for twin in (through_pickle(tree), copy.deepcopy(tree)):
        assert (twin.ccp_cv.n_splits, twin.notes["itself"]) == (3, twin)
        assert_same(twin.notes["beside"], forest)


def test_invalid_parameters_are_kept_for_fit_to_refuse():
    assert through_pickle(fasttree.C45Classifier(min_cases="many", prune=3)).get_params()["prune"] == 3


def test_requests_for_metadata_are_kept():
    with sklearn.config_context(enable_metadata_routing=True):
        model = fasttree.DecisionTreeRegressor().set_fit_request(sample_weight="w").fit(X, y)
        assert through_pickle(model).get_metadata_routing().fit.requests["sample_weight"] == "w"


class Shallow(fasttree.RandomForestRegressor):
    def __init__(self, scale=1):
        super().__init__(2, max_depth=2, random_state=0)
        self.scale = scale

    def predict(self, X):
        return self.scale * super().predict(X)


class Locked(fasttree.ID3Classifier):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


def test_a_subclass_keeps_its_type_and_parameters():
    model = Shallow(3).fit(X, y)
    assert_same(through_pickle(model), model)
    assert_same(through_pickle(model).predict(X), model.predict(X))


def test_a_subclass_may_choose_its_state():
    model = Locked().fit(X, y > 3)
    model.lock = threading.Lock()
    twin = through_pickle(model)
    assert twin.lock is not model.lock
    assert_same(twin.tree_, model.tree_)


@pytest.mark.parametrize("name", ["cart", "forest"])
@pytest.mark.parametrize(
    "edit", [{"classes_": np.array([7, 8, 9])}, {"classes_": ["x"]}, {"max_features_": np.int64(2)}]
)
def test_attributes_edited_by_hand_are_not_lost(name, edit):
    model = copy.copy(fit_models()[name])
    vars(model).update(edit)
    twin = through_pickle(model)
    assert_same({name: getattr(twin, name) for name in edit}, edit)
    assert_same(twin.predict_proba(X), model.predict_proba(X))


def test_a_newer_pickle_says_so(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(versions, "FORMAT_VERSION", versions.FORMAT_VERSION + 1)
        content = pickle.dumps(fit_models()["cart"])
    with pytest.raises(fasttree.ModelFileError, match="pickled model is from a newer fasttree"):
        pickle.loads(content)
    with pytest.raises(fasttree.ModelFileError, match="ID4Classifier, which this release lacks"):
        pickle.loads(pickle.dumps(fit_models()["id3"]).replace(b"ID3Classifier", b"ID4Classifier"))


def test_a_pickle_with_a_later_parameter_says_so(monkeypatch):
    monkeypatch.setattr("fasttree._storage.models.__version__", "999.0.0")
    content = pickle.dumps(fit_models()["cart"]).replace(b"ccp_cv", b"ccp_xy")
    with pytest.raises(fasttree.ModelFileError, match=r"newer fasttree, 999\.0\.0, .*'ccp_xy'.*Upgrade"):
        pickle.loads(content)


def test_a_damaged_pickle_is_checked_as_a_file_is():
    with pytest.raises(fasttree.ModelFileError, match=r"pickled model is damaged: .*n_nodes is missing"):
        pickle.loads(pickle.dumps(fit_models()["cart"]).replace(b"n_nodes", b"n_nudes"))


def test_the_error_pickles_under_its_public_name():
    assert str(through_pickle(fasttree.ModelFileError("cut"))) == "cut"


def test_a_bare_tree_in_the_layout_of_format_1_is_refused():
    """Its fields would otherwise load into the wrong places."""
    tree = fasttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).tree_
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left
    sizes = tree.n_node_samples, tree.weighted_n_node_samples
    arrays = *splits, tree.level_offsets, tree.levels, *sizes, tree.impurity, tree.value
    with pytest.raises(TypeError, match="pickled alone by another release"):
        type(tree)(tree.n_features, tree.n_classes, tree.max_depth, *arrays, None, None)
