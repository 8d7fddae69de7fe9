"""A description as the bytes of a file: a fixed opening, JSON, the arrays' elements, and a checksum."""

import hashlib
import json
import struct
from typing import Any, BinaryIO

from fasttree._storage import versions
from fasttree._storage.errors import ModelFileError, require
from fasttree._storage.values import Decoder, Encoder

# A transfer that treats the file as text changes the first byte or the last two.
SIGNATURE = b"\x89FTREE\r\n"
# The signature, the format's version, the file's size and the header's. No later version may move the first
# three or the checksum: they let any release tell a newer file from a damaged one.
OPENING = struct.Struct("<8sIQQ")
CHECKSUM_BYTES = 32


def seal(description: dict[str, Any]) -> bytes:
    encoder = Encoder()
    header = json.dumps(encoder.encode(description), separators=(",", ":"), allow_nan=False).encode()
    size = OPENING.size + len(header) + sum(map(len, encoder.blocks)) + CHECKSUM_BYTES
    parts = [OPENING.pack(SIGNATURE, versions.FORMAT_VERSION, size, len(header)), header, *encoder.blocks]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unseal(file: BinaryIO, subject: str) -> Any:
    """The description, in the present version of the format."""
    opening = file.read(OPENING.size)
    if not opening or not SIGNATURE.startswith(opening[: len(SIGNATURE)]):
        raise ModelFileError(f"{subject} is {'not a fasttree model file' if opening else 'empty'}.")
    if len(opening) < OPENING.size:
        raise ModelFileError(f"{subject} is cut short: it has only {len(opening)} byte(s).")
    _, version, size, header_size = OPENING.unpack(opening)
    rest = memoryview(file.read())  # Whatever is there, which may not be `size`.
    found = OPENING.size + len(rest)
    if found < size:
        raise ModelFileError(f"{subject} is cut short: it has {found:,} of its {size:,} bytes.")
    require(found == size, f"it has {found:,} bytes, and should have {size:,}")

    body, checksum = rest[:-CHECKSUM_BYTES], hashlib.sha256(opening)
    checksum.update(body)
    require(checksum.digest() == rest[-CHECKSUM_BYTES:], "its checksum does not match")
    versions.check_version(version, subject)
    require(header_size <= len(body), "its header is larger than the file")
    return versions.upgrade(Decoder(body[header_size:]).decode_all(bytes(body[:header_size])), version)
