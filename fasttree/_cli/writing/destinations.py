"""Output files: checked before the work starts, and named in any failure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fasttree._cli.messages import UserError
from fasttree._files import check_writable


def check_destination(flag: str, path: Path, inputs: Sequence[Path | None]) -> None:
    if str(path) == "-":
        raise UserError(f"{flag} takes the name of a file. Without the flag, results go to standard output.")
    with writing(flag, path):
        check_writable(path)
        if path.is_file() and any(source and source.is_file() and path.samefile(source) for source in inputs):
            raise UserError(f"{flag}: {path} is also an input, and would be lost. Choose another name.")
        for source in filter(None, inputs):
            if path.suffix.lower() in ("", ".parquet") and source.resolve() in path.resolve().parents:
                raise UserError(f"{flag}: {path} would be read as a part of {source}. Write it elsewhere.")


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
