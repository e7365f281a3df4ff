"""Finding a C compiler, learning what it targets, and building with it."""

import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from gmmspec.errors import BackendError, CompileError, TemplateError

# No -ffast-math: loading such a library changes the floating-point mode of the whole process.
_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-ftree-vectorize",
    "-fPIC",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-Werror=return-type",
)
# Left alone, GCC splits the fused multiply-adds of a reduction on AMD processors.
_GCC_FLAGS = ("--param=avoid-fma-max-bits=0",)
_SOUND_SOURCE = "void fill(int *x) {\n#pragma omp parallel for\nfor (int i = 0; i < 9; i++) x[i] = i;\n}\n"
_INSTALL = "install one (apt install gcc, dnf install gcc, or xcode-select --install) or name it in CC"

# The macro that announces an instruction set: its name, vector size in bytes, and register count.
_INSTRUCTION_SETS = {
    "__AVX512F__": ("avx512", 64, 32),
    "__AVX2__": ("avx2", 32, 16),
    "__aarch64__": ("neon", 16, 32),
}


@dataclass(frozen=True)
class Compiler:
    """A C compiler as it behaves on this processor."""

    command: tuple[str, ...]
    flags: tuple[str, ...]
    macros: str  # Its predefined macros: they hold its version and the processor's resolved features.

    @property
    def openmp(self) -> bool:
        return "-fopenmp" in self.flags

    @property
    def version(self) -> str:
        return self.macros.partition("#define __VERSION__ ")[2].partition("\n")[0].strip('"')

    @property
    def vectors(self) -> tuple[str, int, int]:
        """The name of the instruction set, its vector size in bytes, and its register count."""
        found = (facts for macro, facts in _INSTRUCTION_SETS.items() if f"#define {macro} " in self.macros)
        return next(found, ("generic", 16, 16))

    def build(self, source: str) -> bytes:
        """Compile `source` into a shared library."""
        without_openmp = tuple(flag for flag in self.flags if flag != "-fopenmp")
        try:
            return self._build(source, self.flags)
        except CompileError as error:
            if self._works_with(self.flags):
                raise TemplateError(str(error)) from None
            if not (self.openmp and self._works_with(without_openmp)):
                raise
        # Some installations have OpenMP's header but not its library.
        return replace(self, flags=without_openmp).build(source)

    @cache  # noqa: B019
    def _works_with(self, flags: tuple[str, ...]) -> bool:
        try:
            self._build(_SOUND_SOURCE, flags)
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
        with tempfile.TemporaryDirectory(prefix="gmmspec-build-") as folder:
            code, library = Path(folder, "kernel.c"), Path(folder, "kernel.so")
            code.write_text(source, encoding="utf-8")
            # CodePy's build_extension would print the compiler's output instead of returning it.
            run_compiler([*toolchain._cmdline([str(code)]), "-o", str(library)])
            return library.read_bytes()


def run_compiler(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Run a compiler. A failure carries the command and what it printed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", input="")
    except OSError as error:
        raise CompileError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise CompileError(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}".rstrip())
    return done


@cache
def find_compiler() -> Compiler:
    """The compiler named in CC, or else the first of cc, gcc and clang."""
    named = shlex.split(os.environ.get("CC", ""))
    candidates = [named] if named else [["cc"], ["gcc"], ["clang"]]
    command = next((words for words in candidates if shutil.which(words[0])), None)
    if command is None:
        raise BackendError(f"no C compiler found{f' (CC is {named[0]})' if named else ''}; {_INSTALL}")
    # A target given in CC wins over the processor at hand.
    has_target = any(word.startswith(("-march=", "-mcpu=")) for word in command)
    targets = [[]] if has_target else [["-march=native"], ["-mcpu=native"], []]
    for target, openmp in product(targets, (True, False)):
        probe = ["-fopenmp", "-include", "omp.h"] if openmp else []
        try:
            macros = run_compiler([*command, *target, *probe, "-E", "-dM", "-x", "c", "-"]).stdout
        except CompileError as error:
            failure = error
            continue
        flags = (*_FLAGS, *target, *probe[:1], *(() if "__clang__" in macros else _GCC_FLAGS))
        return Compiler(tuple(command), flags, "\n".join(sorted(macros.splitlines())))
    raise BackendError(f"the C compiler does not work; {_INSTALL}. {failure}")
