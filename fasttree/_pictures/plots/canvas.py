"""The axes that a plot is drawn on."""

from importlib.util import find_spec
from typing import Any

from fasttree._pictures.content.colours import CLASS_COLOURS, MUTED, TRACK

MAIN, ACCENT = CLASS_COLOURS[0], CLASS_COLOURS[5]
CHART_INCHES = (7.0, 4.2)


def require_matplotlib(caller: str) -> None:
    if find_spec("matplotlib") is None:
        raise ImportError(
            f"{caller} draws with matplotlib: pip install matplotlib. export_svg needs nothing."
        )


def find_axes(ax: Any) -> Any:
    """Those given; or the current ones if they are unused, as after `plt.figure()`; or None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    if pyplot.get_fignums() and not (pyplot.gca().has_data() or pyplot.gca().texts):
        return pyplot.gca()
    return None


def open_axes(inches: tuple[float, float]) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(figsize=inches, layout="constrained").add_subplot()


def open_chart(ax: Any, grid: str, inches: tuple[float, float] = CHART_INCHES) -> Any:
    ax = find_axes(ax) or open_axes(inches)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.grid(axis=grid, color=TRACK)
    ax.set_axisbelow(True)
    return ax
