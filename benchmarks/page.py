"""Fill docs/benchmarks.md and the README from saved results, between <!-- name --> and <!-- /name -->."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from chart import Bar, draw_chart
from contenders import OURS
from results import Result, Results, show_difference, show_number, show_ratio, show_seconds
from splits import ROOT
from workloads import GROWTH_OPTIONS, GROWTH_ROWS, Figure

from fasttree._benchmark.contenders import LABELS

RESULTS = ROOT / "benchmarks/results.json"
PAGE = ROOT / "docs/benchmarks.md"
README = ROOT / "README.md"
CHART = ROOT / "docs/images/benchmarks.svg"
BLOCK = re.compile(r"^(<!-- ([\w-]+) -->\n).*?^(<!-- /\2 -->)$", re.MULTILINE | re.DOTALL)
# fasttree is listed as behind past these. The page states them.
SCORE_MARGIN = 0.003
MEMORY_RATIO, MEMORY_BYTES = 1.5, 20e6
PEER_NAMES = {
    "built-in": "Built in",
    "j48": "J48",
    "lightgbm": "LightGBM",
    "lightgbm-quantized": "LightGBM, quantized",
    "onedal": "oneDAL",
    "sklearn": "scikit-learn",
    "sklearn-hist": "HistGradientBoosting",
    "sksurv": "scikit-survival",
    "xgboost": "XGBoost",
}
TIMES = "\N{MULTIPLICATION SIGN}"
NOT_REACHED = "Score not reached"
NOT_MEASURED = "Not measured."


class Row(NamedTuple):
    title: str
    workload: str
    peers: tuple[str, ...] = ()  # Shown besides the fastest.
    figure: Figure = "fit"


class Section(NamedTuple):
    title: str
    rows: list[Row]


SECTIONS = {
    "trees": Section(
        "One tree",
        [
            Row("Synthetic, 255 bins", "synthetic-10", ("lightgbm",)),
            Row("Synthetic, exact", "exact-10", ("lightgbm", "sklearn")),
            Row("Synthetic, exact, full", "exact-full"),
            Row("covertype, exact, full", "exact-covertype"),
            Row("flights_delay, 255 bins", "flights-10"),
            Row("flights_delay_minutes, 255 bins", "minutes-10"),
            Row("iris, exact, full", "iris"),
        ],
    ),
    "forests": Section(
        "Forests",
        [
            Row("Synthetic", "forest-synthetic"),
            Row("covertype", "forest-covertype"),
            Row("flights_delay", "forest-flights"),
            Row("flights_delay_minutes", "forest-minutes"),
            Row("adult", "forest-adult"),
            Row("diabetes130", "forest-diabetes"),
            Row("california_housing, 100 trees", "forest-california", ("sklearn",)),
            Row("26 classes, 100 trees", "forest-classes", ("sklearn",)),
        ],
    ),
    "fastforest": Section(
        "Beside fastforest",
        [
            Row("adult", "match-adult"),
            Row("california_housing", "match-california"),
            Row("flights_delay", "match-flights"),
        ],
    ),
    "prediction": Section(
        "Prediction",
        [
            Row("Tree, synthetic", "synthetic-10", figure="predict"),
            Row("Forest, synthetic", "forest-synthetic", figure="predict"),
            Row("Forest, flights_delay", "forest-flights", figure="predict"),
            Row("Forest, adult", "forest-adult", figure="predict"),
            Row("Tree, one row", "synthetic-10", figure="row"),
            Row("Forest, one row", "forest-classes", figure="row"),
            Row("Forest, one row of adult", "forest-adult", figure="row"),
        ],
    ),
    "shapes": Section(
        "Awkward shapes",
        [
            Row("Wide", "shape-wide"),
            Row("1,000 classes", "shape-classes"),
            Row("A class a row", "shape-singletons"),
            Row("100,000 categories", "shape-categories"),
            Row("Tiny, all categories", "shape-survey"),
            Row("90% missing", "shape-missing"),
            Row("Sparse, 99% zeros", "shape-sparse"),
            Row("Text, depth 30", "text-tree"),
            Row("Text, 10 full trees", "text-forest"),
        ],
    ),
    "more": Section(
        "Other jobs",
        [
            Row("Lookahead, depth 4", "lookahead"),
            Row("SHAP", "shap", ("shap",), "predict"),
            Row("Boosting, synthetic", "boosting-synthetic"),
            Row("Boosting, diabetes130", "boosting-diabetes"),
            Row("Own squared error", "own-squares"),
            Row("Own uplift", "own-uplift"),
            Row("Own survival", "own-survival"),
            Row("C4.5, adult", "c45-adult"),
        ],
    ),
}
HEADLINE = [
    Row("One tree of depth 10, 255 bins", "synthetic-10", ("lightgbm",)),
    Row("The same with an exact search, the default", "exact-10", ("lightgbm", "sklearn")),
    Row("A forest of 20 trees", "forest-synthetic", ("onedal",)),
    Row("The same on a frame with categories and gaps", "forest-flights", ("onedal",)),
]
BINNING = ("synthetic-10", "synthetic-10-binned")


def list_workloads() -> list[str]:
    shown = [row.workload for section in SECTIONS.values() for row in section.rows]
    growing = [f"{name}-{n_rows}" for name in GROWTH_OPTIONS for n_rows in GROWTH_ROWS]
    return list(dict.fromkeys([*BINNING, *shown, *growing]))


def list_measured(rows: Iterable[Row], results: Results) -> Iterator[tuple[Row, Result]]:
    for row in rows:
        if (result := results.workloads.get(row.workload)) and OURS in result.runs and result.list_peers():
            yield row, result


def name_peer(peer: str) -> str:
    return PEER_NAMES.get(peer, peer)


def tabulate(
    headers: Sequence[str], rows: Sequence[Sequence[str]], text_columns: Sequence[int] = (0,)
) -> str:
    if not rows:
        return NOT_MEASURED
    rule = "|".join("---" if column in text_columns else "---:" for column in range(len(headers)))
    first, *others = (f"| {' | '.join(cells)} |" for cells in [headers, *rows])
    return "\n".join([first, f"|{rule}|", *others])


def tabulate_section(section: Section, results: Results) -> str:
    lines = []
    for row, result in list_measured(section.rows, results):
        n_rows = {"fit": result.n_rows, "predict": result.n_held_out, "row": 1}[row.figure]
        title = f"{row.title}, {result.n_trees} trees" if result.n_trees else row.title
        own = [title, f"{n_rows:,}{TIMES}{result.n_columns:,}", show_seconds(result.median(OURS, row.figure))]
        fastest, *others = result.list_peers(row.figure)
        for peer in (fastest, *(peer for peer in others if peer in row.peers)):
            seconds = show_seconds(result.median(peer, row.figure))
            ratio = show_ratio(result.ratio(peer, row.figure)) if result.is_matched else NOT_REACHED
            lines.append(
                [*own, name_peer(peer), seconds, ratio, show_difference(result.score_difference(peer))]
            )
            own = [""] * len(own)
    return tabulate(["Job", "Size", "fasttree", "Peer", "Time", "Ratio", "Score difference"], lines, (0, 3))


def tabulate_headline(results: Results) -> str:
    lines = []
    for row, result in list_measured(HEADLINE, results):
        peers = [peer for peer in row.peers if peer in result.runs]
        ratios = ", ".join(f"{show_ratio(result.ratio(peer))}{TIMES} {name_peer(peer)}" for peer in peers)
        size = f"{result.n_rows:,}{TIMES}{result.n_columns:,}"
        lines.append([row.title, size, show_seconds(result.median(OURS)), ratios])
    return tabulate(["Job", "Size", "fasttree", "Speed-up"], lines, (0, 3))


def tabulate_binning(results: Results) -> str:
    names, lines = (OURS, "lightgbm"), []
    raw, binned = map(results.workloads.get, BINNING)
    if raw and binned and set(names) <= set(raw.runs) & set(binned.runs):
        for name in names:
            whole, rest = raw.median(name), binned.median(name)
            lines.append(
                [name_peer(name), show_seconds(whole), show_seconds(rest), f"{1 - rest / whole:.0%}"]
            )
        lines.append(["Ratio", *(show_ratio(result.ratio("lightgbm")) for result in (raw, binned)), ""])
    return tabulate(["", "Raw table", "Already binned", "Binning's share"], lines)


def tabulate_growth(results: Results) -> str:
    lines = []
    for name, options in GROWTH_OPTIONS.items():
        if growth := results.find_growth(name):
            small, large, was_stopped = growth
            written = ", ".join(f'`{option}="{value}"`' for option, value in options.items())
            figures = (
                f"{'Over ' * was_stopped}{text}" for text in (show_seconds(large), show_ratio(large / small))
            )
            lines.append([written, show_seconds(small), *figures])
    return tabulate(
        ["Full tree, synthetic", *(f"{n_rows:,} rows" for n_rows in GROWTH_ROWS), "Growth"], lines
    )


def describe_lookahead(results: Results) -> str:
    gains = {table: ahead - greedy for table, (greedy, ahead) in results.lookahead.items()}
    if not gains:
        return NOT_MEASURED
    least, most = min(gains, key=gains.__getitem__), max(gains, key=gains.__getitem__)
    return (
        f"Over {len(gains)} tables, `lookahead=1` changes the score at depth 4 by "
        f"{show_difference(statistics.fmean(gains.values()))} on average,\n"
        f"from {show_difference(gains[least])} on {least} to {show_difference(gains[most])} on {most}."
    )


def tabulate_criteria(results: Results) -> str:
    found, lines = results.criteria, []
    for key, label in LABELS.items() if found else ():
        setting = {"contender": key, "n_classes": 2, "n_bins": 255}
        kernel = next(kernel for kernel in found["kernels"] if setting.items() <= kernel.items())
        quality, fit = found["quality"][key], show_seconds(found["fits"][key]["seconds"]["median"])
        threshold = f"{show_number(kernel['nanoseconds']['median'])} ns"
        lines.append([label, threshold, fit, f"{quality['accuracy']:.4f}", f"{quality['n_leaves']:,}"])
    return tabulate(["Criterion", "Scoring a threshold", "Fit", "Accuracy", "Leaves"], lines)


def list_shortfalls(row: Row, result: Result) -> Iterator[tuple[str, str, str, str]]:
    """The respect, our figure, and the best peer with its figure. Peers that the tables omit count too."""
    peers = result.list_peers(row.figure)
    if result.ratio(peers[0], row.figure) < 1 and result.is_matched:
        ours, theirs = (show_seconds(result.median(name, row.figure)) for name in (OURS, peers[0]))
        yield "Time", ours, peers[0], theirs
    if row.figure != "fit":
        return
    best = max(peers, key=result.score)
    if result.score_difference(best) < (-SCORE_MARGIN if result.is_matched else 0):
        yield "Score", f"{result.score(OURS):.3f}", best, f"{result.score(best):.3f}"
    added = result.find_added_bytes()
    least = min(added, key=added.__getitem__, default=None)
    if least and added[OURS] > max(MEMORY_RATIO * added[least], added[least] + MEMORY_BYTES):
        yield "Memory", f"{added[OURS] / 1e6:.0f} MB", least, f"{added[least] / 1e6:.0f} MB"


def tabulate_shortfalls(results: Results) -> str:
    measured = [(s.title, *pair) for s in SECTIONS.values() for pair in list_measured(s.rows, results)]
    lines = [
        [respect, f"{title}: {row.title}", ours, name_peer(peer), theirs]
        for title, row, result in measured
        for respect, ours, peer, theirs in list_shortfalls(row, result)
    ]
    if measured and not lines:
        return "This run found none."
    lines.sort(key=lambda line: line[0], reverse=True)
    return tabulate(["In", "Job", "fasttree", "Peer", "Its figure"], lines, (0, 1, 3))


def describe_setup(results: Results) -> str:
    if not (setup := results.setup):
        return NOT_MEASURED
    sentences = [
        f"One run on {setup['date']}, with {setup['threads']} threads on {setup['machine']}.",
        f"{', '.join([setup['system'], *setup['versions']])}.",
    ]
    if setup["max_rows"]:
        sentences.insert(0, f"**A trial on tables cut to {setup['max_rows']:,} rows.**")
    absent = [name for name in list_workloads() if name not in results.workloads]
    for name, result in results.workloads.items():
        absent += [
            f"{peer} on {name}" for peer in result.stopped | result.failures if peer not in result.runs
        ]
    if absent:
        sentences.append(f"Not measured or not finished: {', '.join(absent)}.")
    return "\n".join(sentences)


def list_bars(section: Section, results: Results) -> Iterator[Bar]:
    for row, result in list_measured(section.rows, results):
        peer = result.list_peers(row.figure)[0]
        ratio = result.ratio(peer, row.figure)
        if result.is_matched:
            yield Bar(row.title, ratio, f"{show_ratio(ratio)}{TIMES} {name_peer(peer)}")
        else:
            yield Bar(row.title, 1, NOT_REACHED)


def fill(text: str, results: Results) -> str:
    blocks = {name: tabulate_section(section, results) for name, section in SECTIONS.items()} | {
        "setup": describe_setup(results),
        "headline": tabulate_headline(results),
        "binning": tabulate_binning(results),
        "growth": tabulate_growth(results),
        "lookahead": describe_lookahead(results),
        "criteria": tabulate_criteria(results),
        "behind": tabulate_shortfalls(results),
    }
    return BLOCK.sub(lambda block: f"{block[1]}\n{blocks[block[2]]}\n\n{block[3]}", text)


def write(results: Results) -> None:
    # A trial's figures stay out of the README, where nothing would say what they are.
    paths = [PAGE] if results.setup["max_rows"] else [PAGE, README]
    for path in paths:
        path.write_text(fill(path.read_text("utf-8"), results), "utf-8")
    draw_chart({section.title: list(list_bars(section, results)) for section in SECTIONS.values()}, CHART)
    print(f"Wrote {', '.join(map(str, paths))} and {CHART}.")
