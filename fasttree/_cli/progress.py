"""Progress bars, which only a terminal gets."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fasttree._cli import messages


def is_watched() -> bool:
    return sys.stderr.isatty()


@contextmanager
def progress(action: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Gives a function that takes how much is done."""
    if not is_watched():
        yield lambda n_done: None
        return
    from tqdm import tqdm

    with tqdm(desc=action, total=total, unit=unit, unit_scale=unit in ("B", " rows"), leave=False) as bar:
        messages.open_bars.append(bar)
        try:
            yield lambda n_done: bar.update(n_done - bar.n)
        finally:
            messages.open_bars.remove(bar)
