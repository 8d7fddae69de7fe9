"""Deal the pieces into shards, one for each thread of the cluster. A task then serves a whole shard."""

from collections.abc import Callable
from typing import Any, NamedTuple

from distributed import Future

from fasttree.dask._cluster import Cluster

# A piece leaves its worker only if staying would make a shard this much larger than its fair share.
TOLERATED_LOAD = 1.2


class Shard(NamedTuple):
    worker: str | None
    pieces: list[Future]

    def submit(self, cluster: Cluster, work: Callable[..., Any], *arguments: Any, rank: int = 0) -> Future:
        return cluster.submit(work, self.pieces, *arguments, near=self.worker, rank=rank)


def deal_shards(cluster: Cluster, pieces: list[Future], lengths: list[int]) -> list[Shard]:
    cluster.wait(pieces)
    threads, homes = cluster.list_threads(), cluster.client.who_has(pieces)
    loads, dealt = [0] * len(threads), {}
    most_rows = TOLERATED_LOAD * sum(lengths) / len(threads)
    for number in sorted(range(len(pieces)), key=lambda number: -lengths[number]):
        n_rows, home = lengths[number], homes.get(pieces[number].key, ())
        thread = min(
            range(len(threads)),
            key=lambda own: (
                not (threads[own] in home and loads[own] + n_rows <= max(most_rows, n_rows)),
                loads[own],
            ),
        )
        dealt[number] = thread
        loads[thread] += n_rows
    shards = [Shard(worker, []) for worker in threads]
    for number, piece in enumerate(pieces):
        shards[dealt[number]].pieces.append(piece)
    return [shard for shard in shards if shard.pieces]
