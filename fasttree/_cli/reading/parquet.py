"""Parquet files, whose columns keep their own types."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fasttree._cli.messages import UserError
from fasttree._cli.reading.layout import Layout

PARQUET_MAGIC = b"PAR1"
# polars decodes a row group again for each block that cuts into it, so blocks are large.
BLOCK_CELLS = 8_000_000


class ParquetReader:
    def __init__(self, content: Path | bytes) -> None:
        with _explaining_damage():
            # polars would fetch a path that looks like a URL, which an absolute one never does.
            self._rows = pl.scan_parquet(
                content.resolve() if isinstance(content, Path) else content,
                glob=False,
                hive_partitioning=False,
            )
            self.layout = Layout(self._rows.collect_schema().names())
            self.n_rows: int = self._rows.select(pl.len()).collect().item()

    def blocks(self, typed: Collection[str], marks: Sequence[str]) -> Iterator[pl.DataFrame]:
        step = BLOCK_CELLS // max(len(self.layout.names), 1) + 1
        for start in range(0, max(self.n_rows, 1), step):
            with _explaining_damage():
                block = self._rows.slice(start, step).collect()
            yield block


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UserError(f"the Parquet file is damaged or incomplete: {str(error).splitlines()[0]}") from error
