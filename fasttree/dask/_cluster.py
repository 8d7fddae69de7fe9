"""Ordinary Dask tasks, and the parcels that go between them.

No task changes its arguments or depends on where it runs, so the scheduler may repeat any of them.
"""

import logging
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from typing import Any, SupportsIndex
from weakref import WeakSet

import cloudpickle
import numpy as np
from distributed import Client, Future, LocalCluster, futures_of, get_client, get_worker, wait, worker_client
from distributed.system import MEMORY_LIMIT

from fasttree._data.binning.codes import CACHE_LINE, aligned_matrix
from fasttree.dask._hints import Hints

# Results that one task merges. More would make it wait on its network link, and fewer would add steps.
FAN_IN = 8
# Even without a dashboard, Dask serves status pages, and by default on a fixed port of every interface.
UNOBTRUSIVE = {
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}

# One at a time: each takes every core, and the first to close would let Dask's logs loose on the others.
_OWN_CLUSTER = threading.Lock()

logger = logging.getLogger("fasttree.dask")


class Parcel:
    """A value that Dask can weigh and does not search for futures. Its arrays arrive aligned."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _pack(self) -> tuple[bytes, list[pickle.PickleBuffer]]:
        buffers: list[pickle.PickleBuffer] = []
        return cloudpickle.dumps(self.value, 5, buffer_callback=buffers.append), buffers

    def __sizeof__(self) -> int:
        pickled, buffers = self._pack()
        return len(pickled) + sum(buffer.raw().nbytes for buffer in buffers)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        pickled, buffers = self._pack()
        return _unpack, (pickled, buffers if int(protocol) >= 5 else [bytes(own.raw()) for own in buffers])


def _unpack(pickled: bytes, buffers: list[Any]) -> Parcel:
    blocks = []
    for buffer in buffers:
        block = np.frombuffer(buffer, np.uint8)
        if block.ctypes.data % CACHE_LINE or not block.flags.writeable:
            block, arrived = aligned_matrix(1, len(block))[0], block
            block[:] = arrived
        blocks.append(block)
    return Parcel(pickle.loads(pickled, buffers=blocks))


def _open(argument: Any) -> Any:
    if type(argument) is list:
        return [_open(item) for item in argument]
    return argument.value if type(argument) is Parcel else argument


def _wrap(argument: Any) -> Any:
    if type(argument) is list and argument and isinstance(argument[0], Future):
        return argument
    return argument if isinstance(argument, Future) else Parcel(argument)


def _run(work: Callable[..., Any], *arguments: Any) -> Parcel:
    return Parcel(work(*map(_open, arguments)))


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._futures = WeakSet[Future]()
        self._hints = Hints(client)

    def release(self) -> None:
        """Stop and forget all work. After an error or Ctrl-C, the traceback would keep it alive."""
        self._hints.close()
        for future in list(self._futures):
            future.release()

    def compute(self, collections: list[Any]) -> list[list[Future]]:
        """The partitions of some arrays, or of some frames, from one graph."""
        blocks = [
            sorted(futures_of(own), key=lambda future: future.key[1:])
            for own in self.client.persist(collections)
        ]
        self._futures.update(future for own in blocks for future in own)
        return blocks

    def compute_as_written(self, frames: list[Any]) -> list[list[Future]]:
        """As `compute`, but unoptimised, so that a step which the frames share runs once."""
        blocks = [frame.to_delayed(optimize_graph=False) for frame in frames]
        futures = self.client.compute([block for own in blocks for block in own])
        self._futures.update(futures)
        remaining = iter(futures)
        return [list(islice(remaining, len(own))) for own in blocks]

    def compute_graph(self, graph: dict[Any, Any], keys: list[list[Any]]) -> list[list[Future]]:
        blocks: list[list[Future]] = self.client.get(graph, keys, sync=False)
        self._futures.update(future for own in blocks for future in own)
        return blocks

    def forget(self, futures: list[Future]) -> None:
        """So that the same tasks, if they are submitted next, run afresh."""
        for future in futures:
            future.release()
        self.client.nthreads()  # Releasing is only queued on the client's loop, and this waits behind it.

    def find_last_loss(self) -> Any:
        """When a worker was last lost with results that had to be computed again."""

        # Dask cannot send such events. A nested function travels whole, so fasttree need not be there.
        def search(dask_scheduler: Any) -> Any:
            events = dask_scheduler.get_events("all")
            return max((time for time, event in events if event.get("lost-computed-tasks")), default=None)

        return self.client.run_on_scheduler(search)

    def submit(
        self, work: Callable[..., Any], *arguments: Any, near: str | None = None, rank: int = 0
    ) -> Future:
        """`work` gets the values of futures and of lists of them. `near` is a worker to prefer."""
        key = f"fasttree-{work.__name__.strip('_')}-{uuid.uuid4().hex}"
        hint = self._hints.prefer(key, near) if near else {}
        future = self.client.submit(_run, work, *map(_wrap, arguments), key=key, priority=-rank, **hint)
        self._futures.add(future)
        return future

    def fetch(self, futures: Sequence[Future], purpose: str) -> list[Any]:
        """One round trip. It is logged at the debug level, with the bytes that came to the client."""
        # Elsewhere the workers may be out of the client's reach, and results go through the scheduler.
        is_direct = True if isinstance(self.client.cluster, LocalCluster) else None
        parcels = self.client.gather(list(futures), direct=is_direct)
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("%s: %d bytes", purpose, sum(parcel.__sizeof__() for parcel in parcels))
        return [parcel.value for parcel in parcels]

    def wait(self, futures: list[Future]) -> None:
        """Until they have ended, well or not."""
        wait(futures)

    def reduce(self, merge: Callable[..., Any], futures: list[Future], *arguments: Any) -> list[Future]:
        """Merge neighbours on the workers, until few enough are left for one more `merge`."""
        while len(futures) > FAN_IN:
            starts = range(0, len(futures), FAN_IN)
            futures = [self.submit(merge, futures[start : start + FAN_IN], *arguments) for start in starts]
        return futures

    def list_threads(self) -> list[str | None]:
        """A worker's address for each of its threads, in turns. Without workers, tasks wait for one."""
        counts = self.client.nthreads()
        turns = range(max(counts.values(), default=0))
        return [address for turn in turns for address in sorted(counts) if turn < counts[address]] or [None]

    def find_worker_memory(self) -> int:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()  # Some releases list five.
        return int(min((worker["memory_limit"] or MEMORY_LIMIT for worker in workers), default=MEMORY_LIMIT))


@contextmanager
def open_cluster() -> Iterator[Cluster]:
    with _open_client() as client, client.as_current():
        cluster = Cluster(client)
        try:
            yield cluster
        finally:
            cluster.release()


def _open_client() -> AbstractContextManager[Client]:
    with suppress(ValueError):
        get_worker()
        # A task that kept its thread would wait for ever for the tasks that it makes.
        seceding: AbstractContextManager[Client] = worker_client()
        return seceding
    try:
        client = get_client()
    except ValueError:
        return _start_client()
    if client.asynchronous:
        raise RuntimeError("fasttree.dask waits for results, so it needs a Client that is not asynchronous.")
    return nullcontext(client)


@contextmanager
def _start_client() -> Iterator[Client]:
    """For the time being, on this process's threads. Kernels release the GIL."""
    with _OWN_CLUSTER, Client(processes=False, set_as_default=False, **UNOBTRUSIVE) as client:
        yield client
