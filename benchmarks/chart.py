"""The chart of docs/benchmarks.md: a bar for each job, from a ratio of 1 to fasttree's."""

from pathlib import Path
from typing import NamedTuple

# With no background, these read on white and on near black.
INK, AHEAD, BEHIND = "#747d88", "#2f81f7", "#d9730d"
WIDTH_INCHES, LINE_INCHES, MARGIN_INCHES = 8, 0.19, 0.7
# The axis goes this many times past the longest bar, to leave room for its note.
NOTE_ROOM = 6
STYLE = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "fasttree",  # The same results give the same file.
    **dict.fromkeys(("text.color", "xtick.color", "ytick.color"), INK),
}


class Bar(NamedTuple):
    title: str
    ratio: float
    note: str


def draw_chart(groups: dict[str, list[Bar]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    lines: list[Bar | str] = []
    for heading, bars in groups.items():
        lines += ["", heading, *bars] if bars else []
    ratios = [1, *(bar.ratio for bars in groups.values() for bar in bars)]
    with rc_context(STYLE):
        figure = Figure((WIDTH_INCHES, MARGIN_INCHES + LINE_INCHES * len(lines)), layout="constrained")
        axes = figure.subplots()
        axes.set(xscale="log", xlim=(min(ratios) / 1.2, max(ratios) * NOTE_ROOM), ylim=(len(lines) + 0.1, 0))
        axes.set_yticks(range(len(lines)), [line if isinstance(line, str) else line.title for line in lines])
        for place, (line, label) in enumerate(zip(lines, axes.get_yticklabels(), strict=True)):
            if isinstance(line, str):
                label.set_fontweight("bold")
                continue
            axes.barh(place, line.ratio - 1, 0.7, left=1, color=AHEAD if line.ratio > 1 else BEHIND)
            end, color = (max(line.ratio, 1), place), INK if line.ratio > 1 else BEHIND
            axes.annotate(line.note, end, (4, 0), textcoords="offset points", va="center", color=color)
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.grid(axis="x", color=INK, alpha=0.2)
        axes.set_axisbelow(True)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title("The fastest peer's time over fasttree's, on a log scale", loc="left", weight="bold")
        figure.savefig(path, transparent=True, metadata={"Date": None} if path.suffix == ".svg" else None)
