"""Take a saved model apart, change it, and put it together under a valid checksum."""

import hashlib
import json
import struct
from functools import cache, reduce
from io import BytesIO
from operator import getitem

import numpy as np
from saved_models import get_saved_models

from fasttree._storage.files import decode_file, encode_file
from fasttree._storage.models import describe_model


@cache
def content_of(name):
    model = get_saved_models()[name]
    return encode_file(describe_model(type(model).__name__, vars(model)))


def describe(name):
    return decode_file(BytesIO(content_of(name)), name)


def take_apart(name):
    content = content_of(name)
    end = 28 + struct.unpack_from("<Q", content, 20)[0]
    return json.loads(content[28:end]), content[end:-32]


def assemble(header, data, version=1, header_size=None):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    opening = struct.pack("<IQQ", version, 60 + len(header) + len(data), header_size or len(header))
    body = b"\x89FTREE\r\n" + opening + header + data
    return body + hashlib.sha256(body).digest()


def edit(description, place, change):
    """`place` is a tuple of keys, or them as text with dots between."""
    if isinstance(place, str):
        place = [int(key) if key.isdigit() else key for key in place.split(".")]
    *way, last = place
    holder = reduce(getitem, way, description)
    holder[last] = change(holder[last]) if callable(change) else change
    return description


def put(index, value):
    def change(array):
        array = array.astype(np.result_type(array, np.asarray(value)))
        array[index] = value
        return array

    return change


def lengthen(array):
    return np.append(array, array[:1])
