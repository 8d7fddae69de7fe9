"""Compute X, y and the weights together, so that a step which reorders rows runs once for them all.

`frame.values` is a finished graph with its own copy of every step behind it. Steps on single partitions keep
their keys, and are shared once they are no longer fused. A shuffle has been cut down to the array's columns,
so it is shared only by going back to the frame. A source that selects its own columns has a read for each
selection, and these are joined into one.
"""

import operator
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import dask.array as da
from dask._task_spec import Alias, Task, TaskRef, convert_legacy_graph, cull
from dask.core import flatten
from dask.highlevelgraph import MaterializedLayer
from dask.tokenize import tokenize
from distributed import Future

from fasttree.dask._cluster import Cluster

Graph = dict[Any, Any]

# The names of the steps that put out a shuffle's or a join's partitions.
_SHUFFLE = re.compile(r"((disk|p2p|simple|task)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")


class Computation:
    def __init__(self, collections: dict[str, Any]) -> None:
        self._arrays = {name: own for name, own in collections.items() if isinstance(own, da.Array)}
        self._frames = {name: own for name, own in collections.items() if name not in self._arrays}
        self._converted: list[str] = []  # Arrays whose frames are computed in their place.
        self._graph: Graph = {}
        if len(collections) < 2:
            return
        frames = self._frames.values()
        if not self._arrays and (any(map(_may_shuffle, frames)) or not any(map(_selects_columns, frames))):
            return
        from_frames = [name for name, own in self._arrays.items() if _comes_from_frame(own)]
        if not (self._frames or from_frames):
            return
        optimized = self._arrays | {name: own.optimize() for name, own in self._frames.items()}
        graphs = {name: _unfuse(own) for name, own in optimized.items()}
        if len({_list_shuffles(graphs[name]) for name in (*self._frames, *from_frames)}) > 1:
            self._return_to_frames({name: graphs[name] for name in from_frames})
            return
        self._keys = {name: list(flatten(own.__dask_keys__())) for name, own in optimized.items()}
        wanted = [key for own in self._keys.values() for key in own]
        merged = {key: task for graph in graphs.values() for key, task in graph.items()}
        self._graph = cull(merged | _join_reads(merged), wanted)

    def _return_to_frames(self, graphs: dict[str, Graph]) -> None:
        frames = list(self._frames.values())
        for name, graph in graphs.items():
            self._frames[name] = _find_frame(self._arrays.pop(name), graph, frames)
            if self._frames[name] is None:
                raise ValueError(
                    f"{name} was made an array after a step such as merge or set_index, which Dask would run "
                    "again for it, with the rows in another order. Pass frames and series, without .values "
                    "or .to_dask_array(), or call persist() on the table first."
                )
            self._converted.append(name)

    def start(self, cluster: Cluster) -> dict[str, list[Future]]:
        """Each collection's partitions."""
        if self._graph:
            found = cluster.compute_graph(self._graph, list(self._keys.values()))
            return dict(zip(self._keys, found, strict=True))
        # The optimiser may give each frame a shuffle of its own, for just its columns and in another order.
        shares_shuffles = len(self._frames) > 1 and any(map(_may_shuffle, self._frames.values()))
        blocks: dict[str, list[Future]] = {}
        for group, compute in (
            (self._arrays, cluster.compute),
            (self._frames, cluster.compute_as_written if shares_shuffles else cluster.compute),
        ):
            if group:
                blocks.update(zip(group, compute(list(group.values())), strict=True))
        for name in self._converted:
            blocks[name] = [cluster.submit(_take_values, block) for block in blocks[name]]
        return blocks


def _take_values(block: Any) -> Any:
    from dask.dataframe.methods import values

    return values(block)


def _may_shuffle(frame: Any) -> bool:
    """Whether any step does more than read, or work on each partition. Dask keeps these classes private."""
    lineages = ({kind.__name__ for kind in type(step).__mro__} for step in frame.expr.walk())
    return any(lineage.isdisjoint(("IO", "Blockwise")) for lineage in lineages)


def _selects_columns(frame: Any) -> bool:
    """Whether a source is a function that takes `columns`."""
    return any(type(step).__name__ == "FromMapProjectable" for step in frame.expr.walk())


def _join_reads(graph: Graph) -> Graph:
    """Tasks by which the reads of one partition take their columns from a single call."""
    joined: Graph = {}
    if not any(map(_is_selecting_read, graph.values())):
        return joined
    for reads in _group_reads(graph):
        selections = {key: graph[key].kwargs.get("columns") for key in reads}
        if len(reads) < 2 or not any(_is_selecting_read(graph[key]) for key in reads):
            continue
        first = graph[reads[0]]
        function, options = _describe_call(first)
        if all(own is not None for own in selections.values()):
            options["columns"] = list(dict.fromkeys(name for own in selections.values() for name in own))
        whole = (f"read-{tokenize([key[0] for key in reads])}", *reads[0][1:])
        joined[whole] = Task(whole, function, *first.args, **options, _data_producer=True)
        for key, columns in selections.items():
            task = graph[key]
            if "_func" in task.kwargs:
                meta = task.kwargs["_meta"]
                joined[key] = Task(key, task.func, TaskRef(whole), columns, _func=_select, _meta=meta)
            else:
                joined[key] = Task(key, _select, TaskRef(whole), columns)
    return joined


def _is_selecting_read(task: Any) -> bool:
    """`from_array` calls the frame's class, whose `columns` are names to give and select nothing."""
    is_read = isinstance(task, Task) and task.data_producer and not isinstance(task.func, type)
    return is_read and isinstance(task.kwargs.get("columns"), list)


def _select(block: Any, columns: list[Any] | None) -> Any:
    return block if columns is None else block[columns]


def _group_reads(graph: Graph) -> Iterable[list[Any]]:
    """The keys of calls that differ only in `columns`. Equal calls within one source stay apart."""
    tokens: dict[int, str] = {}  # By identity, as every partition may be given the same large argument.
    repeats = Counter[Any]()
    groups = defaultdict(list)
    reads = (key for key, task in graph.items() if isinstance(task, Task) and task.data_producer)
    for key in sorted(key for key in reads if isinstance(key, tuple)):
        function, options = _describe_call(graph[key])
        parts = (function, *graph[key].args, *options.values())
        tokens.update((id(part), tokenize(part)) for part in parts if id(part) not in tokens)
        call = (*options, *(tokens[id(part)] for part in parts))
        repeats[key[0], call] += 1
        groups[call, repeats[key[0], call]].append(key)
    return groups.values()


def _describe_call(read: Task) -> tuple[Any, dict[str, Any]]:
    """Its function and options, less the columns. With `enforce_metadata`, Dask has wrapped the function."""
    options = {name: own for name, own in read.kwargs.items() if name not in ("columns", "_func", "_meta")}
    return read.kwargs.get("_func", read.func), options


def _comes_from_frame(array: da.Array) -> bool:
    layers = (layer for layer in array.dask.layers.values() if isinstance(layer, MaterializedLayer))
    return any(
        _list_shuffles(layer) or any(_is_fused(task) or _is_selecting_read(task) for task in layer.values())
        for layer in layers
    )


def _is_fused(task: Any) -> bool:
    return isinstance(task, Task) and getattr(task.func, "__name__", "") == "_execute_subgraph"


def _list_shuffles(keys: Iterable[Any]) -> frozenset[str]:
    return frozenset(filter(_SHUFFLE.fullmatch, {str(key[0]) for key in keys if isinstance(key, tuple)}))


def _unfuse(collection: Any) -> Graph:
    graph: Graph = {}
    waiting = list(convert_legacy_graph(dict(collection.__dask_graph__())).items())
    while waiting:
        key, task = waiting.pop()
        if _is_fused(task):
            steps, last = task.args[:2]
            waiting += steps.items()
            if last == key:
                continue
            task = Alias(key, last)
        graph[key] = task
    return graph


def _find_frame(array: da.Array, graph: Graph, frames: list[Any]) -> Any:
    """The frame or series whose values the array is, if it is columns of a table that the frames come from.

    An array's name is a hash of how it is computed, so an equal name is proof.
    """
    from dask.dataframe.dask_expr import new_collection

    selections = list({repr(own): own for own in _list_selections(graph)}.values())
    taken = {column for frame in frames for column in frame.expr.columns}
    for step in (step for frame in frames for step in frame.expr.walk()):
        if getattr(step._meta, "ndim", 0) == 2:
            table = new_collection(step)
            rest = [column for column in table.columns if column not in taken]
            for columns in _guess_columns(list(table.columns), [*selections, rest], array):
                with warnings.catch_warnings(action="ignore"):  # The caller has had them.
                    if table[columns].values.name == array.name:
                        return table[columns]
    return None


def _list_selections(graph: Graph) -> Iterator[Any]:
    """Columns that the source has selected leave no step of their own, but a shuffle lists what it moves."""
    for task in graph.values():
        if isinstance(task, Task) and task.func is operator.getitem:
            yield task.args[1]
        elif hasattr(getattr(task, "spec", None), "meta"):
            yield list(task.spec.meta.columns)


def _guess_columns(present: list[Any], selections: list[Any], array: da.Array) -> Iterator[Any]:
    """A selection may hold more, such as the key that `set_index` goes on to take."""
    for selection in selections:
        if array.ndim == 1:
            if isinstance(selection, str | int) and selection in present:
                yield selection
        elif isinstance(selection, list):
            kept = set(present).intersection(selection)
            if len(kept) == array.shape[1]:
                yield [column for column in selection if column in kept]
