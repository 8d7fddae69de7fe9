"""The format is what its page says, and what was once written opens for ever."""

import pickle
import re
from unittest.mock import ANY

import numpy as np
import pytest
from export_cases import load_case
from saved_models import assert_same, collect_answers, fit_models, get_saved_models, make_new_rows
from storage import keep, reader
from storage.forgery import describe, edit

import fasttree
from fasttree._storage import versions
from fasttree._storage.files import decode_file, encode_file
from fasttree._storage.models import ESTIMATORS

KEPT_FILES = sorted(keep.KEPT.glob("*/*.ftree"))


def check_reader(model, X, rows, path):
    model.save(path)
    read = reader.Model(path.read_bytes())
    found, expected = np.array([np.hstack(read.answer(row)) for row in rows]), collect_answers(model, X)
    np.testing.assert_allclose(
        found, expected.get("shares", expected["predict"]).reshape(found.shape), 1e-12, 1e-12
    )
    if "shares" in expected:
        assert [read.classify(row) for row in rows] == model.predict(X).reshape(len(rows), -1).tolist()
    if "quantiles" in expected:
        found = [read.find_quantile(row, 0.9) for row in rows]
        np.testing.assert_allclose(found, expected["quantiles"][:, 2], 1e-12, 1e-12)

    for (nodes, _), member in zip(read.trees, getattr(model, "estimators_", [model]), strict=True):
        tree = member.tree_
        figures = [[node.n_rows, node.weight, node.impurity, *node.value] for node in nodes]
        columns = tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity
        np.testing.assert_allclose(
            figures, np.column_stack([*columns, tree.value.reshape(len(nodes), -1)]), 1e-9, 1e-12
        )


@pytest.mark.parametrize("name", fit_models())
def test_a_reader_written_from_the_page_agrees(name, path):
    X = make_new_rows()
    check_reader(fit_models()[name], X, X.astype(object).where(X.notna(), None).to_numpy().tolist(), path)


@pytest.mark.parametrize(
    "name", ["cart", "extremes", "intervals", "many_levels", "awkward", "id3_gaps", "c45_gaps"]
)
def test_that_reader_agrees_beside_thresholds(name, path):
    case = load_case(name)
    X = case.rows.sample(min(300, len(case.rows)), seed=0)
    check_reader(case.model, X, X.rows(), path)


def test_every_version_has_kept_files_of_every_estimator():
    for version in range(1, versions.FORMAT_VERSION + 1):
        kinds = {
            type(fasttree.load(file)).__name__ for file in KEPT_FILES if file.parent.name == str(version)
        }
        assert kinds == set(ESTIMATORS), (
            f"format {version}: see 'Changing the format' in docs/model-format.md"
        )


def name_kept(file):
    return f"{file.parent.name}-{file.stem}"


def read_answers(folder, name):
    with np.load(folder / "answers.npz") as answers:
        return {key.rpartition(".")[2]: answers[key] for key in answers if key.rpartition(".")[0] == name}


@pytest.mark.parametrize("kept", KEPT_FILES, ids=name_kept)
def test_kept_files_and_pickles_give_their_answers(kept):
    model, expected = fasttree.load(kept), read_answers(kept.parent, kept.stem)
    found = keep.collect_kept_answers(model)
    # A sum that NumPy makes may differ in its last bits between processors.
    np.testing.assert_allclose(found.pop("importances"), expected.pop("importances"), 1e-12)
    assert_same(found, expected)
    assert_same(pickle.loads(kept.with_name("models.pickle").read_bytes())[kept.stem], model)


@pytest.mark.parametrize("kept", sorted(keep.KEPT.glob("*/*.bins")), ids=name_kept)
def test_kept_datasets_hold_their_rows(kept):
    assert_same(keep.collect_contents(fasttree.Dataset.load(kept)), read_answers(kept.parent, kept.name))


@pytest.mark.parametrize(
    "kept", sorted(keep.KEPT.glob("*/command/*.ftree")), ids=lambda file: f"{file.parts[-3]}-{file.stem}"
)
def test_the_commands_kept_models_read_new_rows_as_they_did(kept, tmp_path):
    found = keep.predict_by_command(kept, tmp_path / "predictions.csv")
    assert found == kept.with_suffix(".predictions").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "implied"),
    [
        ("cart_cv", {"category_penalty": 0, "ccp_scoring": "accuracy"}),
        ("regressor", {"category_penalty": 0}),
        ("id3", {"ccp_scoring": "accuracy"}),
        ("c45", {"min_gap": 1e-5}),
        ("forest", {"max_bins": 255}),
    ],
)
def test_format_1_states_the_parameters_that_its_fits_implied(name, implied):
    assert fasttree.load(keep.KEPT / "1" / f"{name}.ftree").get_params().items() >= implied.items()


def read_description(path):
    with path.open("rb") as file:
        return decode_file(file, path.name)


def leave_out_additions(new, old, key=None):
    if type(old) is list:
        return [leave_out_additions(*pair) for pair in zip(new, old, strict=True)]
    if type(old) is not dict:
        return old if key == "release" else new
    if key in ("parameters", "tree_parameters", "results"):
        return {name: value for name, value in new.items() if name in old}
    return {name: leave_out_additions(value, old.get(name), name) for name, value in new.items()}


@pytest.mark.parametrize("name", get_saved_models())
def test_within_a_version_only_parameters_and_results_are_added(name, path):
    kept = keep.KEPT / str(versions.FORMAT_VERSION) / f"{name}.ftree"
    fasttree.load(kept).save(path)
    assert (
        encode_file(leave_out_additions(read_description(path), read_description(kept))) == kept.read_bytes()
    )


@pytest.mark.parametrize("name", fit_models())
def test_parameters_that_a_file_is_too_old_for_have_their_defaults(name, path):
    description = describe(name)
    description["parameters"] = {}
    if forest := description["fit"].get("forest"):
        forest["tree_parameters"] = {}
        for batch in forest["batches"]:
            batch["parameters"] = {}
    path.write_bytes(encode_file(description))
    model, rows = fasttree.load(path), make_new_rows()
    assert model.get_params() == type(model)().get_params()
    assert not forest or model[0].get_params() == type(model[0])(random_state=ANY).get_params()
    if fit_models()[name].get_params().get("costs") is None:
        assert_same(model.predict(rows), fit_models()[name].predict(rows))


@pytest.mark.parametrize(
    ("place", "value"), [("parameters.novel", 1), ("parameters.criterion", "novel"), ("estimator", "Novel")]
)
def test_what_a_later_release_added_is_not_called_damage(place, value, path):
    description = edit(describe("cart"), place, value)
    for release, words in [
        ("999.10.0rc1", r"newer fasttree, 999\.10\.0, .*Upgrade"),
        ("0.0.9", "is damaged"),
    ]:
        path.write_bytes(encode_file(description | {"release": release}))
        with pytest.raises(fasttree.ModelFileError, match=words):
            fasttree.load(path)


def test_a_later_release_may_add_results(path):
    path.write_bytes(encode_file(edit(describe("cart"), "fit.results.novel_", 1) | {"release": "999.0.0"}))
    assert_same(fasttree.load(path), fit_models()["cart"])


def test_older_files_and_pickles_take_each_later_step(path, monkeypatch):
    model, now = fit_models()["cart"], versions.FORMAT_VERSION
    model.save(path)
    pickled = pickle.dumps(model)
    monkeypatch.setattr(versions, "FORMAT_VERSION", now + 3)
    monkeypatch.setitem(versions.UPGRADES, now, lambda old: old | {"parameters": {"max_depth": 3}})
    monkeypatch.setitem(
        versions.UPGRADES,
        now + 2,
        lambda old: old | {"parameters": {"n_jobs": old["parameters"]["max_depth"]}},
    )
    for upgraded in (fasttree.load(path), pickle.loads(pickled)):
        assert upgraded.get_params() == type(model)(n_jobs=3).get_params()
        assert_same(upgraded.tree_, model.tree_)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", "f4", "f8", "M8[ms]"])
def test_arrays_in_every_coding(dtype, path):
    rng, codings = np.random.default_rng(0), set()
    for bits in range(1, 8 * np.dtype(dtype).itemsize + 1):
        for n_distinct, count in [(0, 0), (3, 301), (300, 300)]:
            pool = rng.integers(2**bits, size=n_distinct, dtype=np.uint64)
            with np.errstate(over="ignore"):
                values = (pool if count == n_distinct else rng.choice(pool, count)).astype(dtype)
            path.write_bytes(content := encode_file({"values": values}))
            codings.update(re.findall(rb'"coding":"(\w+)"', content))
            with path.open("rb") as file:
                assert_same(decode_file(file, "It")["values"], values.astype(values.dtype.newbyteorder("=")))
            np.testing.assert_array_equal(reader.read_file(content)["values"], values)
    assert len(codings) == {"?": 1, "i1": 2, "u2": 2, "M8[ms]": 2}.get(dtype, 3)
