"""Writing files so that a crash loses nothing, and the versioned container for stored models."""

import errno
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gmmspec.drafts import new_draft

FilePath = str | os.PathLike[str]


OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A damaged flag makes an archive seem encrypted or packed in an unknown way, which is a RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)


@contextmanager
def blaming(path: FilePath, draft: Path | None = None) -> Iterator[None]:
    """Name this path in the error of a full disk, which names none, and in that of a draft, which the user does not know."""
    try:
        yield
    except OSError as error:
        if error.filename == str(draft) or (error.filename is None and error.errno in OUT_OF_ROOM):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only when the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # Renaming over a pipe or a device such as /dev/stdout would destroy it.
        with blaming(path), Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = new_draft(target.parent)
    try:
        with blaming(path, draft):
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def temporary_folder() -> Iterator[str]:
    """A private one. If this process is killed, a later one clears it away."""
    place = Path(tempfile.gettempdir())
    with blaming(place, folder := new_draft(place)):
        folder.mkdir(mode=0o700)
    try:
        yield str(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def save_arrays(path: FilePath, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as a NumPy archive that says what it holds, and in which version."""
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, format=kind, version=version, **arrays)


def _arrays_in(file: BinaryIO, wanted: set[str] | None) -> dict[str, NDArray[Any]]:
    """NumPy would trust an array's header before its checksum is known, so each is first read whole."""
    with zipfile.ZipFile(file) as archive:
        members = [(member.filename.removesuffix(".npy"), member) for member in archive.infolist()]
        if any(member.comment for _, member in members):
            raise zipfile.BadZipFile("a damaged length has made the later entries into a comment")
        return {
            name: np.lib.format.read_array(BytesIO(archive.read(member)), allow_pickle=False)
            for name, member in members
            if wanted is None or name in wanted
        }


def load_arrays(
    path: FilePath, kind: str, version: int, required: set[str], *, only_required: bool = False
) -> dict[str, NDArray[Any]]:
    """Read what `save_arrays` wrote for this `kind`, in any version up to `version`."""
    with Path(path).open("rb") as file:
        try:
            arrays = _arrays_in(file, {"format", "version", *required} if only_required else None)
            found_kind, found_version = str(arrays["format"]), int(arrays["version"])
        except _DAMAGE as error:
            raise ValueError(f"{path} is not a {kind} file, or is damaged") from error
    if found_kind != kind:
        raise ValueError(f"{path} holds a {found_kind}, not a {kind}")
    if found_version > version:
        raise ValueError(f"{path} has format version {found_version}; upgrade gmmspec to read it")
    if missing := required - set(arrays):
        raise ValueError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}")
    return arrays
