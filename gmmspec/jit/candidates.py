"""The C compilers that a machine may have, in the order to try them."""

import os
import shlex
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from gmmspec.jit.cache import writable_folder

Command = tuple[str, ...]

_ZIG = "zig.exe" if sys.platform == "win32" else "zig"


def named_command() -> Command:
    """What CC holds. It is empty if that is not set."""
    text = os.environ.get("CC", "")
    if shutil.which(text):  # A path with spaces in it needs no quotes.
        return (text,)
    # On Windows a backslash parts folders, and escapes nothing.
    return tuple(shlex.split(text.replace("\\", "/") if sys.platform == "win32" else text))


def _is_apples_stand_in(path: str) -> bool:
    """Until its developer tools are installed, a Mac's /usr/bin/cc only opens a window that offers them."""
    if sys.platform != "darwin" or Path(path).parent != Path("/usr/bin"):
        return False
    return subprocess.run(["/usr/bin/xcode-select", "--print-path"], capture_output=True).returncode != 0


def _of_the_system() -> Iterator[Command]:
    for name in ("cc", "gcc", "clang"):
        if (path := shutil.which(name)) and not _is_apples_stand_in(path):
            yield (name,)


def of_the_extra() -> Iterator[Command]:
    """Zig's, if the `compiler` extra is installed. Going through `python -m ziglang` would slow every start."""
    package = find_spec("ziglang")
    if package and package.origin and (zig := shutil.which(str(Path(package.origin).with_name(_ZIG)))):
        yield (zig, "cc")


def candidates() -> Iterator[Command]:
    """Only CC, if that is set."""
    if named := named_command():
        yield from [named] if shutil.which(named[0]) else []
    elif sys.platform == "win32":
        # A gcc there has mostly come along with some other program, and may not even be for 64 bits.
        yield from of_the_extra()
        yield from _of_the_system()
    else:
        yield from _of_the_system()
        yield from of_the_extra()


def is_zig(command: Command) -> bool:
    return Path(command[0]).stem == "zig"


def _zigs_libraries() -> Path:
    return Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or writable_folder("zig")).absolute()


def environment_for(command: Command, build_folder: str | None = None) -> dict[str, str] | None:
    """Left alone, Zig would fail without a writable home, and would keep a copy of every kernel there."""
    if not is_zig(command):
        return None
    libraries = str(_zigs_libraries())
    return os.environ | {"ZIG_GLOBAL_CACHE_DIR": libraries, "ZIG_LOCAL_CACHE_DIR": build_folder or libraries}


def start_afresh(command: Command, complaint: str) -> bool:
    """Whether there was anything to reset. Zig does not notice that a cleaner has deleted some of its libraries."""
    is_ours = is_zig(command) and not os.environ.get("ZIG_GLOBAL_CACHE_DIR")
    if is_damaged := is_ours and str(_zigs_libraries()) in complaint:
        shutil.rmtree(_zigs_libraries(), ignore_errors=True)
    return is_damaged


def announce_slow_start(command: Command) -> None:
    """On Windows, Zig builds its C library before the first kernel."""
    if sys.platform == "win32" and is_zig(command) and not any(_zigs_libraries().glob("o/*/*.lib")):
        warnings.warn("setting up the compiler, once only; this can take a minute or two", stacklevel=2)
