"""A kernel's parameters as a whole: checking a call against them, and laying it out for C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gmmspec.kernel.parameters import (
    TYPE_VARIABLES,
    ArrayParameter,
    Constant,
    Parameter,
    Scalar,
    Scratch,
    Size,
    Values,
)
from gmmspec.types import FLOAT32, FLOAT64

_RESERVED = ("threads", *TYPE_VARIABLES)
_C_REALS = {4: "float", 8: "double"}

Specialization = tuple[Any, ...]


class Signature:
    """The parameters in the order of the C function."""

    def __init__(self, kernel: str, parameters: Sequence[Parameter]) -> None:
        self.kernel, self.parameters = kernel, list(parameters)
        if not self.parameters or not all(isinstance(each, Parameter) for each in self.parameters):
            raise TypeError(f"the signature of {kernel} must be a list of In, Out, Size and the like")
        given = [each for each in self.parameters if each.is_argument]
        declared = {each.name: each for each in self.parameters if isinstance(each, Size)}
        # An optional array cannot be relied on to show a size.
        shown = {size for each in given if not getattr(each, "optional", False) for size in each.sizes}
        self._computed = [size for size in declared.values() if size.formula]
        implied = shown | {size.name for size in self._computed}

        self.arguments = [each for each in given if not (isinstance(each, Size) and each.name in implied)]
        self.results = [each for each in self.parameters if each.is_result]
        self.allocated = [each for each in self.parameters if isinstance(each, Scratch)]
        self.passed = [each for each in self.parameters if not isinstance(each, Constant)]
        self.written = [each for each in self.parameters if each.is_written]
        self.sizes = shown | set(declared)
        constants = [size.name for size in declared.values() if isinstance(size, Constant)]
        self.compiled_in = (*constants, *TYPE_VARIABLES)
        self._fixed_real = self._find_fixed_real()
        self._require_sense()

    def _find_fixed_real(self) -> np.dtype[Any] | None:
        """Unless the arguments decide it, `real` is the precision of the first array of real or complex numbers."""
        arrays = [each for each in self.parameters if isinstance(each, ArrayParameter)]
        is_plain = all(isinstance(each, ArrayParameter | Scalar) for each in self.parameters)
        if not is_plain or any(array.type_name == "real" for array in arrays):
            return None
        dtypes = (array.fixed_dtype for array in arrays if array.fixed_dtype is not None)
        return next((np.finfo(dtype).dtype for dtype in dtypes if dtype.kind in "fc"), FLOAT32)

    def _require_sense(self) -> None:
        names = [each.name for each in self.parameters]
        for each in self.parameters:
            is_misnamed = each.name in self.sizes and not isinstance(each, Size)
            if names.count(each.name) > 1 or each.name in _RESERVED or is_misnamed:
                raise ValueError(f"in the signature of {self.kernel}, the name {each.name} is already taken")
        for array in self.allocated:
            if unknown := [size for size in array.sizes if size not in self.sizes]:
                raise ValueError(
                    f"in the signature of {self.kernel}, nothing gives the size {unknown[0]} of {array.name}; "
                    f"add Size({unknown[0]!r}), or use it in the shape of an input"
                )

    @property
    def dtypes(self) -> tuple[str, ...]:
        """What `real` can be."""
        return ("float32", "float64") if self._fixed_real is None else (self._fixed_real.name,)

    def bind(self, arguments: Sequence[Any]) -> Values:
        """Check the caller's arguments. Raises TypeError or ValueError, which name the kernel and the argument."""
        if len(arguments) != len(self.arguments):
            wanted = ", ".join(each.name for each in self.arguments)
            raise TypeError(f"the {self.kernel} kernel takes ({wanted}), but got {len(arguments)} arguments")
        values: Values = {} if self._fixed_real is None else {"real": self._fixed_real}
        try:
            for position, parameter in enumerate(self.arguments):
                parameter.bind(arguments[position], values)
            for size in self._computed:
                assert size.formula
                size.bind(size.formula(values), values)
        except (TypeError, ValueError) as error:
            raise type(error)(f"in a call of the {self.kernel} kernel, {error}") from None
        values.setdefault("real", FLOAT64)  # Only if every array of that type is optional, and absent.
        return values

    def specialization(self, values: Values) -> Specialization:
        """What of a call is compiled in: its constants and number types."""
        return tuple(map(values.get, self.compiled_in))

    def context(self, specialization: Specialization) -> dict[str, int | str]:
        """A specialization as a template sees it."""
        known = ((name, value) for name, value in zip(self.compiled_in, specialization, strict=True))
        return {
            name: _C_REALS[value.itemsize] if name in TYPE_VARIABLES else value
            for name, value in known
            if value is not None
        }

    def in_c(self, specialization: Specialization) -> str:
        """The parameters of the C function, for a specialization."""
        types = dict(zip(self.compiled_in, specialization, strict=True))
        return ", ".join(filter(None, (each.in_c(types) for each in self.passed)))

    def packed(self, results: Sequence[Any]) -> Any:
        """As a Python function returns them: None, the only one, or a tuple."""
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def unpacked(self, returned: Any) -> Sequence[Any]:
        """The inverse of `packed`."""
        if len(self.results) < 2:
            return [returned][: len(self.results)]
        if not isinstance(returned, tuple | list) or len(returned) != len(self.results):
            wanted = ", ".join(each.name for each in self.results)
            raise TypeError(f"the reference of the {self.kernel} kernel must return a tuple ({wanted})")
        return returned
