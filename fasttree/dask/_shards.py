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
    numbers: list[int]  # Their places among the table's pieces.

    def submit(self, cluster: Cluster, work: Callable[..., Any], *arguments: Any, rank: int = 0) -> Future:
        return cluster.submit(work, self.pieces, *arguments, near=self.worker, rank=rank)


def deal_shards(cluster: Cluster, pieces: list[Future], lengths: list[int]) -> list[Shard]:
    """How many there are does not depend on where the pieces lie, since it decides which nodes are moved."""
    cluster.wait(pieces)
    threads, homes = cluster.list_threads(), cluster.client.who_has(pieces)
    loads, dealt = [0] * len(threads), dict[int, int]()
    most_rows = TOLERATED_LOAD * sum(lengths) / len(threads)
    for number in sorted(range(len(pieces)), key=lambda number: -lengths[number]):
        n_rows, home = lengths[number], homes.get(pieces[number].key, ())
        must_spread = len(pieces) - len(dealt) <= loads.count(0)
        thread = min(
            range(len(threads)),
            key=lambda own: (
                must_spread and loads[own] > 0,
                not (threads[own] in home and loads[own] + n_rows <= max(most_rows, n_rows)),
                loads[own],
            ),
        )
        dealt[number] = thread
        loads[thread] += n_rows
    shards = [Shard(worker, [], []) for worker in threads]
    for number, piece in enumerate(pieces):
        shards[dealt[number]].pieces.append(piece)
        shards[dealt[number]].numbers.append(number)
    return [shard for shard in shards if shard.pieces]


def find_table_order(shards: list[Shard]) -> list[int]:
    """What puts results for each shard's pieces in turn into the order of the table's rows.

    Real numbers are added up in that order, so that no rounding depends on which worker has which piece.
    """
    numbers = [number for shard in shards for number in shard.numbers]
    return sorted(range(len(numbers)), key=numbers.__getitem__)
