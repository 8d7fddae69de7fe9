import json

import pytest

import fasttree

# 30% of the free plan leave, and 5% of the other.
TABLE = "plan,left\n" + "free,yes\n" * 30 + "free,no\n" * 70 + "team,yes\n" * 10 + "team,no\n" * 190


@pytest.mark.parametrize("algorithm", ["cart", "id3", "forest"])
def test_costs_go_from_training_to_evaluation(model_of, succeed, write, algorithm):
    model, table = model_of(TABLE, "--costs", "yes=8", "--algorithm", algorithm), write(TABLE)
    assert fasttree.load(model).costs == {("yes", "no"): 8}
    result = json.loads(succeed("evaluate", model, table, "--json").out)
    assert result["mean_cost"] == pytest.approx((70 + 8 * 10) / 300)
    assert result["baseline_mean_cost"] == pytest.approx(260 / 300)
    assert "Mean cost" in succeed("evaluate", model, table).out
    assert "Mean cost" not in succeed("evaluate", model, table, "--costs", "none").out
    for flags, n_yes in [((), 100), (("--costs", "yes:no=100,no:yes=2"), 300), (("--costs", "none"), 0)]:
        assert succeed("predict", model, table, *flags).out.count("yes") == n_yes
    sql = "show", model, "--format", "sql"
    assert succeed(*sql).out != succeed(*sql, "--costs", "none").out
    unknown = succeed("evaluate", model, write(TABLE + "free,maybe\n"), "--json")
    assert json.loads(unknown.out)["mean_cost"] == result["mean_cost"] and "leaves out" in unknown.err


def test_training_reports_the_held_out_cost(succeed, write):
    command = "train", write(TABLE), "--target", "left", "--costs", "yes=8"
    score = json.loads(succeed(*command, "--json").out)["held_out"]
    assert score["mean_cost"] < score["baseline_mean_cost"]
    assert f"Held-out mean cost: {score['mean_cost']:.4g}\n" in succeed(*command, "--algorithm", "cart").out


def test_a_class_may_have_any_name_and_be_held_out(succeed, write, tmp_path):
    table = write('x,y\n1,<=50K\n2,<=50K\n3,"a:b, c"\n4,>50K\n')
    for seed in range(4):
        flags = "--costs", "a:b, c:<=50K=2.5, >50K=-1e1", "--seed", seed, "-o", tmp_path / "model"
        succeed("train", table, "--target", "y", *flags)
    assert fasttree.load(tmp_path / "model").costs == {
        ("a:b, c", "<=50K"): 2.5,
        (">50K", "<=50K"): -10,
        (">50K", "a:b, c"): -10,
    }


@pytest.mark.parametrize("flags", [(), ("--class-weight", "balanced")])
@pytest.mark.parametrize("rare", ["yes", "gone"])
def test_the_focus_is_on_the_rarer_of_two_classes(model_of, succeed, write, rare, flags):
    model = model_of(TABLE.replace("yes", rare), *flags)
    for format in ("text", "rules", "svg", "html", "dot"):
        assert f"robability of {rare}" in succeed("show", model, "--format", format).out
    assert "probability of no" in succeed("show", model, "--focus", "no").out
    assert "probability of" not in succeed("show", model, "--no-focus").out
    reason = succeed("predict", model, write("plan\nfree\n"), "--shap").out
    assert "(+0." in reason and f"towards {rare}" in reason


def test_mistakes_in_the_flags_are_named(fail, write):
    train = "train", write(TABLE), "--target", "left"
    assert "such as yes=8" in fail(*train, "--costs", "8", code=2)
    assert "'maybe:no' is neither a class nor" in fail(*train, "--costs", "maybe:no=8")
    assert "--focus must name a class" in fail(*train, "--focus", "maybe")
    amounts = "train", write("x,y\n1,0.5\n2,1.5\n", "amounts.csv"), "--target", "y"
    for flag, value in [("--costs", "1=8"), ("--focus", "1")]:
        assert f"{flag} needs a model that predicts classes" in fail(*amounts, flag, value)


def test_long_lists_are_folded_in_reports_and_whole_in_files(model_of, succeed, tmp_path):
    model = model_of("code,y\n" + "".join(f"c{n},{n % 2}\n" for n in range(400)) * 9)
    shown = succeed("show", model)
    assert "... 195 more}" in shown.out and "--show-categories all" in shown.err
    succeed("show", model, "-o", tmp_path / "tree.txt")
    for flags in (("--show-categories", "all"), ("--format", "text")):
        assert succeed("show", model, *flags).out == (tmp_path / "tree.txt").read_text() != shown.out


def test_weighted_figures_say_so(succeed, write, tmp_path):
    rows = "".join(f"{n % 2},{'ab'[n % 3 == 0]},{{{n + 1}}}\n" for n in range(30))
    table = write(f"@relation r\n@attribute x numeric\n@attribute y {{a,b}}\n@data\n{rows}", "table.arff")
    trained = succeed("train", table, "--target", "y", "-o", tmp_path / "model").out
    assert "Held-out weighted accuracy" in trained and "weighted probability" in trained
    evaluated = succeed("evaluate", tmp_path / "model", table).out
    assert "Accuracy, weighted" in evaluated and "Weighted recall" in evaluated
