"""Write vectors and lists in R's format, as "Serialization Formats" in R Internals describes it.

fdapace's layout has several small vectors for each subject and variable. rdata's writer, which the
tests compare with, takes ten times as long over each.
"""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from hdfda.io.rvalues import RValue

_HEADER = b"X\n" + struct.pack(">4i", 3, 0x040201, 0x030500, 5) + b"UTF-8"  # for R 3.5 and later
_SYMBOL, _PAIRLIST, _CHARACTERS, _STRINGS, _LIST, _NULL = 1, 2, 9, 16, 19, 254
_NUMBERS = {"b": (10, ">i4"), "i": (13, ">i4"), "f": (14, ">f8")}  # by NumPy's kind
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8, _IS_ASCII = (1 << k for k in (8, 9, 10, 15, 18))
_MISSING_INTEGER = -(2**31)

_one, _two = struct.Struct(">i").pack, struct.Struct(">2i").pack


def serialize(value: Any) -> bytes:
    """Encode `value` as R's ``serialize`` does, which is an .rds file without compression.

    It may be None, a number, a string, an array, an RValue, or a list or a dict of these.
    """
    return _HEADER + _encoded(value, {})


def _encoded(value: Any, attributes: Mapping[str, Any]) -> bytes:
    if value is None:
        return _one(_NULL)
    if isinstance(value, RValue):
        return _encoded(value.values, value.attributes)
    if isinstance(value, dict):
        return _encoded(list(value.values()), {"names": np.array(list(value), object)})
    if isinstance(value, list | tuple):
        kind, length, content = _LIST, len(value), b"".join([_encoded(own, {}) for own in value])
    else:
        array = np.asanyarray(value)
        if array.ndim > 1:
            attributes = {"dim": np.array(array.shape, np.int32), **attributes}
        length, (kind, content) = array.size, _entries(array.ravel(order="F"))
    if not attributes:
        return _two(kind, length) + content
    flags = kind | _HAS_ATTRIBUTES | _IS_OBJECT * ("class" in attributes)
    return b"".join([_two(flags, length), content, *_pairlist(attributes)])


def _entries(flat: np.ndarray) -> tuple[int, bytes]:
    """R's type of a vector, and its entries. None and what is masked are NA."""
    if flat.dtype.kind in "OU":
        return _STRINGS, b"".join(map(_characters, flat.tolist()))
    kind, layout = _NUMBERS[flat.dtype.kind]
    if flat.dtype.kind == "f":
        return kind, flat.astype(layout).tobytes()
    entries = flat.astype(layout, casting="same_kind")
    if flat.itemsize > 4 and (entries != flat).any():
        raise OverflowError("R's integers have 32 bits. Give larger ones as floats or as text.")
    return kind, np.ma.filled(entries, _MISSING_INTEGER).tobytes()


def _pairlist(attributes: Mapping[str, Any]) -> Iterator[bytes]:
    for name, value in attributes.items():
        yield _two(_PAIRLIST | _HAS_TAG, _SYMBOL) + _characters(name) + _encoded(value, {})
    yield _one(_NULL)


@lru_cache(2**12)
def _characters(text: str | None) -> bytes:
    if text is None:
        return _two(_CHARACTERS, -1)
    content = text.encode()
    return _two(_CHARACTERS | (_IS_ASCII if text.isascii() else _IS_UTF8), len(content)) + content
