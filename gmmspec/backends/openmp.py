"""The CPU backend: SIMD C with OpenMP. A function gets the number of threads as its last argument."""

import platform
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from timeit import timeit

from gmmspec.backends.protocol import Call, Device
from gmmspec.jit.compiler import find_compiler
from gmmspec.jit.library import Library, compile_c, render_c
from gmmspec.jit.render import Context


@cache
def _processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text().partition("\n\n")[0] if cpuinfo.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    # Virtual machines give many generations one name; the numbers tell them apart.
    numbers = [facts[key] for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in facts]
    return f"{facts.get('model name', platform.machine())} {'/'.join(numbers)}".strip()


def _prototype(function: str, parameters: str | None) -> str:
    return "" if parameters is None else f"int {function}({parameters}, int64_t threads)"


class OpenMPBackend:
    name = "openmp"

    def device(self) -> Device:
        instruction_set = find_compiler().vectors[0]
        return Device(f"{_processor_name()} {instruction_set}", instruction_set)

    def seconds(self, job: Callable[[], object]) -> float:
        return timeit(job, number=1)

    def render(self, template: Path, context: Context, function: str, parameters: str | None) -> str:
        return render_c(template, context, _prototype(function, parameters))

    def load(self, template: Path, context: Context, function: str, parameters: str | None) -> Library:
        return compile_c(template, context, _prototype(function, parameters))

    def launch(self, program: Library, call: Call) -> None:
        program.call(call.function, *call.arguments, call.threads)
