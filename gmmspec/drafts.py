"""The hidden files and folders that hold unfinished work, and clearing away those of killed runs."""

import hashlib
import os
import re
import secrets
import shutil
import socket
import sys
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# The writer's machine and process are missing from the names that older releases gave.
_NAME = re.compile(r"\.(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{16}\.part")
_SURELY_ABANDONED = 24 * 3600  # Seconds without a change.
_ABANDONED_UNLESS_OPEN = 60


def _this_machine() -> str:
    """Containers may share a host name, and yet not see each other's processes."""
    space = Path("/proc/self/ns/pid")
    identity = socket.gethostname(), space.stat().st_ino if space.exists() else 0
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:8]


def _is_abandoned(draft: Path, name: re.Match[str]) -> bool:
    age = time.time() - draft.stat().st_mtime
    if name["machine"] != _this_machine():
        return age > _SURELY_ABANDONED
    if sys.platform == "win32":  # It has no harmless signal, but refuses to delete a file that is open.
        return age > (_ABANDONED_UNLESS_OPEN if draft.is_file() else _SURELY_ABANDONED)
    try:
        os.kill(int(name["process"]), 0)  # This only asks whether there is such a process.
    except ProcessLookupError:
        return True
    return False


@lru_cache(maxsize=1024)
def _clear_once(folder: Path) -> None:
    """Once, because a folder may get a hundred thousand results."""
    with suppress(OSError):
        for draft in list(folder.glob(".*.part")):
            with suppress(OSError):
                if (name := _NAME.fullmatch(draft.name)) and _is_abandoned(draft, name):
                    (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)


def new_draft(folder: Path) -> Path:
    """A path that nobody else uses."""
    _clear_once(folder)
    return folder / f".{_this_machine()}-{os.getpid()}-{secrets.token_hex(8)}.part"
