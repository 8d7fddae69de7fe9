"""What crediting reads of a forest's trees. A forest does not store the values of splits, and working them
out takes far longer than explaining a row, so they are kept for the next call.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fasttree._forest.forest import Forest
from fasttree._forest.member import Member
from fasttree._kernels.prediction.traversal import Router
from fasttree._threads import count_threads, map_tasks

# For each forest: about five million nodes of two classes. The trees past it are unpacked on every call.
MAX_KEPT_BYTES = 1 << 28


class Ledger(NamedTuple):
    """Part of a `Tree`, under the same names."""

    parent: NDArray[np.int64]
    feature: NDArray[np.int64]
    value: NDArray[np.float64]
    n_features: int
    n_outputs: int
    max_n_classes: int
    router: Router

    @property
    def n_bytes(self) -> int:
        return self.parent.nbytes + self.feature.nbytes + self.value.nbytes + sys.getsizeof(self.router)


# Of each forest's first trees. They go when it does, and are no part of its file or pickle.
_KEPT: WeakKeyDictionary[Forest, list[Ledger]] = WeakKeyDictionary()


def open_ledgers(forest: Forest, batch_size: int, n_jobs: int | None) -> Iterator[list[Ledger]]:
    """Every tree's, in order: those that were kept by `batch_size`, and the rest one for each thread."""
    kept = _KEPT.get(forest, [])
    for first in range(0, len(kept), batch_size):
        yield kept[first : first + batch_size]
    if not (rest := forest.members[len(kept) :]):
        return
    # A new list, since another thread may be reading the old one.
    kept, room = kept.copy(), MAX_KEPT_BYTES - sum(ledger.n_bytes for ledger in kept)
    n_threads = count_threads(n_jobs, sum(member.node_count for member in rest))
    for first in range(0, len(rest), n_threads):
        ledgers = map_tasks(lambda _, member: _unpack(member), rest[first : first + n_threads], n_threads)
        for ledger in ledgers:
            if (room := room - ledger.n_bytes) >= 0:
                kept.append(ledger)
        yield ledgers
    _KEPT[forest] = kept


def _unpack(member: Member) -> Ledger:
    tree = member.rebuild_tree()
    return Ledger(
        tree.parent,
        tree.feature,
        tree.value,
        tree.n_features,
        tree.n_outputs,
        tree.max_n_classes,
        tree._router,
    )
