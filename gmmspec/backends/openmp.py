"""The CPU backend: SIMD C with OpenMP. A function gets the number of threads as its last argument."""

from collections.abc import Callable
from timeit import timeit

from gmmspec.backends.processor import processor_name
from gmmspec.backends.protocol import Call, Device
from gmmspec.jit.compiler import find_compiler
from gmmspec.jit.library import Library, compile_c, is_compiled, render_c
from gmmspec.jit.render import Context, TemplateFile


def _prototype(function: str, parameters: str | None) -> str:
    return "" if parameters is None else f"int {function}({parameters}, int64_t /* threads */)"


class OpenMPBackend:
    name = "openmp"

    def device(self) -> Device:
        instruction_set = find_compiler().vectors[0]
        return Device(f"{processor_name()} {instruction_set}", instruction_set)

    def seconds(self, job: Callable[[], object]) -> float:
        return timeit(job, number=1)

    def render(self, template: TemplateFile, context: Context, function: str, parameters: str | None) -> str:
        return render_c(template, context, _prototype(function, parameters))

    def load(
        self, template: TemplateFile, context: Context, function: str, parameters: str | None
    ) -> Library:
        return compile_c(template, context, _prototype(function, parameters))

    def is_cached(
        self, template: TemplateFile, context: Context, function: str, parameters: str | None
    ) -> bool:
        """Whether `load` would need no compile."""
        return is_compiled(template, context, _prototype(function, parameters))

    def launch(self, program: Library, call: Call) -> None:
        program.call(call.function, *call.arguments, call.threads)
