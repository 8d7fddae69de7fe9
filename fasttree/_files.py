"""Write a file so that a failure leaves the old one whole."""

import errno
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path


def check_writable(path: Path) -> None:
    """Raise now what writing would most likely raise after a long job."""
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


def write_atomically(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".fasttree-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
