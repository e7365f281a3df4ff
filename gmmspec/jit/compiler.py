"""Learning whether a C compiler works and what it targets, and building with it."""

import errno
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from gmmspec.errors import BackendError, CompileError, TemplateError
from gmmspec.files import temporary_folder
from gmmspec.jit.candidates import (
    Command,
    announce_slow_start,
    candidates,
    environment_for,
    is_zig,
    named_command,
    start_afresh,
)

# No -ffast-math: loading such a library changes the floating-point mode of the whole process.
_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-ftree-vectorize",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-Werror=return-type",
)
# Left alone, GCC splits the fused multiply-adds of a reduction on AMD processors.
_GCC_FLAGS = ("--param=avoid-fma-max-bits=0",)
_SOUND_SOURCE = "void fill(int *x) {\n#pragma omp parallel for\nfor (int i = 0; i < 9; i++) x[i] = i;\n}\n"
_OLDEST_GCC = 8
_INSTALL = (
    'add one with pip install "gmmspec[compiler]", install the system\'s '
    "(apt install gcc, dnf install gcc, or xcode-select --install), or name one in CC"
)

# The macro that announces an instruction set: its name, vector size in bytes, and register count.
_INSTRUCTION_SETS = {
    "__AVX512F__": ("avx512", 64, 32),
    "__AVX2__": ("avx2", 32, 16),
    "__aarch64__": ("neon", 16, 32),
}

_passed_over: set[Command] = set()


class BrokenCompilerError(CompileError):
    """It cannot build even the simplest code."""


class _NoRoomError(CompileError):
    """The temporary folder is full or gone, which tells nothing about the compiler."""


def _value_of(macro: str, macros: str) -> str | None:
    _, is_defined, rest = macros.partition(f"#define {macro} ")
    return rest.partition("\n")[0] if is_defined else None


@dataclass(frozen=True)
class Compiler:
    """A C compiler as it behaves on this processor."""

    command: Command
    flags: tuple[str, ...]
    macros: str  # Its predefined macros: they hold its version and the processor's resolved features.

    @property
    def openmp(self) -> bool:
        return "-fopenmp" in self.flags

    @property
    def version(self) -> str:
        return (_value_of("__VERSION__", self.macros) or "").strip('"')

    @property
    def vectors(self) -> tuple[str, int, int]:
        """The name of the instruction set, its vector size in bytes, and its register count."""
        found = (facts for macro, facts in _INSTRUCTION_SETS.items() if _value_of(macro, self.macros))
        return next(found, ("generic", 16, 16))

    def build(self, source: str) -> bytes:
        """Compile `source` into a shared library."""
        announce_slow_start(self.command)
        without_openmp = tuple(flag for flag in self.flags if flag != "-fopenmp")
        try:
            return self._build(source, self.flags)
        except _NoRoomError:
            raise
        except CompileError as error:
            if start_afresh(self.command, str(error)):
                return self._build(source, self.flags)
            if self._works_with(self.flags):
                raise TemplateError(str(error)) from None
            if not (self.openmp and self._works_with(without_openmp)):
                raise BrokenCompilerError(str(error)) from None
        # Some installations have OpenMP's header but not its library.
        return replace(self, flags=without_openmp).build(source)

    @cache  # noqa: B019
    def _works_with(self, flags: tuple[str, ...]) -> bool:
        try:
            self._build(_SOUND_SOURCE, flags)
        except _NoRoomError:
            raise
        except CompileError:
            return False
        return True

    def _build(self, source: str, flags: tuple[str, ...]) -> bytes:
        from codepy.toolchain import GCCToolchain

        toolchain = GCCToolchain(
            cc=self.command[0],
            ld=self.command[0],
            cflags=[*self.command[1:], *flags],
            ldflags=["-shared"],
            libraries=["m"],
            library_dirs=[],
            include_dirs=[],
            defines=[],
            undefines=[],
            features=set(),
            so_ext=".so",
            o_ext=".o",
        )
        with build_folder() as folder:
            code, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
            code.write_text(source, encoding="utf-8")
            # CodePy's build_extension would print the compiler's output instead of returning it.
            command = [*toolchain._cmdline([str(code)]), "-o", str(library)]
            run_compiler(command, environment_for(self.command, folder))
            return library.read_bytes()


@contextmanager
def build_folder() -> Iterator[str]:
    """A temporary one. If there is no room for it, the work can go on without compiling."""
    try:
        with temporary_folder() as folder:
            yield folder
    except OSError as error:
        raise _NoRoomError(
            f"cannot compile in the temporary folder, which TMPDIR chooses: {error.strerror}"
        ) from error


def run_compiler(
    command: list[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a compiler. A failure carries the command and what it printed."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", input="", env=environment
        )
    except OSError as error:
        raise CompileError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        kind = _NoRoomError if os.strerror(errno.ENOSPC) in done.stderr else CompileError
        raise kind(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}".rstrip())
    return done


def _macros_of(command: Command, flags: tuple[str, ...]) -> str:
    """This fails too where the C library's headers are not installed, as in some containers."""
    probe = [*command, *flags, "-include", "stdint.h", "-E", "-dM", "-x", "c", "-"]
    return "\n".join(sorted(run_compiler(probe, environment_for(command)).stdout.splitlines()))


def _flags_for(command: Command, macros: str, has_openmp: bool) -> tuple[str, ...]:
    is_gcc = not _value_of("__clang__", macros)
    if is_gcc and int(_value_of("__GNUC__", macros) or 0) < _OLDEST_GCC:
        raise CompileError(f"{command[0]} is neither clang nor GCC {_OLDEST_GCC} or later")
    of_system: tuple[str, ...]
    if _value_of("_WIN32", macros):
        # Python would not find the libraries of OpenMP or of threads there, and GCC misaligns vectors on the stack.
        of_system = ("-static", "-Wa,-muse-unaligned-vector-move") if is_gcc else ()
    else:
        of_system = ("-fPIC", "-fopenmp") if has_openmp else ("-fPIC",)
    # Zig adds debugging information unless it is told not to.
    return (
        *_FLAGS,
        *of_system,
        *(_GCC_FLAGS if is_gcc else ()),
        *(("-s",) if is_zig(command) else ()),
        "-pthread",
    )


def examine(command: Command) -> Compiler:
    """Find the flags that suit a compiler. It raises CompileError if none do."""
    # A target given in CC wins over the processor at hand.
    has_target = any(word.startswith(("-march=", "-mcpu=")) for word in command)
    targets = [()] if has_target else [("-march=native",), ("-mcpu=native",), ()]
    for target, has_openmp in product(targets, [False] if is_zig(command) else [True, False]):
        try:
            macros = _macros_of(command, (*target, "-fopenmp", "-include", "omp.h") if has_openmp else target)
        except CompileError as error:
            failure = error
            continue
        return Compiler(command, (*_flags_for(command, macros, has_openmp), *target), macros)
    raise failure


def _untried() -> Iterator[Command]:
    return (command for command in candidates() if command not in _passed_over)


def pass_over(compiler: Compiler, error: CompileError) -> None:
    """Go on to the next compiler, since one can answer questions and yet lack an assembler or a linker.

    If there is no other, the first is taken again, for what is in the cache, and the error is raised.
    """
    _passed_over.add(compiler.command)
    find_compiler.cache_clear()
    try:
        find_compiler()
    except BackendError:
        _passed_over.clear()
        raise CompileError(f"{error}\nIf the compiler is at fault, {_INSTALL}") from None


@cache
def find_compiler() -> Compiler:
    """The compiler named in CC, or else the first that works of cc, gcc, clang and that of the `compiler` extra."""
    failures = []
    for command in _untried():
        try:
            return examine(command)
        except CompileError as error:
            failures.append(error)
    if failures:
        raise BackendError(f"the C compiler does not work; {_INSTALL}. {failures[0]}")
    named = named_command()
    raise BackendError(f"no C compiler found{f' (CC is {named[0]})' if named else ''}; {_INSTALL}")
