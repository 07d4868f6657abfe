"""Turn a file, in any usual compression and encoding, into UTF-8."""

import re
import warnings
import zipfile
from pathlib import Path

from hdfda.errors import HdfdaWarning
from hdfda.results.labels import listing

# Guesses among more go wrong on tables of numbers.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_utf8(path: Path, encoding: str | None) -> bytes:
    """The text without a byte-order mark or padding with NULs. Raises ValueError if unreadable."""
    content = _unpacked(path)
    if encoding is None and content.isascii() and b"\0" not in content:
        return content  # as it is, which saves a third of the time of reading
    import chardet

    guess = encoding
    if guess is None:
        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
        guess = found["encoding"]
    try:
        text = content.decode(guess or "utf-8")
    except (UnicodeDecodeError, LookupError) as error:
        raise ValueError(f"{error}. State the right encoding=") from None
    if encoding is None and guess == "Windows-1252" and not text.isascii():
        cells = dict.fromkeys(re.split('["\r\n,;\t|]', text))
        warnings.warn(
            "The file is not UTF-8, and was read as cp1252. If "
            f"{listing([cell for cell in cells if not cell.isascii()], 3)} looks wrong, state "
            "the right encoding=.",
            HdfdaWarning,
            stacklevel=2,
        )
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "").encode()


def _unpacked(path: Path) -> bytes:
    from xopen import xopen

    if path.suffix.lower() != ".zip" and not (path.is_file() and zipfile.is_zipfile(path)):
        with xopen(path, "rb", threads=0) as file:
            return bytes(file.read())
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise ValueError(f"it holds the files {listing(names)}. Unpack it, and give one")
        return archive.read(names[0])
