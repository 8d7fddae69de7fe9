"""Write a file so that a failure leaves the old one whole, and no input is lost."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written to and not replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def check_writable(path: Path) -> None:
    """Raise now what writing would most likely raise after a long job."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if target.is_dir():
        problem = errno.EISDIR
    elif not target.parent.is_dir():
        problem = errno.ENOENT
    elif not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        problem = errno.EACCES
    else:
        return
    raise OSError(problem, os.strerror(problem), str(path))


def check_not_input(path: Path, inputs: Iterable[Path | int]) -> None:
    """Inputs are paths or descriptors. They are compared as files, so no link or other spelling hides one."""
    if not path.is_file():
        return
    output = path.stat()
    for source in inputs:
        with suppress(OSError):
            if os.path.samestat(output, os.stat(source)):
                raise ValueError(f"{path} is also an input, and would be lost. Choose another name.")


def write_atomically(path: Path, content: bytes) -> None:
    with open_atomically(path) as file:
        file.write(content)


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """A draft, which takes the path's place only if the block ends without an error."""
    if is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".fasttree-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
