"""Kernels that Zig builds for other systems, and that an emulator of that system runs, one call at a time."""

import ctypes
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from gmmspec.jit import cache
from gmmspec.jit.candidates import environment_for, of_the_extra
from gmmspec.jit.compiler import examine, run_compiler

_CALL = struct.Struct("<q32q32q4d")


@dataclass(frozen=True)
class System:
    target: str
    processor: str
    emulator: tuple[str, ...] = ()
    needs: str = ""  # A file, without which the emulator cannot run.

    def compiler(self):
        (zig,) = of_the_extra()
        return examine((*zig, "-target", self.target, f"-mcpu={self.processor}"))

    def runner(self, folder):
        command, program = self.compiler().command, folder / "runner.exe"
        source = Path(__file__).with_name("runner.c")
        run_compiler(
            [*command, "-O2", "-s", str(source), "-o", str(program)], environment_for(command, str(folder))
        )
        return program


_ARM_LIBRARIES = "/usr/aarch64-linux-gnu"
SYSTEMS = {
    "linux-arm": System(
        "aarch64-linux-gnu",
        "generic",
        ("qemu-aarch64", "-L", _ARM_LIBRARIES),
        f"{_ARM_LIBRARIES}/lib/libc.so.6",
    ),
    "macos-arm": System("aarch64-macos", "apple_m1"),
    "windows": System("x86_64-windows-gnu", "x86_64_v3", ("wine",), "/usr/bin/wine"),
}


class ForeignLibrary:
    """It stands in for a loaded `Library`."""

    def __init__(self, system, runner, path):
        self._system, self._runner, self._path = system, runner, path

    def _laid_out(self, arguments):
        """The call as runner.c reads it, its memory, and for each array its address, its place there and its size."""
        words, is_place, reals, memory, arrays = [], [], [], bytearray(64), []
        for argument in arguments:
            if isinstance(argument, float) and "windows" not in self._system.target:
                reals.append(argument)  # ARM has registers of their own for these.
                continue
            is_place.append(isinstance(argument, np.ndarray))
            if isinstance(argument, np.ndarray):
                low, high = byte_bounds(argument)
                memory += bytes((low - len(memory)) % 64)
                arrays.append((low, len(memory), high - low))
                words.append(len(memory) + argument.ctypes.data - low)
                memory += ctypes.string_at(low, high - low)
            elif isinstance(argument, float):
                assert len(words) >= 4, "Windows would want this one in a register"
                words.append(int(np.float64(argument).view(np.int64)))
            else:
                words.append(int(argument or 0))
        padding = [0] * (32 - len(words))
        call = _CALL.pack(len(memory), *words, *padding, *is_place, *padding, *reals, *[0] * (4 - len(reals)))
        return call, memory, arrays

    def call(self, function, *arguments):
        call, before, arrays = self._laid_out(arguments)
        (file := self._runner.with_name("call")).write_bytes(call + before)
        with (log := self._runner.with_name("log")).open(
            "w"
        ) as output:  # Wine's server would keep a pipe open.
            done = subprocess.run(
                [*self._system.emulator, self._runner, self._path, function, file],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=100,
                env=os.environ | _wine_settings(),
            )
        assert done.returncode == 0, log.read_text()
        after = file.read_bytes()[len(call) :]
        for address, place, size in arrays:
            if (changed := after[place : place + size]) != before[place : place + size]:
                ctypes.memmove(address, changed, size)


def _wine_settings():
    """It keeps out of the user's home, and opens neither a debugger nor an installer."""
    return {
        "WINEPREFIX": str(cache.writable_folder("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "winedbg.exe,mscoree,mshtml=d",
    }
