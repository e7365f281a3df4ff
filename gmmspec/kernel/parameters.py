"""The kinds of parameter that a kernel's signature is made of."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from gmmspec.types import FLOAT32, FLOAT64, Array

# All that is known of one call, by name: its arguments, its sizes, and the number type `real`.
Values = dict[str, Any]

_PLAIN_ARRAYS = (np.ndarray, np.memmap)  # Others, such as masked arrays, mean more than their memory holds.
_WHOLE_NUMBERS = (int, np.integer)
_NUMBERS = (float, np.floating, *_WHOLE_NUMBERS)

# Names that stand for float32 or float64, whichever the arguments have. A template sees "float" or "double".
# `stored` is for kernels whose arithmetic, `real`, may have more digits than the data that they read.
TYPE_VARIABLES = ("real", "stored")

# A complex array reaches C as pairs of real numbers.
_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "complex64": "float",
    "complex128": "double",
    "bool": "uint8_t",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


class Parameter:
    """One entry of a signature. Derive from it for an argument that is neither an array nor a number."""

    is_argument = True  # Whether the caller gives it.
    is_result = False  # Whether the caller gets it back.
    is_written = False  # Whether the kernel fills or changes it.
    sizes: tuple[str, ...] = ()  # Those that its shape is made of.

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"a parameter's name must be an identifier, got {name!r}")
        self.name = name

    def bind(self, value: Any, values: Values) -> None:
        """Check an argument, and add it to `values`, with the sizes and types that it shows."""
        values[self.name] = value

    def in_c(self, values: Values) -> str | None:
        """Its type among the C function's parameters, or None if it is not one of them. A name could be a macro's."""
        return None

    def for_reference(self, value: Any) -> Any:
        """An argument as the NumPy reference gets it."""
        return value

    def accept(self, result: Any, values: Values) -> Any:
        """A result of the NumPy reference, as the caller gets it."""
        return result

    def compared(self, found: Any, expected: Any, values: Values) -> Iterator[tuple[str, Array, Array]]:
        """The arrays that must agree between a variant and the reference, each pair with a name."""
        if expected is not None:
            yield self.name, found, expected


class ArrayParameter(Parameter):
    """A C-contiguous array of exactly one type.

    Args:
        name: As in the C function.
        dtype: A NumPy name such as "float32" or "int64", or "real" for either float32 or float64.
        shape: For each axis, a number or the name of a size. Sizes of one name must be equal.
        optional: Whether None may be given, which reaches C as the null pointer.
    """

    def __init__(self, name: str, dtype: Any, *shape: str | int, optional: bool = False) -> None:
        super().__init__(name)
        self.type_name: str = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        if self.type_name not in (*TYPE_VARIABLES, *_C_TYPES):
            raise ValueError(
                f"the type of {name} must be real or one of {', '.join(_C_TYPES)}; got {dtype!r}"
            )
        if not all(size.isidentifier() if isinstance(size, str) else type(size) is int for size in shape):
            raise ValueError(f"give each axis of {name} on its own, as a name or a number; got {shape}")
        self.fixed_dtype = None if self.type_name in TYPE_VARIABLES else np.dtype(self.type_name)
        self.shape, self.optional = shape, optional
        self.sizes = tuple(size for size in shape if isinstance(size, str))
        self._axes: list[tuple[int, Any, bool]] = [
            (axis, size, isinstance(size, str)) for axis, size in enumerate(shape)
        ]

    def dtype_in(self, values: Values) -> np.dtype[Any]:
        return cast("np.dtype[Any]", values.get(self.type_name, self.fixed_dtype))

    def shape_in(self, values: Values) -> tuple[int, ...]:
        return tuple([values[size] if isinstance(size, str) else size for size in self.shape])

    def bind(self, value: Any, values: Values) -> None:
        # Small calls spend much of their time here, so the usual case takes as few steps as it can.
        values[self.name] = value
        if type(value) not in _PLAIN_ARRAYS:
            if value is None and self.optional:
                return
            raise TypeError(f"{self.name} must be a NumPy array, not {type(value).__name__}")
        if value.dtype is not values.get(self.type_name, self.fixed_dtype):
            self._bind_dtype(value.dtype, values)
        lengths = value.shape
        if len(lengths) != len(self.shape):
            raise self._wrong_shape(value, values)
        for axis, size, is_named in self._axes:
            if lengths[axis] != (values.setdefault(size, lengths[axis]) if is_named else size):
                raise self._wrong_shape(value, values)
        if not value.flags.carray:  # Contiguous, aligned and writeable.
            values[self.name] = self._usable(value)

    def _bind_dtype(self, dtype: np.dtype[Any], values: Values) -> None:
        wanted = self.fixed_dtype
        if wanted is None:
            if dtype not in (FLOAT32, FLOAT64):
                raise TypeError(f"{self.name} must be float32 or float64, not {dtype}")
            wanted = values.setdefault(self.type_name, dtype)
        if dtype != wanted:
            raise TypeError(f"{self.name} must be {wanted}, not {dtype}")

    def _usable(self, value: Array) -> Array:
        if not value.flags.c_contiguous:
            raise ValueError(f"{self.name} must be C-contiguous; give its .copy()")
        if self.is_written:
            fault = "not aligned" if value.flags.writeable else "read-only"
            raise ValueError(f"{self.name} is {fault}, but the kernel writes to it")
        # An array that came through Dask can lie at any address, which its owner has no say in.
        return value if value.flags.aligned else value.copy()

    def _wrong_shape(self, value: Array, values: Values) -> ValueError:
        axes = (f"{size}={values[size]}" if size in values else str(size) for size in self.shape)
        return ValueError(f"{self.name} must have shape ({', '.join(axes)}), not {value.shape}")

    def in_c(self, values: Values) -> str:
        return (
            f"{'' if self.is_written else 'const '}{_C_TYPES[self.dtype_in(values).name]} * /* {self.name} */"
        )


class In(ArrayParameter):
    """An array that the kernel only reads. `In("points", "float32", "N", "D")` is `const float *points`."""

    def for_reference(self, value: Any) -> Any:
        if value is None:
            return None
        view = value.view()
        view.flags.writeable = False
        return view


class InOut(ArrayParameter):
    """An array that the caller gives, and that the kernel and its reference change in place."""

    is_written = True


class Scratch(ArrayParameter):
    """Working memory that is allocated for each call. With `zeros` it starts as zeros, and otherwise as anything."""

    is_argument, is_written = False, True

    def __init__(self, name: str, dtype: Any, *shape: str | int, zeros: bool = False) -> None:
        super().__init__(name, dtype, *shape)
        self.zeros = zeros

    def allocate(self, values: Values, poisoned: bool) -> Array:
        """If `poisoned`, it starts as nonsense, so that an element that is never written cannot be right by luck."""
        array = (np.zeros if self.zeros else np.empty)(self.shape_in(values), self.dtype_in(values))
        if poisoned and not self.zeros:
            array.reshape(-1).view(np.uint8).fill(0x7F)  # Nearly the largest number of its type.
        return array


class Out(Scratch):
    """An array that is allocated for each call and returned. With `zeros` it starts as zeros, for adding to."""

    is_result = True

    def accept(self, result: Any, values: Values) -> Array:
        dtype, given = self.dtype_in(values), np.asarray(result)
        is_whole = given.dtype.kind in "iu" and dtype.kind in "iu"
        if not (is_whole or np.can_cast(given.dtype, dtype, "same_kind")):
            found = "None" if result is None else given.dtype
            raise ValueError(f"the reference returned {found} for {self.name}, which must be {dtype}")
        array: Array = np.require(given, dtype, ["C_CONTIGUOUS", "WRITEABLE"])
        if array.shape != (shape := self.shape_in(values)):
            raise ValueError(f"the reference returned {self.name} with shape {array.shape}, not {shape}")
        return array


class Scalar(Parameter):
    """A number that the caller gives: a `float`, which is a `double` in C, or an `int`, which is an `int64_t`."""

    def __init__(self, name: str, kind: type[float] | type[int] = float) -> None:
        super().__init__(name)
        if kind not in (float, int):
            raise ValueError(f"the kind of {name} must be float or int, got {kind!r}")
        self.kind = kind

    def bind(self, value: Any, values: Values) -> None:
        values[self.name] = self._converted(value)

    def _converted(self, value: Any) -> float:
        if not isinstance(value, _WHOLE_NUMBERS if self.kind is int else _NUMBERS):
            wanted = "a number" if self.kind is float else "a whole number"
            raise TypeError(f"{self.name} must be {wanted}, not {type(value).__name__}")
        if self.kind is int and not -(2**63) <= value < 2**63:
            raise ValueError(f"{self.name} does not fit 64 bits")
        return self.kind(value)

    def in_c(self, values: Values) -> str | None:
        return f"{'double' if self.kind is float else 'int64_t'} /* {self.name} */"


class Size(Scalar):
    """A length that the C function gets as an `int64_t`.

    It is read from the shape of an input that has it. Failing that, `formula` computes it from the other sizes,
    as in `Size("windows", lambda sizes: sizes["samples"] // 160)`. Failing that too, the caller gives it.
    """

    def __init__(self, name: str, formula: Callable[[Values], int] | None = None) -> None:
        super().__init__(name, int)
        self.formula = formula

    def bind(self, value: Any, values: Values) -> None:
        length = value if type(value) is int and value < 2**63 else self._converted(value)
        if length < 0:
            raise ValueError(f"{self.name} must not be negative, but comes to {length}")
        if values.setdefault(self.name, length) != length:
            raise ValueError(f"{self.name} must be {length}, but the arguments have {values[self.name]}")


class Constant(Size):
    """A size that is compiled in: the template sees it by name, and each of its values gets its own build."""

    def in_c(self, values: Values) -> None:
        return None
