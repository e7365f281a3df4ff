"""Compiled kernels on disk.

An entry is a folder named by its key. The file in it is named by the digest of its own content and
arrives by rename, so there are no locks to go stale and a damaged file is never loaded.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from gmmspec.errors import BackendError, CompileError
from gmmspec.files import atomic_write


def cache_dir() -> Path:
    """Where kernels and the default tuning database live."""
    return Path(os.environ.get("GMMSPEC_CACHE_DIR") or platformdirs.user_cache_dir("gmmspec")).expanduser()


def _spare_dir() -> Path:
    """Where kernels go when the cache is read-only."""
    return Path(tempfile.gettempdir()) / (f"gmmspec-{os.getuid()}" if hasattr(os, "getuid") else "gmmspec")


def _is_private(folder: Path) -> bool:
    """Code is loaded from the spare folder, so nobody else may be able to write there."""
    status = folder.lstat()
    if hasattr(os, "getuid"):
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return stat.S_ISDIR(status.st_mode)  # On Windows, each user has a temporary folder of their own.


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _find(entry: Path) -> Path | None:
    with suppress(OSError):
        for path in entry.glob("*.bin"):
            if _digest(path.read_bytes()) == path.stem:
                return path
    return None


def _publish(entry: Path, content: bytes) -> Path:
    entry.mkdir(parents=True, exist_ok=True)
    path = entry / f"{_digest(content)}.bin"
    try:
        with atomic_write(path) as file:
            file.write(content)
    except PermissionError:
        # Another process may have been quicker and have loaded its copy, which Windows then does not let go of.
        if not (found := _find(entry)):
            raise
        return found
    return path


def _entry(name: str, key: str) -> str:
    return f"{name}-{_digest(key.encode())}"


def lookup(name: str, key: str) -> Path | None:
    """The path of the binary for `key`, if there is a sound one."""
    if path := _find(cache_dir() / "kernels" / _entry(name, key)):
        return path
    path = _find(_spare_dir() / _entry(name, key))
    return path if path and _is_private(_spare_dir()) else None


def _in_writable_place(write: Callable[[Path], Path], subfolder: str = "") -> Path:
    """Call `write` with this folder of the cache, and if that fails, with the spare one."""
    with suppress(OSError):
        return write(cache_dir() / subfolder)
    spare = _spare_dir()
    with suppress(OSError):
        spare.mkdir(mode=0o700, exist_ok=True)
        if _is_private(spare):
            return write(spare)
    raise BackendError(
        f"cannot write to {cache_dir()} or {spare}; set GMMSPEC_CACHE_DIR to a folder of yours"
    )


def _tried(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def writable_folder(name: str) -> Path:
    """A folder of this name for a compiler's own files."""
    return _in_writable_place(lambda place: _tried(place / name))


def cached(name: str, key: str, build: Callable[[], bytes]) -> Path:
    """Return the path of the binary for `key`, calling `build` only if there is no sound one."""
    if path := lookup(name, key):
        return path
    if os.environ.get("GMMSPEC_NO_COMPILE"):
        raise CompileError(f"the {name} kernel is not in the cache, and GMMSPEC_NO_COMPILE is set")
    content = build()
    return _in_writable_place(lambda place: _publish(place / _entry(name, key), content), "kernels")
