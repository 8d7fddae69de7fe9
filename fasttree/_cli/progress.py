"""Progress bars, which only a terminal gets."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from fasttree._cli import messages


def is_watched() -> bool:
    return sys.stderr.isatty()


@contextmanager
def progress(action: str, total: int | None, unit: str, **style: Any) -> Iterator[Callable[[int], object]]:
    """Gives a function that takes how much is done."""
    if not is_watched():
        yield lambda n_done: None
        return
    from tqdm import tqdm

    is_scaled = unit in ("B", " rows")
    with tqdm(desc=action, total=total, unit=unit, unit_scale=is_scaled, leave=False, **style) as bar:
        messages.open_bars.append(bar)
        try:
            yield lambda n_done: bar.update(n_done - bar.n)
        finally:
            messages.open_bars.remove(bar)


def status(action: str) -> AbstractContextManager[object]:
    """A line without a bar, for work of which no share is known."""
    return progress(action, None, "", bar_format="{desc} ...")
