"""Writing files so that a crash loses nothing, and the versioned container for stored models."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only when the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # Renaming over a pipe or a device such as /dev/stdout would destroy it.
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def save_arrays(path: FilePath, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as a NumPy archive that says what it holds, and in which version."""
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, format=kind, version=version, **arrays)


def load_arrays(
    path: FilePath, kind: str, version: int, required: set[str], *, only_required: bool = False
) -> dict[str, NDArray[Any]]:
    """Read what `save_arrays` wrote for this `kind`, in any version up to `version`."""
    needed = {"format", "version", *required}
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in archive if name in needed or not only_required}
            found_kind, found_version = str(arrays["format"]), int(arrays["version"])
        except (zipfile.BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a {kind} file, or is damaged") from error
    if found_kind != kind:
        raise ValueError(f"{path} holds a {found_kind}, not a {kind}")
    if found_version > version:
        raise ValueError(f"{path} has format version {found_version}; upgrade gmmspec to read it")
    if missing := required - set(arrays):
        raise ValueError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}")
    return arrays
