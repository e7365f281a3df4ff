"""A kernel's code for one backend: the template, the variants that it is built in, and how it is launched."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gmmspec.backends import COMPILED, OPENMP
from gmmspec.backends.protocol import Call
from gmmspec.files import FilePath
from gmmspec.jit.render import Context, TemplateFile
from gmmspec.kernel.parameters import Values
from gmmspec.kernel.signature import Signature, Specialization
from gmmspec.tuning.problem import Variant


class Launch(NamedTuple):
    """What a template's own host code gets, before the call's arguments."""

    program: Any  # What the backend loaded: a `Library` for openmp, and a `Module` for cuda.
    variant: Variant
    threads: int
    values: Values


class Template:
    """A Jinja2 template of C or CUDA source code.

    Args:
        backend: "openmp" or "cuda".
        path: The file. It may include others from its own folder, and those that ship with gmmspec.
        variants: The ways to build it, in the order to try when nothing has been measured. By default, just one.
        function: The name of its entry point, if that is not the kernel's name.
        grid: For CUDA, the number of blocks along x, and perhaps y and z. It gets the call's sizes and the
            variant's constants, among which `block_size` must give the threads of a block.
        context: Changes what the template sees, which is otherwise `real`, the signature's constants and the variant's.
        host: Takes the place of the single call that the signature describes, for work that needs several.
            It gets a `Launch` and the arguments, and returns what the reference does.
    """

    def __init__(
        self,
        backend: str,
        path: FilePath,
        variants: Sequence[Variant] = (),
        *,
        function: str | None = None,
        grid: Callable[[Values], tuple[int, ...]] | None = None,
        context: Callable[[Context], Context] | None = None,
        host: Callable[..., Any] | None = None,
    ) -> None:
        if backend not in COMPILED:
            raise ValueError(f"a template's backend must be one of {', '.join(COMPILED)}; got {backend!r}")
        if function is not None and not function.isidentifier():
            raise ValueError(f"a function's name must be an identifier, got {function!r}")
        self.backend, self.path = COMPILED[backend], Path(path).absolute()
        self.file = TemplateFile(self.path)
        self.variants = tuple(variants) or (Variant("plain"),)
        self._function, self._grid, self._context, self.host = function, grid, context, host
        if not self.path.is_file():
            raise FileNotFoundError(2, "No such template", str(self.path))
        if not all(isinstance(variant, Variant) for variant in self.variants):
            raise TypeError(f"the variants of {self.path.name} must be a list of Variant")
        has_geometry = grid and all("block_size" in variant.constants for variant in self.variants)
        if backend == "cuda" and not (host or has_geometry):
            raise ValueError(
                f"the CUDA template {self.path.name} needs a grid, and variants with a block_size"
            )

    def _build(
        self, signature: Signature, variant: Variant, specialization: Specialization
    ) -> tuple[TemplateFile, Context, str, str | None]:
        """The arguments of the backend's `render` and `load`."""
        context: Context = signature.context(specialization) | variant.constants
        parameters = None if self.host else signature.in_c(specialization)
        function = self._function or signature.kernel
        return self.file, self._context(context) if self._context else context, function, parameters

    def source(self, signature: Signature, variant: Variant, values: Values) -> str:
        return self.backend.render(*self._build(signature, variant, signature.specialization(values)))

    def is_cached(self, signature: Signature, variant: Variant, specialization: Specialization) -> bool:
        """Whether a template for the CPU can run without being compiled."""
        return OPENMP.is_cached(*self._build(signature, variant, specialization))

    @cache  # noqa: B019 (A loaded library stays loaded anyway.)
    def _program(self, signature: Signature, variant: Variant, specialization: Specialization) -> Any:
        return self.backend.load(*self._build(signature, variant, specialization))

    def run(
        self, signature: Signature, variant: Variant, threads: int, values: Values, poisoned: bool
    ) -> Any:
        """Run a variant on arguments that the signature has checked. `poisoned` is as in `Scratch.allocate`."""
        program = self._program(signature, variant, signature.specialization(values))
        if self.host:
            arguments = [values[each.name] for each in signature.arguments]
            return self.host(Launch(program, variant, threads, values), *arguments)

        values = values.copy()
        for array in signature.allocated:
            values[array.name] = array.allocate(values, poisoned)
        arguments = [values[each.name] for each in signature.passed]
        written = [array for each in signature.written if (array := values[each.name]) is not None]
        blocks: tuple[int, ...] = ()
        if self._grid:
            blocks, threads = self._grid(values | variant.constants), variant.block_size
        self.backend.launch(
            program, Call(self._function or signature.kernel, arguments, written, threads, blocks)
        )
        return signature.packed([values[each.name] for each in signature.results])
