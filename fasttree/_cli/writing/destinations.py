"""Output files: checked before the work starts, and named in any failure."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fasttree._cli.messages import UserError
from fasttree._data.out_of_core.parquet_files import list_parts, would_be_part
from fasttree._files import check_not_input, check_writable


def check_destination(flag: str, path: Path, inputs: Sequence[Path | None]) -> None:
    if str(path) == "-":
        raise UserError(f"{flag} takes the name of a file. Without the flag, results go to standard output.")
    with writing(flag, path):
        check_writable(path)
        for source in filter(None, inputs):
            check_not_input(path, _list_files(source))
            if source.is_dir() and would_be_part(path, source):
                raise UserError(f"{flag}: {path} would be read as a part of {source}. Write it elsewhere.")


def _list_files(source: Path) -> Sequence[Path | int]:
    with suppress(OSError, ValueError):  # The reader will say what is wrong with it.
        if str(source) == "-":
            return [sys.stdin.fileno()]
        if source.is_dir():
            return [part.path for part in list_parts(source)]
    return [source]


@contextmanager
def writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"{flag}: cannot write {path}: {error.strerror or error}.") from error
    except (ValueError, ImportError) as error:
        raise UserError(f"{flag}: {error}") from error
