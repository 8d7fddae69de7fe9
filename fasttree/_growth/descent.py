"""Work down a tree: all threads together on the few large nodes at the top, and then each on its own."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from fasttree._threads import TaskQueue


class Sized(Protocol):
    @property
    def n_rows(self) -> int: ...


Node = TypeVar("Node", bound=Sized)


def descend(
    root: Node,
    advance: Callable[[int | None, Node], Iterable[Node]],
    is_shared: Callable[[Node], bool],
    cancel: Callable[[], None],
    n_threads: int,
) -> None:
    """`advance(thread, node)` gives the nodes that follow from one. For a shared node, no thread is named."""
    frontier, waiting = [root], []
    while frontier:
        node = frontier.pop()
        if is_shared(node):
            frontier += advance(None, node)
        else:
            waiting.append(node)
    TaskQueue(advance, waiting, lambda node: -node.n_rows, cancel).drain(n_threads)
