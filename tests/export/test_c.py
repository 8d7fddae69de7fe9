import ctypes
import os
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from export_cases import AWKWARD_TEXT, CASES, fit_near_tie, load_case

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, export_c
from fasttree._export.c import source

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("cc"), reason="no C compiler")


@pytest.fixture(scope="module")
def all_models(tmp_path_factory):
    """In one file, as their prefixes allow."""
    path = tmp_path_factory.mktemp("c") / "models.c"
    path.write_text("".join(export_c(load_case(name).model, prefix=name) for name in CASES), "ascii")
    return path


def build(path):
    flags = ["-std=c99", "-O1", "-shared", "-fPIC", *STRICT]
    subprocess.run(["cc", *flags, path, "-o", path.with_suffix(".so")], check=True)
    return ctypes.CDLL(str(path.with_suffix(".so")))


@pytest.fixture(scope="module")
def library(all_models):
    return build(all_models)


def find(library, name, result=None):
    function = library[name]
    function.restype = result
    return function


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def make_rows(library, prefix, table):
    """As the file's first lines say, and without the model."""
    level, columns = find(library, f"{prefix}_level", ctypes.c_double), []
    for number, column in enumerate(table):
        if column.dtype == pl.String:
            columns.append([level(number, None if text is None else text.encode()) for text in column])
        elif column.dtype.is_temporal():
            per_second = {pl.Date: None, pl.Time: 10**9}.get(column.dtype.base_type(), 10**6)
            ticks = column.to_physical()
            columns.append([n if n is None else n / per_second if per_second else n * 86_400 for n in ticks])
        else:
            columns.append(column.to_list())
    return np.array(columns, np.float64).T.copy()


def fill_rows(function, rows, shape, dtype):
    answers = np.empty((len(rows), *shape), dtype)
    for row, answer in zip(rows, answers, strict=True):
        function(address(row), address(answer))
    return answers


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_predict(library, name):
    case = load_case(name)
    model, rows = case.model, make_rows(library, name, case.rows)
    is_classifier, n_outputs = hasattr(model, "classes_"), model.n_outputs_
    if n_outputs == 1:
        predict = find(library, f"{name}_predict", ctypes.c_int if is_classifier else ctypes.c_double)
        answers = np.array([predict(address(row)) for row in rows])
    else:
        dtype = np.intc if is_classifier else np.float64
        answers = fill_rows(find(library, f"{name}_predict"), rows, [n_outputs], dtype)
    if not is_classifier:
        np.testing.assert_array_equal(answers, model.predict(case.X))
        return

    class_name = find(library, f"{name}_class_name", ctypes.c_char_p)
    expected = model.predict(case.X).astype(str).tolist()
    shares = np.array(model.predict_proba(case.X))
    if n_outputs == 1:
        assert [class_name(number).decode() for number in answers.tolist()] == expected
    else:
        assert [[class_name(*at).decode() for at in enumerate(row)] for row in answers.tolist()] == expected
        shares = shares.swapaxes(0, 1)
    found = fill_rows(find(library, f"{name}_predict_proba"), rows, shares.shape[1:], np.float64)
    np.testing.assert_allclose(found, shares, rtol=1e-12 if isinstance(model, C45Classifier) else 0)


def test_names_and_numbers_out_of_range(library):
    column_name = find(library, "awkward_column_name", ctypes.c_char_p)
    n_columns = len(AWKWARD_TEXT)
    assert [column_name(number).decode() for number in range(n_columns)] == AWKWARD_TEXT
    assert column_name(-1) is column_name(n_columns) is None
    assert find(library, "cart_class_name", ctypes.c_char_p)(3) is None
    assert find(library, "outputs_class_name", ctypes.c_char_p)(2, 0) is None
    assert find(library, "cart_level", ctypes.c_double)(99, b"cook") == -1


def test_outputs_with_unequal_classes_and_text_like_a_template(tmp_path):
    table = pl.DataFrame({"@ $n_levels": ["a@b", "$tie", "@_values"]})
    model = DecisionTreeClassifier().fit(table, [["@", "x"], ["$", "x"], ["%s", "y"]])
    (path := tmp_path / "model.c").write_text(export_c(model))
    library = build(path)
    numbers = fill_rows(find(library, "model_predict"), make_rows(library, "model", table), [2], np.intc)
    class_name = find(library, "model_class_name", ctypes.c_char_p)
    found = [[class_name(*at).decode() for at in enumerate(row)] for row in numbers.tolist()]
    assert found == model.predict(table).tolist()
    assert class_name(1, 2) is None


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_near_tie_in_a_blend_goes_to_the_first_class_declared(tmp_path, order):
    (path := tmp_path / "model.c").write_text(export_c(fit_near_tie(order)))
    predict = build(path).model_predict
    numbers = [predict(ctypes.byref(ctypes.c_double(level))) for level in (np.nan, 0, 1)]
    assert ["ab"[number] for number in numbers] == [order[0], *order]


def test_a_program_stays_within_its_arrays(tmp_path):
    """A row of missing values takes every branch of a C4.5 tree at once."""
    model = load_case("c45").model
    (tmp_path / "model.c").write_text(export_c(model))
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "model.c"\n'
        "int main(void) { double row[model_N_COLUMNS];"
        "for (int i = 0; i < model_N_COLUMNS; i++) row[i] = NAN;"
        "puts(model_class_name(model_predict(row))); }"
    )
    traps = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    subprocess.run(["cc", *traps, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == model.predict(load_case("c45").rows.clear(1))[0]


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
def test_compiles_as_cpp(all_models):
    command = ["c++", "-std=c++17", "-x", "c++", "-fsyntax-only", *STRICT, all_models]
    assert subprocess.run(command).returncode == 0


def test_fast_math_is_refused(all_models):
    done = subprocess.run(["cc", "-ffast-math", "-E", all_models], capture_output=True, text=True)
    assert done.returncode
    assert "without fast math" in done.stderr


def test_refusals(monkeypatch):
    model = DecisionTreeRegressor().fit([["a\0b"], ["c"]], [0, 1])
    with pytest.raises(ValueError, match="NUL"):
        export_c(model)
    for prefix in ("", "9a", "a-b", "a\n", "é", None):
        with pytest.raises(ValueError, match="prefix must be"):
            export_c(model, prefix=prefix)
    with pytest.raises(ValueError, match="'x0' has levels that a C double cannot hold"):
        export_c(DecisionTreeRegressor(categorical_features=[0]).fit([[2**60], [2**60 + 1]], [0, 1]))
    monkeypatch.setattr(source, "MAX_NODES", 2)
    with pytest.raises(ValueError, match="has 3 nodes"):
        export_c(model)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_categories_match_across_float_widths(dtype, tmp_path):
    values = np.array([-2.7, 0.1, 0.3, 0.5, 7.9])
    model = DecisionTreeRegressor(categorical_features=[0], category_penalty=0)
    model.fit(values.astype(dtype)[:, None], [3, 1, 4, 0, 2])
    (path := tmp_path / "model.c").write_text(export_c(model))
    predict = find(build(path), "model_predict", ctypes.c_double)
    rows = np.concatenate([values, values.astype(np.float32), values + 1e-4, [np.nan, np.inf]])[:, None]
    answers = [predict(address(row)) for row in rows]
    assert answers[:10] == [3, 1, 4, 0, 2] * 2
    assert answers == model.predict(rows).tolist()
