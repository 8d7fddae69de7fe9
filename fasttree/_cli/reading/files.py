"""Opening a local file, which its extension may mark as compressed."""

import lzma
import os
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO

from fasttree._cli.messages import UserError, listed
from fasttree._phrases import counted

STANDARD_INPUT = Path("-")
# Each module has an `open` that takes a file and a mode.
CODECS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def fingerprint(stored: IO[bytes]) -> tuple[int, int] | None:
    """What changes when a file is written to. A pipe has nothing of the kind."""
    status = os.fstat(stored.fileno())
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def unpack(stored: IO[bytes], path: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    """The content, and the extension that it has without the compression."""
    suffix = path.suffix.lower()
    if suffix in CODECS:
        content = stack.enter_context(import_module(CODECS[suffix]).open(stored, "rb"))
        return content, Path(path.stem).suffix.lower()
    if suffix != ".zip":
        return stored, suffix
    archive = stack.enter_context(zipfile.ZipFile(stored))
    # macOS adds a folder of its own to the archives that it makes.
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if len(names) != 1:
        raise UserError(f"{path} holds {counted(len(names), 'file')} ({listed(names)}). Unpack the table.")
    try:
        return stack.enter_context(archive.open(names[0])), Path(names[0]).suffix.lower()
    except RuntimeError as error:  # A password, or a method of compression that Python lacks.
        raise UserError(f"cannot unpack {path}: {error}.") from error


@contextmanager
def explaining_faults(path: Path, encoding: str) -> Iterator[None]:
    damage = (*DAMAGE, import_module(CODECS[".zst"]).ZstdError) if path.suffix.lower() == ".zst" else DAMAGE
    try:
        yield
    except BrokenPipeError:  # From a note, not from the file.
        raise
    except OSError as error:
        raise UserError(f"cannot read the local file {str(path)!r}: {error.strerror or error}.") from error
    except damage as error:
        raise UserError(f"{path} is damaged or incomplete: {error}.") from error
    except UnicodeError as error:
        raise UserError(
            f"{path} is neither Parquet nor {encoding} text. If it is text in another encoding, name that "
            "with --encoding: for example cp1252 (Western Windows), gbk (Chinese Windows) or utf-16."
        ) from error
