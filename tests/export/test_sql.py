import pickle
import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from export_cases import CASES, fit, fit_near_tie, gappy, load_case, probe, with_gaps
from hypothesis import given, settings
from hypothesis import strategies as st
from sql_engines import DuckDB, PostgreSQL, SQLite

from fasttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    export_sql,
)
from fasttree._export.sql import predicates, query
from fasttree._export.sql.dialects import DIALECTS


@pytest.fixture(scope="module", params=[SQLite, DuckDB, PostgreSQL])
def engine(request):
    engine = request.param()
    yield engine
    engine.connection.close()


def check(engine, case):
    model, X = case.model, case.X
    engine.load(case.rows)
    output = model.n_outputs_ - 1
    answers = engine.evaluate(export_sql(model, dialect=engine.dialect, output=output))
    assert answers == model.predict(X).reshape(len(X), -1)[:, output].tolist()
    if hasattr(model, "classes_"):
        classes, shares = model.classes_, model.predict_proba(X)
        if output:
            classes, shares = classes[output], shares[output]
        for number, label in list(enumerate(classes))[:2]:
            answers = engine.evaluate(
                export_sql(model, dialect=engine.dialect, probability_of=label, output=output)
            )
            assert {type(answer) for answer in answers} == {float}
            tolerance = 1e-12 if isinstance(model, C45Classifier) else 0
            np.testing.assert_allclose(answers, shares[:, number], rtol=tolerance)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_predict(engine, name):
    check(engine, load_case(name))


@pytest.mark.parametrize("name", ["cart", "id3", "bands", "c45"])
def test_flattened_and_bracketed(engine, name, monkeypatch):
    monkeypatch.setattr(DIALECTS[engine.dialect], "max_nesting", 1)
    monkeypatch.setattr(DIALECTS[engine.dialect], "max_brackets", 2)
    monkeypatch.setattr(predicates, "MAX_RUN", 7)
    check(engine, load_case(name))


def moments(n_rows, n_columns):
    """Of all conditions, those on times take the most room in SQLite's parser."""
    ticks = np.random.default_rng(0).integers(10**15, size=(n_rows, n_columns))
    return with_gaps(pl.DataFrame(ticks).cast(pl.Datetime("us")))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(numeric_split="interval", splitter="random", random_state=0),
        RandomForestClassifier(1, bootstrap=False, random_state=0),
        C45Classifier(prune=False, min_cases=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_bushy_trees_fit_sqlites_parser(model):
    table = moments(2500, 3)
    if isinstance(model, C45Classifier):
        y = sum((column.rank().fill_null(0) // 400).to_numpy() for column in table) % 3
    else:
        y = np.random.default_rng(1).integers(3, size=len(table))
    case = probe(model.fit(table, y), table)
    engine = SQLite()
    check(engine, case._replace(rows=case.rows[::30]))
    engine.connection.close()


def test_most_trees(engine):
    table = moments(12, 1)
    model = RandomForestClassifier(query.MAX_TREES, max_depth=1, random_state=0).fit(table, [0, 1, 2] * 4)
    engine.load(table)
    assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == model.predict(table).tolist()


def test_deepest_blend(engine):
    x = np.arange(4.0 * (query.MAX_BLENDED_DEPTH + 1))
    table = pl.DataFrame({"x": x})
    model = C45Classifier(prune=False).fit(table, x // 4 % 2 > 0, np.full(len(x), 1e3))
    rows = pl.DataFrame({"x": [None, *x[::50]]})
    assert model.get_depth() == query.MAX_BLENDED_DEPTH
    engine.load(rows)
    assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == model.predict(rows).tolist()


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_near_tie_in_a_blend_goes_to_the_first_class_declared(engine, order):
    model, rows = fit_near_tie(order), pl.DataFrame({"x0": [None, "p", "q"]})
    engine.load(rows)
    answers = engine.evaluate(export_sql(model, dialect=engine.dialect))
    assert answers == model.predict(rows.to_numpy()).tolist() == [order[0], *order]


@settings(max_examples=25)
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=50), st.integers(0, 2**32))
def test_numbers_are_read_back_exactly(engine, numbers, seed):
    rng = np.random.default_rng(seed)
    numbers = numbers + (rng.normal(size=200) * 10.0 ** rng.integers(-322, 300, 200)).tolist()
    listed = ", ".join(map(DIALECTS[engine.dialect].write_real, numbers))
    assert list(engine.connection.execute(f"SELECT {listed}").fetchone()) == numbers


@settings(max_examples=25)
@given(
    st.lists(
        st.text(st.characters(min_codepoint=1, codec="utf-8"), min_size=1, max_size=12),
        min_size=3,
        max_size=3,
        unique=True,
    )
)
def test_any_text_stays_text(engine, texts):
    name, *levels = texts
    table = pl.DataFrame([pl.Series(f"c{name}", levels)])
    model = DecisionTreeClassifier().fit(table, np.array(levels[::-1], object))
    engine.load(table)
    assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == levels[::-1]


@settings(max_examples=20)
@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), st.integers(200, 10**9))
def test_times_of_any_age_turn_at_the_same_microsecond(engine, start, gap):
    for first in (start, start - datetime(1970, 1, 1)):
        table = pl.DataFrame({"x": [first, first + timedelta(microseconds=gap)]})
        model = DecisionTreeRegressor().fit(table, [0, 1])
        rows = pl.DataFrame({"x": [first + timedelta(microseconds=gap // 2 + n) for n in range(-50, 50)]})
        engine.load(rows)
        answers = engine.evaluate(export_sql(model, dialect=engine.dialect))
        assert answers == model.predict(rows).tolist()
        assert set(answers) == {0, 1}


def test_sqlite_reads_iso_times_in_any_form():
    model = DecisionTreeRegressor().fit(pl.DataFrame({"x": [datetime(2024, 3, d) for d in (1, 2)]}), [0, 1])
    before = ["2024-03-01", "2024-03-01T12:00", "2024-03-01T12:00:00.000Z", "2024-03-01 14:00+02:00"]
    after = ["2024-03-02", "2024-03-01T12:00:00.000001", "2024-03-01 07:00:00.1-05:00"]
    engine = SQLite()
    engine.load(pl.DataFrame({"x": before + after}))
    assert engine.evaluate(export_sql(model)) == [0] * len(before) + [1] * len(after)
    engine.connection.close()


@pytest.mark.parametrize(
    "zone",
    [
        "Z",
        "z",
        "+00",
        "+0000",
        "-03",
        "+0530",
        "-00:30",
        " -0945",
        "+05:53:28",
        " UTC",
        " GMT+0100",
        " +0530 IST",
        "+01:00[Europe/Paris]",
    ],
)
def test_sqlite_reads_a_zone_in_any_spelling(zone):
    offset = datetime.fromisoformat(
        "2024-01-01T00:00" + (re.findall(r"[+-][\d:]+", zone) or ["Z"])[0]
    ).utcoffset()
    table = pl.DataFrame({"x": [datetime(2024, 3, d, tzinfo=UTC) for d in (1, 2)]})
    model, noon = DecisionTreeRegressor().fit(table, [0, 1]), datetime(2024, 3, 1, 12) + offset
    after = noon + timedelta(microseconds=1)
    texts = [str(noon), f"{noon:%Y-%m-%dT%H:%M}", after.isoformat("t"), str(after).replace(".", ",")]
    engine = SQLite()
    engine.load(pl.DataFrame({"x": [text + zone for text in texts]}))
    assert engine.evaluate(export_sql(model)) == [0, 0, 1, 1]
    engine.connection.close()


def check_as_read(engine, model, sql_type, literals, train_on=slice(None)):
    """Against `predict` on the values as the driver hands them to Python."""
    engine.connection.execute("DROP TABLE IF EXISTS t")
    engine.connection.execute(f"CREATE TABLE t (row_id INTEGER, x {sql_type})")
    rows = ", ".join(f"({n}, '{literal}')" for n, literal in enumerate(literals))
    engine.connection.execute(f"INSERT INTO t VALUES {rows}")
    values = engine.ask("SELECT x FROM t ORDER BY row_id")
    training = values[train_on] * 3
    model.fit({"x": training}, [sorted(set(training)).index(value) % 2 for value in training])
    assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == model.predict({"x": values}).tolist()


@pytest.mark.parametrize("sql_type", ["REAL", "FLOAT8", "DECIMAL(20, 4)"])
@pytest.mark.parametrize("scale", [0.05, -0.001, 123456.7, 12345670.0])
@pytest.mark.parametrize(
    "model",
    [C45Classifier(prune=False), DecisionTreeClassifier(), ID3Classifier(categorical_features=["x"])],
    ids=lambda model: type(model).__name__,
)
def test_decimals_are_compared_as_python_reads_them(engine, model, sql_type, scale):
    check_as_read(engine, model, sql_type, [round(n * scale, 4) for n in range(1, 60)], slice(None, None, 2))


@pytest.mark.parametrize("trained", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("stored", [pl.Float32, pl.Float64])
def test_a_category_matches_in_either_precision(engine, trained, stored):
    table, y = pl.DataFrame({"x": np.arange(1, 20) / 10}), np.arange(19) % 3
    model = ID3Classifier(categorical_features=["x"]).fit(table.cast(trained), y)
    engine.load(table.cast(stored))
    assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == y.tolist()


def test_a_model_of_float32_keeps_its_cuts_on_real_columns(engine):
    table = pl.DataFrame({"x": np.arange(1, 40, dtype=np.float32).repeat(3) / 10})
    for model in (C45Classifier(prune=False), DecisionTreeClassifier()):
        model.fit(table, np.arange(len(table)) // 3 % 2)
        check(engine, probe(pickle.loads(pickle.dumps(model)), table))


@pytest.mark.parametrize("model", [C45Classifier(prune=False), ID3Classifier(categorical_features=["x"])])
def test_years_months_and_zoned_times_are_as_python_reads_them(engine, model):
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no such types")
    spans = [
        "1 year",
        "365 days 1 hour",
        "360 days 1 hour",
        "14 months",
        "425 days 1 second",
        "-2 years 3 days",
    ]
    check_as_read(engine, model, "INTERVAL", [*spans, "-727 days -1 hour", "1 month", "30 days 1 second"])
    check_as_read(engine, model, "TIMETZ", [f"{hour:02}:00:00+05" for hour in range(8, 14)])


def test_other_types_of_column(engine):
    table = pl.DataFrame({"n": [1, 2, 3, 4], "price": [0.1, 0.1, 0.3, 0.3], "mood": ["a", "b", "a", "c"]})
    run = engine.connection.execute
    run("DROP TABLE IF EXISTS t")
    if engine.dialect != "sqlite":
        run("CREATE TYPE feeling AS ENUM ('c', 'b', 'a')")
    run("CREATE TABLE t (row_id INTEGER, n SMALLINT, price DECIMAL(9, 2), mood feeling)")
    run("INSERT INTO t VALUES " + ", ".join(str((row[0], *row)) for row in table.rows()))
    for name in table.columns:
        model = DecisionTreeRegressor().fit(table.select(name), [1, 2, 4, 8])
        assert engine.evaluate(export_sql(model, dialect=engine.dialect)) == model.predict(table).tolist()


def test_columns_named_as_the_votes_are(engine):
    table = gappy().select(column1="wide", column2="job", column3="count", votes="narrow")
    check(engine, fit(RandomForestClassifier(3, max_depth=3, random_state=0), table))
    check(engine, fit(C45Classifier(min_cases=20), table))


def test_given_names_and_classes_that_are_dates(engine):
    model = DecisionTreeClassifier().fit([[0], [1]], [date(2024, 1, 1), date(2025, 1, 1)])
    engine.load(pl.DataFrame({"my x": [1, 0]}))
    options = {"dialect": engine.dialect, "feature_names": ["my x"]}
    assert engine.evaluate(export_sql(model, **options)) == ["2025-01-01", "2024-01-01"]
    assert engine.evaluate(export_sql(model, class_names=["old", "new"], **options)) == ["new", "old"]
    assert engine.evaluate(export_sql(model, probability_of=model.classes_[0], **options)) == [0, 1]


def test_an_absent_column_is_an_error(engine):
    engine.load(pl.DataFrame({"other": [1.0]}))
    with pytest.raises(Exception, match="x0"):
        engine.evaluate(export_sql(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), dialect=engine.dialect))


def test_branches_that_agree_are_merged():
    model = DecisionTreeClassifier().fit([[0]] * 3 + [[1]] * 3 + [[2]], list("aab" + "aaa" + "b"))
    assert model.get_n_leaves() == 3
    assert export_sql(model, dialect="duckdb").count("THEN") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "dialect must be one of 'sqlite'"),
        ({"probability_of": "c"}, "probability_of must be one of classes_"),
        ({"output": 1}, "output must be below 1"),
        ({"output": -1}, "output must be an integer"),
        ({"feature_names": ["a\0", "b"]}, "NUL"),
        ({"class_names": ["a\ud800", "b"]}, "surrogate"),
        ({"feature_names": ["", "b"]}, "needs a name"),
        ({"feature_names": ["a", "A"], "dialect": "duckdb"}, "takes the columns 'a' and 'A' for one"),
        ({"feature_names": ["é" * 32, "é" * 31 + "à"], "dialect": "postgresql"}, "for one"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        export_sql(DecisionTreeClassifier().fit([[0, 0], [1, 0]], ["a", "b"]), **options)


def test_models_that_cannot_be_expressed(monkeypatch):
    with pytest.raises(ValueError, match="2 outputs"):
        export_sql(load_case("outputs").model)
    with pytest.raises(ValueError, match="needs a classifier"):
        export_sql(load_case("regressor").model, probability_of=1)
    with pytest.raises(ValueError, match="'x0' mixes types"):
        export_sql(ID3Classifier().fit(np.array([["a"], [1]], object), [0, 1]))
    with pytest.raises(ValueError, match="not fitted"):
        export_sql(RandomForestClassifier())
    with pytest.raises(TypeError, match="export_sql takes a fasttree tree"):
        export_sql("model")
    monkeypatch.setattr(query, "MAX_BLENDED_DEPTH", 2)
    with pytest.raises(ValueError, match="to a depth of 2"):
        export_sql(load_case("c45").model)
    monkeypatch.setattr(query, "MAX_TREES", 5)
    with pytest.raises(ValueError, match="can add up 5 trees, but the forest has 6"):
        export_sql(load_case("forest").model)
    monkeypatch.setattr(query, "MAX_NODES", 500)
    with pytest.raises(ValueError, match="would hold 3 times"):
        export_sql(load_case("forest").model)
