"""The benchmark command of a checkout: its rounds, its scores and the page that it writes."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

pytest.importorskip("matplotlib")

import compare
import page
import rounds
import splits
from contenders import CONTENDERS, OURS
from results import Result, Results, show_difference, show_ratio, show_seconds
from setting import Setting
from workloads import TARGETS, WORKLOADS

SETUP = {
    "date": "2001-02-03",
    "machine": "an abacus",
    "system": "Linux",
    "versions": ["fasttree 1.2"],
    "threads": 2,
    "max_rows": None,
}


def make_runs(*seconds, score=0.9, added=1e6):
    return [
        {"fit": s, "predict": s / 10, "row": s / 1e5, "score": score, "added_bytes": added} for s in seconds
    ]


def make_result(ours, **peers):
    return Result(1000, 28, 250, {OURS: ours, **peers})


def read_block(name, **workloads):
    results = Results(SETUP, {name.replace("_", "-"): result for name, result in workloads.items()})
    return page.fill(f"<!-- {name} -->\nold\n<!-- /{name} -->", results).splitlines()[2:-2]


@pytest.fixture
def whole_run():
    workloads = {
        name: make_result(make_runs(1), **{peer: make_runs(3) for peer in WORKLOADS[name].peers})
        for name in page.list_workloads()
    }
    return Results(SETUP, workloads, {"adult": [0.8, 0.81], "eeg": [0.6, 0.65]})


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ("PAGE", "README", "CHART", "RESULTS"):
        path = getattr(page, name)
        (tmp_path / path.name).write_bytes(path.read_bytes())
        monkeypatch.setattr(page, name, tmp_path / path.name)


def test_the_page_holds_the_saved_results():
    text = page.PAGE.read_text("utf-8")
    assert page.fill(text, Results.load(page.RESULTS)) == text


def test_every_row_and_target_names_what_is_measured():
    rows = [*page.HEADLINE, *(row for section in page.SECTIONS.values() for row in section.rows)]
    wanted = [(row.workload, row.peers, row.figure) for row in rows]
    for name, peers, figure in wanted + [(t.workload, [t.peer], t.figure) for t in TARGETS]:
        assert name in page.list_workloads()
        assert set(peers) <= set(WORKLOADS[name].peers) and figure in WORKLOADS[name].figures
    assert all(set(work.peers) <= set(CONTENDERS[work.kind]) for work in WORKLOADS.values())


def test_the_page_says_where_every_public_table_is_from():
    sources = re.findall(r"\w+", page.PAGE.read_text("utf-8").partition("## Public tables")[2])
    tables = {work.table.removesuffix("-30") for work in WORKLOADS.values() if splits.is_public(work.table)}
    assert not {*tables, *compare.lookahead.GAIN_TABLES} - {"synthetic", *sources}


def test_a_row_has_medians_and_the_fastest_peer_first():
    peers = {"lightgbm": make_runs(9, 6, 7, score=0.91), "onedal": make_runs(1.5), "xgboost": make_runs(8)}
    assert read_block("trees", synthetic_10=make_result(make_runs(0.9, 0.25, 0.2), **peers))[2:] == [
        f"| Synthetic, 255 bins | 1,000{page.TIMES}28 | 250 ms | oneDAL | 1.50 s | 6.0 | +0.0000 |",
        "|  |  |  | LightGBM | 7.00 s | 28 | \N{MINUS SIGN}0.0100 |",
    ]


def test_the_share_of_binning():
    raw, binned = (make_result(make_runs(a), lightgbm=make_runs(b)) for a, b in [(0.1, 2), (0.04, 0.2)])
    assert read_block("binning", synthetic_10=raw, synthetic_10_binned=binned)[2:] == [
        "| fasttree | 100 ms | 40.0 ms | 60% |",
        "| LightGBM | 2.00 s | 200 ms | 90% |",
        "| Ratio | 20 | 5.0 |  |",
    ]


def test_every_kind_of_loss_is_listed_even_to_a_peer_that_has_no_row():
    ours = make_runs(2, added=90e6)
    result = make_result(ours, onedal=make_runs(1, added=80e6), lightgbm=make_runs(5, score=0.95, added=9e6))
    assert read_block("behind", flights_10=result)[2:] == [
        "| Time | One tree: flights_delay, 255 bins | 2.00 s | oneDAL | 1.00 s |",
        "| Score | One tree: flights_delay, 255 bins | 0.900 | LightGBM | 0.950 |",
        "| Memory | One tree: flights_delay, 255 bins | 90 MB | LightGBM | 9 MB |",
    ]
    close = make_result(ours, onedal=make_runs(2.1, score=0.902, added=80e6))
    assert read_block("behind", flights_10=close) == ["This run found none."]


def test_a_peer_whose_memory_is_unknown_is_reported(capsys):
    result = make_result(make_runs(1), j48=[{"fit": 30, "score": 0.9}])
    compare.report("c45-adult", result)
    assert re.search(r"j48 .* 30.00x +0.9000", capsys.readouterr().out)
    assert read_block("behind", c45_adult=result) == ["This run found none."]


def test_a_score_that_was_not_reached_gets_no_ratio():
    result = make_result(make_runs(1), fastforest=make_runs(50, score=0.901))
    result.n_trees, result.is_matched = 256, False
    assert "| fastforest | 50.0 s | Score not reached |" in read_block("fastforest", match_adult=result)[2]
    assert read_block("behind", match_adult=result)[2].startswith("| Score |")


def test_what_was_stopped_or_absent_is_said():
    stopped = Result(1000, 28, 250, stopped={OURS: 100})
    block = read_block("growth", interval_10000=make_result(make_runs(2)), interval_100000=stopped)
    assert block[2].endswith("| 2.00 s | Over 100 s | Over 50 |")
    alone = Result(1000, 28, 250, {OURS: make_runs(1)}, failures={"onedal": "is not installed"})
    assert read_block("forests", forest_adult=alone) == ["Not measured."]
    assert re.search("forest-flights.*onedal on forest-adult", read_block("setup", forest_adult=alone)[-1])


@pytest.mark.usefixtures("checkout")
def test_rewriting_changes_only_the_blocks_and_is_repeatable(whole_run):
    paths = page.PAGE, page.README, page.CHART
    before = [page.BLOCK.sub("", path.read_text("utf-8")) for path in paths[:2]]
    whole_run.save(page.RESULTS)
    compare.main(["--rewrite"])
    written = [path.read_text("utf-8") for path in paths]
    assert [page.BLOCK.sub("", text) for text in written[:2]] == before
    assert "an abacus" in written[0] and "by +0.0300 on average" in written[0]
    assert not re.search(r"(?i)missed|narrowly|\.\./shared", written[0])
    assert f"3.0{page.TIMES} LightGBM" in written[1]
    assert f"3.0{page.TIMES} oneDAL" in "".join(ElementTree.fromstring(written[2]).itertext())
    compare.main(["--rewrite"])
    assert [path.read_text("utf-8") for path in paths] == written


@pytest.mark.usefixtures("checkout")
def test_results_are_saved_as_they_come_and_a_run_is_resumed(monkeypatch):
    measured = []

    def run(runner, workload):
        measured.append(workload)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return make_result(make_runs(1))

    monkeypatch.setattr(rounds.Runner, "run", run)
    monkeypatch.setattr(compare, "find_version", lambda module, arguments: f"{module} 1")
    monkeypatch.setattr(compare, "compare_criteria", lambda arguments: {})
    monkeypatch.setattr(compare.lookahead, "measure_gain", lambda *arguments: {})
    readme = page.README.read_bytes()
    with pytest.raises(SystemExit, match="--resume"):
        compare.main(["--page", "--max-rows=50"])
    assert list(Results.load(page.RESULTS).workloads) == page.list_workloads()[:2]
    with pytest.raises(SystemExit, match="max_rows"):
        compare.main(["--resume"])
    compare.main(["--resume", "--max-rows=50"])
    assert len(measured) == len(page.list_workloads()) + 1
    assert "A trial" in page.PAGE.read_text("utf-8") and page.README.read_bytes() == readme


def test_rounds_alternate_and_drop_the_slow(tmp_path, monkeypatch):
    seconds, order = {OURS: 1, "lightgbm": 5, "xgboost": 4, "sklearn-hist": 3, "onedal": 20}, []
    monkeypatch.setattr(rounds, "find_version", lambda *arguments: "any")
    monkeypatch.setattr(rounds, "find_python", lambda *arguments: "python")

    def run_once(job, python, max_seconds):
        order.append((job.contender, job.setting.seed))
        return make_runs(seconds[job.contender])[0]

    monkeypatch.setattr(rounds, "run_once", run_once)
    rounds.Runner(compare.parse_arguments(["--max-rows=50", "--rounds=2"]), tmp_path).run(
        WORKLOADS["synthetic-10"]
    )
    assert order == [*((name, 0) for name in seconds), (OURS, 1), ("lightgbm", 1), ("sklearn-hist", 1)]


def test_a_peer_gets_only_the_jobs_that_it_can_do():
    arguments = compare.parse_arguments(["exact-10", "exact-full", "--peers", "xgboost", "onedal", "j48"])
    chosen = compare.choose_workloads(arguments)
    assert [workload.peers for workload in chosen.values()] == [("xgboost", "onedal"), ("onedal",)]


def test_a_fresh_process_scores_as_this_one_does(tmp_path):
    workload = WORKLOADS["synthetic-10"]._replace(peers=(), figures=("fit",))
    # A sanitizer's shadow memory counts towards the cap.
    arguments = compare.parse_arguments(["--max-rows=500", "--rounds=1", "--max-gigabytes=1e9"])
    runner = rounds.Runner(arguments, tmp_path)
    split = splits.load_split("synthetic", 500, tmp_path, 500)
    model = CONTENDERS["tree"][OURS].make(Setting(10, 255, 2, 1)).fit(split.X, split.y)
    assert runner.run(workload).score(OURS) == model.score(split.X_held_out, split.y_held_out)


def test_the_count_of_trees_is_the_first_that_reaches_the_score(tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "TREE_COUNTS", (1, 4, 32))
    split, setting = splits.load_split("synthetic", 1000, tmp_path, 1000), Setting(None, 255, 2, 1)
    forest = CONTENDERS["forest"][OURS].make(setting._replace(n_trees=32, seed=rounds.SEARCH_SEED))
    score = forest.fit(split.X, split.y).score(split.X_held_out, split.y_held_out)
    found = [rounds.count_trees_to(wanted, setting, split) for wanted in (0, score, score + 1e-9)]
    assert found == [(1, True), (32, True), (32, False)]


def test_scores_are_scikit_learn_s():
    metrics, generator = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    labels, amounts = generator.integers(2, size=200), generator.normal(size=200)
    guesses = (amounts + labels).round(1)
    area = metrics.roc_auc_score(labels, guesses)
    assert splits.auc(guesses, labels) == pytest.approx(area)
    assert splits.concordance(guesses, np.column_stack([1 - labels, labels])) == pytest.approx(area)
    assert splits.accuracy_or_r2(guesses, amounts) == pytest.approx(metrics.r2_score(amounts, guesses))


def test_figures_round_into_the_next_unit():
    assert [show_seconds(s) for s in (0.9999, 0.00099996, 3.4e-6, 125)] == [
        "1.00 s",
        "1.00 ms",
        "3.40 µs",
        "125 s",
    ]
    assert [show_ratio(ratio) for ratio in (0.5, 9.94, 9.96, 1234.4)] == ["0.50", "9.9", "10", "1,234"]
    assert show_difference(-1e-9) == "+0.0000"


@pytest.mark.parametrize(
    "words", ["iris --page", "nothing", "--rounds 0", "--jar absent", "--peer-python absent"]
)
def test_bad_options_are_refused(words, capsys):
    with pytest.raises(SystemExit):
        compare.parse_arguments(words.split())
    assert "error:" in capsys.readouterr().err
