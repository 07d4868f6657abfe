"""Write R's serialisation format, as "R Internals" describes it.

rdata can write it too, but spends 25 to 150 microseconds on each vector, and fdapace's layout has
three vectors for every curve.
"""

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from hdfda.io.rvalues import RValue

_SYMBOL, _PAIR, _TEXT, _LOGICAL, _INTEGER, _REAL, _STRINGS, _LIST = 1, 2, 9, 10, 13, 14, 16, 19
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_NA_INTEGER = -(2**31)
_NULL = struct.pack(">i", 254)
# Version 2 of the format, as if written by R 3.5.0, for R 2.3.0 and later.
_HEADER = b"X\n" + struct.pack(">3i", 2, 0x030500, 0x020300)
_NUMBERS = {"b": (_LOGICAL, ">i4"), "i": (_INTEGER, ">i4"), "f": (_REAL, ">f8")}

_two_integers = struct.Struct(">2i").pack


def serialize(value: Any) -> bytes:
    """Encode `value` as R's ``serialize`` does, which is an .rds file without compression.

    It may be None, a number, a string, an array, an RValue, or a list or a dict of these.
    Integers must fit in 32 bits, and NA is as in RValue.
    """
    return _HEADER + _item(value)


def _item(value: Any, attributes: Mapping[str, Any] | None = None) -> bytes:
    if value is None:
        return _NULL
    if isinstance(value, RValue):
        return _item(value.values, value.attributes)
    if isinstance(value, dict):
        return _item(list(value.values()), {"names": np.array(list(value), dtype=object)})
    pairs = (
        b"".join(_tag(name) + _item(own) for name, own in attributes.items()) if attributes else b""
    )
    if isinstance(value, list | tuple):
        kind, length, content = _LIST, len(value), b"".join(map(_item, value))
    else:
        array = np.asanyarray(value)
        if array.dtype.kind in "OU":
            kind, content = _STRINGS, b"".join(map(_text, array.ravel("F").tolist()))
        else:
            kind, stored = _NUMBERS[array.dtype.kind]
            content = np.ma.filled(array.astype(stored), _NA_INTEGER).tobytes("F")
        length, pairs = array.size, _dimensions(array.shape) + pairs if array.ndim > 1 else pairs
    if pairs:
        kind |= _HAS_ATTRIBUTES | _IS_OBJECT * ("class" in (attributes or ()))
        content += pairs + _NULL
    return _two_integers(kind, length) + content


def _text(text: str | None) -> bytes:
    if text is None:
        return _two_integers(_TEXT, -1)
    encoded = text.encode()
    return _two_integers(_TEXT | _IS_UTF8, len(encoded)) + encoded


def _tag(name: str) -> bytes:
    return _two_integers(_PAIR | _HAS_TAG, _SYMBOL) + _text(name)


@cache
def _dimensions(shape: tuple[int, ...]) -> bytes:
    return _tag("dim") + _item(np.array(shape))
