"""Ordinary Dask tasks, and the parcels that go between them.

No task changes its arguments or depends on where it runs, so the scheduler may repeat any of them.
"""

import logging
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, SupportsIndex

import cloudpickle
import numpy as np
from distributed import Client, Future, LocalCluster, get_client, wait
from distributed.system import MEMORY_LIMIT

from fasttree._data.codes import CACHE_LINE, aligned_matrix

# Results that one task merges. More would make it wait on its network link, and fewer would add steps.
FAN_IN = 8
# Even without a dashboard, Dask serves status pages, and by default on a fixed port of every interface.
UNOBTRUSIVE = {
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}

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

    def submit(
        self, work: Callable[..., Any], *arguments: Any, near: str | None = None, rank: int = 0
    ) -> Future:
        """`work` gets the values of futures and of lists of them. `near` is a worker to prefer."""
        key = f"fasttree-{work.__name__.strip('_')}-{uuid.uuid4().hex}"
        hint = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(_run, work, *map(_wrap, arguments), key=key, priority=-rank, **hint)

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
        with self.client.as_current():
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
        workers = self.client.scheduler_info()["workers"].values()
        return int(min((worker["memory_limit"] or MEMORY_LIMIT for worker in workers), default=MEMORY_LIMIT))


@contextmanager
def open_cluster() -> Iterator[Cluster]:
    """The current client or, for the time being, one on this process's threads. Kernels release the GIL."""
    try:
        client = get_client()
    except ValueError:
        client = None
    if client is not None:
        yield Cluster(client)
        return
    with Client(processes=False, set_as_default=False, **UNOBTRUSIVE) as client, client.as_current():
        yield Cluster(client)
