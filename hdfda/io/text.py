"""Turn a file's bytes, in any usual compression and encoding, into UTF-8."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile

from hdfda.data.labels import listing
from hdfda.errors import HdfdaWarning

_ENCODINGS = ["utf_16", "utf_32", "cp1252"]  # guesses among more go wrong on tables of numbers


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """The text without a byte-order mark or padding with NULs. Raises ValueError if unreadable."""
    content = _decompressed(content)
    if encoding is None and content.isascii() and b"\0" not in content:
        return content
    try:
        text = content.decode(encoding or "utf-8")
    except (UnicodeDecodeError, LookupError) as error:
        if encoding is not None:
            raise ValueError(f"{error}. Correct encoding= (--encoding)") from None
        text = _decode_by_guess(content)
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "").encode()


def _decompressed(content: bytes) -> bytes:
    if content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise ValueError(f"it holds the files {listing(names)}. Unpack it, and give one")
        return archive.read(names[0])
    for signature, module in [(b"\x1f\x8b", gzip), (b"BZh", bz2), (b"\xfd7zXZ", lzma)]:
        if content.startswith(signature):
            return module.decompress(content)
    return content


def _decode_by_guess(content: bytes) -> str:
    import charset_normalizer

    guess = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100).best()
    if guess is None:
        raise ValueError("its encoding is unknown. Save it as UTF-8, or use encoding= (--encoding)")
    if not guess.bom:
        cells = dict.fromkeys(re.split('["\r\n,;\t|]', str(guess)))
        warnings.warn(
            f"The file is not UTF-8, and was read as {guess.encoding}. If "
            f"{listing([cell for cell in cells if not cell.isascii()], 3)} looks wrong, state "
            "the encoding with encoding= (--encoding).",
            HdfdaWarning,
            stacklevel=2,
        )
    return str(guess)
