"""C templates as functions that take NumPy arrays."""

import ctypes
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gmmspec.errors import BackendError, TemplateError
from gmmspec.jit.cache import cached, lookup
from gmmspec.jit.compiler import BrokenCompilerError, find_compiler, pass_over
from gmmspec.jit.render import Context, TemplateFile
from gmmspec.jit.threads import adopt_runtime
from gmmspec.types import Array

Argument = Array | int | float | None

# What the C API's PyArray_DATA reads. Going through `array.ctypes` would dominate a small call.
_DATA_POINTER_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_void_p.from_address
_SMALL_NUMBERS = [ctypes.c_int64(number) for number in range(256)]


class Library:
    """A compiled template.

    Its functions take pointers, `int64_t` and `double`, and return 0, or 1 when out of memory.
    """

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def call(self, function: str, *arguments: Argument) -> None:
        """Run `function` with the GIL released. The caller vouches for each array's type and layout."""
        try:
            entry = getattr(self._library, function)
        except AttributeError:
            raise TemplateError(f"the template defines no function named {function}") from None
        if status := entry(*_to_c(arguments)):
            if status != 1:
                raise TemplateError(f"{function} returned {status}; it must return 0, or 1 if memory ran out")
            raise MemoryError(f"not enough memory for the {function} kernel")


def address_of(array: Array) -> int:
    return _pointer_at(id(array) + _DATA_POINTER_OFFSET).value or 0


def _to_c(arguments: Iterable[Argument]) -> list[object]:
    """Most of a small call's time goes here, so it is one loop that calls no Python."""
    converted: list[object] = []
    for argument in arguments:
        if type(argument) is int and 0 <= argument < len(_SMALL_NUMBERS):
            converted.append(_SMALL_NUMBERS[argument])
        elif argument is None:
            converted.append(None)
        elif isinstance(argument, np.ndarray):
            converted.append(_pointer_at(id(argument) + _DATA_POINTER_OFFSET))
        elif isinstance(argument, float):
            converted.append(ctypes.c_double(argument))
        else:
            converted.append(ctypes.c_int64(argument))
    return converted


def _for_this_processor(context: Context) -> Context:
    _, vector_bytes, registers = find_compiler().vectors
    return {"vector_bytes": vector_bytes, "registers": registers, **context}


def render_c(template: TemplateFile, context: Context, prototype: str = "") -> str:
    """The C code that `compile_c` compiles."""
    source = template.render(_for_this_processor(context))
    if not prototype:
        return source
    remark = "/* From the kernel's signature. The compiler objects here if the function above differs. */"
    return f"{source}\n{remark}\n#include <stdint.h>\n{prototype};\n"


def _key(template: TemplateFile, context: Context, prototype: str) -> str:
    return template.fingerprint(_for_this_processor(context)) + prototype + repr(find_compiler())


def is_compiled(template: TemplateFile, context: Context, prototype: str = "") -> bool:
    """Whether `compile_c` would find this in the cache."""
    return lookup(template.stem, _key(template, context, prototype)) is not None


def compile_c(template: TemplateFile, context: Context, prototype: str = "") -> Library:
    """Specialize a template for `context` and this processor, through the cache.

    The template's function must agree with `prototype`, if that is given.
    """
    compiler, key = find_compiler(), _key(template, context, prototype)
    try:
        path = cached(template.stem, key, lambda: compiler.build(render_c(template, context, prototype)))
    except BrokenCompilerError as error:
        pass_over(compiler, error)
        return compile_c(template, context, prototype)
    return _load(path, template)


def _load(path: Path, template: TemplateFile) -> Library:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        if "undefined symbol" in str(error):  # A shared library links without the functions that it calls.
            raise TemplateError(f"{template.path} calls a function that is not there: {error}") from None
        raise BackendError(f"cannot load a compiled kernel: {error}") from error
    adopt_runtime(library)
    return Library(library)
