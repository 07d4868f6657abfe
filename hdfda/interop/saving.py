"""Save curves and results to a versioned file, and load them, without pickle."""

import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from hdfda.disk import replacing
from hdfda.errors import DataError, HdfdaError
from hdfda.interop.encoding import Encoder, decode
from hdfda.interop.kinds import VERSION
from hdfda.interop.sharing import without_subjects

SUFFIX = ".hdfda"

_MANIFEST = "hdfda.json"
_NAME_OFFSET = 30  # where a zip file has the name of its first entry
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError,
    LookupError, TypeError, AttributeError,
)  # fmt: skip


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write curves or any result to one file, which `load` reads in this and all later versions.

    The file appears whole or not at all. It replaces an earlier saved file, and no other kind.
    A fitted result includes the observations that it was fitted to; `save_model` leaves them out.

    Parameters
    ----------
    result : Curves, a result, or a list, tuple or dict of them
    path : path
        Used as it is. The usual suffix is ".hdfda".

    Examples
    --------
    >>> import hdfda
    >>> hdfda.save({"curves": hdfda.datasets.pbcseq()}, "study.hdfda")
    >>> hdfda.load("study.hdfda")["curves"].n_subjects
    312
    """
    _check_order("save", result, path)
    encoder = Encoder()
    root = encoder.encode(result)
    manifest = {"format": "hdfda", "version": VERSION, "root": root, "objects": encoder.objects}
    target = Path(path).expanduser().resolve()
    if target.exists() and not _is_replaceable(target):
        raise HdfdaError(f"{path} exists, and hdfda did not save it. Move it, or use another name.")
    try:
        with replacing(target) as staged:
            _write(staged, manifest, encoder.arrays())
    except OSError as error:
        raise HdfdaError(f"Cannot save to {path}: {error.strerror or error}.") from None


def save_model(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model's parameters, with no subject's id, observations, scores or outcome.

    `load` gives back the same class, which scores new subjects with the same numbers. What needs
    the fitted subjects raises a `NoSubjectsError`. The file is written as by `save`.

    Parameters
    ----------
    result : a fitted model, or a list, tuple or dict of them
        Such as the result of `fit`, `fpca`, `regress` or `graphical_lasso`.
    path : path

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
    >>> hdfda.save_model(hdfda.fpca(hdfda.fit(curves), 2), "model.hdfda")
    >>> hdfda.load("model.hdfda").transform(curves.select([1, 2, 3])).shape
    (3, 2)
    """
    _check_order("save_model", result, path)
    save(without_subjects(result), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` or `save_model` wrote. The file is data only: no code in it can run.

    Parameters
    ----------
    path : path

    Returns
    -------
    Curves, a result, or a list, tuple or dict of them
        What was saved, with the same numbers to the last bit.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.save(hdfda.datasets.pbcseq().log("bili"), "curves.hdfda")
    >>> hdfda.load("curves.hdfda").label("bili")
    'log bili'
    """
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DataError(f"Cannot load {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["version"] <= VERSION:
                array = cache(partial(_read_array, archive))
                return decode(manifest["root"], manifest["objects"], array)
    except _DAMAGE as error:
        raise DataError(
            f"Cannot load {path}: it is damaged, or hdfda.save did not write it "
            f"({type(error).__name__}: {error}). Restore it from a copy, or fit and save again."
        ) from None
    raise DataError(
        f"Cannot load {path}: a newer hdfda saved it, in format version {manifest['version']}, "
        f"and this one reads up to version {VERSION}. Upgrade hdfda."
    )


def _check_order(function: str, result: Any, path: Any) -> None:
    if isinstance(result, str | os.PathLike) or not isinstance(path, str | os.PathLike):
        raise HdfdaError(f"Give the result first and the path second: {function}(result, path).")


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_NAME_OFFSET + len(_MANIFEST))
    return path.suffix == SUFFIX or not start or start[_NAME_OFFSET:] == _MANIFEST.encode()


def _write(path: Path, manifest: dict[str, Any], arrays: Iterable[np.ndarray]) -> None:
    # Entries have no date, so that one result always gives the same bytes.
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(manifest, allow_nan=False)
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
            for i, array in enumerate(arrays):
                info = zipfile.ZipInfo(_array_name(i))
                info.file_size = array.nbytes  # tells the writer when it needs 64-bit sizes
                with archive.open(info, "w") as entry:
                    np.save(entry, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def _read_array(archive: zipfile.ZipFile, position: int) -> np.ndarray:
    content = archive.read(_array_name(position))  # reading it whole checks its checksum
    return np.load(io.BytesIO(content), allow_pickle=False)


def _array_name(position: int) -> str:
    return f"arrays/{position}.npy"
