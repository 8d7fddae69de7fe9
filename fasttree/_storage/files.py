"""Save a model and load it. Its file is a fixed opening, JSON, the arrays' elements, and a checksum."""

import hashlib
import json
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from fasttree._estimators.model import BaseModel, get_parameters
from fasttree._files import write_atomically
from fasttree._fitting.parameters import check_values
from fasttree._storage import versions
from fasttree._storage.models import ESTIMATORS, describe_model, is_fitted, name_estimator, restore_model
from fasttree._storage.records import Flaw, ModelFileError, require
from fasttree._storage.values import Decoder, Encoder, Unstorable

# A transfer that treats the file as text changes the first byte or the last two.
SIGNATURE = b"\x89FTREE\r\n"
# The signature, the format's version, the file's size and the header's. No later version may move the first
# three or the checksum: they let any release tell a newer file from a damaged one.
OPENING = struct.Struct("<8sIQQ")
CHECKSUM_BYTES = 32


def save(model: BaseModel, path: str | os.PathLike[str]) -> None:
    target, name, attributes = Path(path), name_estimator(type(model)), vars(model)
    if name is None or type(model) is not ESTIMATORS[name]:
        raise TypeError(
            f"A model file holds no code, so a {type(model).__name__} would not come back as one. "
            "Use pickle for a subclass."
        )
    if not is_fitted(attributes):
        raise model._not_fitted()
    check_values(get_parameters(model))
    model._read_costs()
    try:
        content = encode_file(describe_model(name, attributes))
    except Flaw as flaw:
        raise ValueError(f"This model's fitted attributes do not agree: {flaw}.") from None
    except Unstorable as error:
        raise ValueError(_explain_refusal(*error.args)) from None
    write_atomically(target, content)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to a file, in this release or any earlier one. Loading runs no code.

    Raises `ModelFileError` if the file is not a model, or is cut short, damaged or from a later release.
    """
    subject, description = repr(os.fspath(path)), None
    try:
        with open(path, "rb") as file:
            description = decode_file(file, subject)
        name, attributes = restore_model(description)
        require(is_fitted(attributes), "it holds no fit")
        model = object.__new__(ESTIMATORS[name])
        vars(model).update(attributes)
        # Prediction and exports read some parameters.
        origins = attributes["_members"]._origins if "_members" in attributes else []
        for estimator in (model, *dict.fromkeys(origin.template for origin in origins)):
            try:
                check_values(get_parameters(estimator))
                model._read_costs()
            except (ValueError, OverflowError) as error:
                raise Flaw(str(error).removesuffix(".")) from error
    except Flaw as flaw:
        raise versions.explain_flaw(flaw, subject, description) from None
    return model


def encode_file(description: dict[str, Any]) -> bytes:
    encoder = Encoder()
    header = json.dumps(encoder.encode(description), separators=(",", ":"), allow_nan=False).encode()
    size = OPENING.size + len(header) + sum(map(len, encoder.blocks)) + CHECKSUM_BYTES
    parts = [OPENING.pack(SIGNATURE, versions.FORMAT_VERSION, size, len(header)), header, *encoder.blocks]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def decode_file(file: BinaryIO, subject: str) -> Any:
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


def _explain_refusal(place: tuple[str, ...], what: str) -> str:
    name, advice = ".".join(place), "Use pickle."
    if place[0] == "parameters":
        name, advice = place[1], f"Replace it first, with set_params({place[1]}=...), or use pickle."
    return f"{name} holds {what}, which a model file cannot store. {advice}"
