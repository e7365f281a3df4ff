"""A kernel on made-up input, on which its variants are checked against the reference, and timed."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from gmmspec.backends import NUMPY
from gmmspec.backends.protocol import Backend
from gmmspec.errors import BackendError, DeviceMemoryError
from gmmspec.kernel.parameters import Values
from gmmspec.kernel.signature import Signature
from gmmspec.tuning.problem import DISAGREES, Variant
from gmmspec.types import Array

# The only variant of the NumPy backend.
REFERENCE = Variant("reference")

# Runs a variant with so many threads on checked arguments. The flag asks for poisoned outputs.
Execute = Callable[[Backend, Variant, int, Values, bool], Any]

# By the bytes of a real number: the error allowed, as a share of the largest magnitude in the reference's array.
TOLERANCES = {4: 2e-4, 8: 1e-9}


@np.errstate(all="ignore")
def _first_disagreement(found: Array, expected: Array, tolerance: float) -> tuple[int, ...] | None:
    """Whole numbers must be equal, and so must NaN and infinities."""
    agrees = found == expected
    if expected.dtype.kind in "fc":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        agrees |= (np.abs(found - expected) <= tolerance * scale) | (np.isnan(found) & np.isnan(expected))
    return None if agrees.all() else tuple(map(int, np.unravel_index(np.argmin(agrees), agrees.shape)))


class Trial:
    def __init__(
        self,
        signature: Signature,
        execute: Execute,
        values: Values,
        tolerance: float | None,
        admits: Callable[[Variant, Values], bool] | None,
    ) -> None:
        self._signature, self._execute, self._tolerance, self._admits = signature, execute, tolerance, admits
        self.values = values
        self._changed = [each for each in signature.arguments if each.is_written]

    @property
    def is_empty(self) -> bool:
        """Whether passing it would show next to nothing, because an array has no elements."""
        return any(self.values.get(size) == 0 for each in self._signature.parameters for size in each.sizes)

    def admits(self, variant: Variant) -> bool:
        return variant is REFERENCE or not self._admits or self._admits(variant, self.values)

    def _fresh_values(self) -> Values:
        """With copies of what the kernel changes in place."""
        given = {each.name: self.values[each.name] for each in self._changed}
        return self.values | {name: array.copy() for name, array in given.items() if array is not None}

    def job(self, backend: Backend, variant: Variant, threads: int) -> Callable[[], Any]:
        """One run. It has copies of its own, or a sort would be timed on what the last run has sorted."""
        return partial(self._execute, backend, variant, threads, self._fresh_values(), False)

    def _outcome(self, backend: Backend, variant: Variant, threads: int) -> list[Any]:
        """The results, and then the arguments that were changed in place."""
        values = self._fresh_values()
        results = self._signature.unpacked(self._execute(backend, variant, threads, values, True))
        return [*results, *(values[each.name] for each in self._changed)]

    @cached_property
    def _expected(self) -> list[Any]:
        return self._outcome(NUMPY, REFERENCE, 1)

    @property
    def suits_the_reference(self) -> bool:
        """Whether the reference takes these arguments, and returns arrays of the declared shapes."""
        try:
            return self._expected is not None
        except (ValueError, IndexError):
            return False

    def _tolerance_for(self, dtype: np.dtype[Any]) -> float:
        if self._tolerance is not None:
            return self._tolerance
        # No result is more precise than the arithmetic, or than the array that holds it.
        held = np.finfo(dtype).dtype.itemsize if dtype.kind in "fc" else 8
        return TOLERANCES[min(held, self.values["real"].itemsize)]

    def verify(self, backend: Backend, variant: Variant, threads: int) -> None:
        """Raise BackendError unless the variant gives the reference's results."""
        parameters, expected = [*self._signature.results, *self._changed], self._expected
        found = expected if backend is NUMPY else self._outcome(backend, variant, threads)
        for parameter, found_value, expected_value in zip(parameters, found, expected, strict=True):
            for name, ours, theirs in parameter.compared(found_value, expected_value, self.values):
                index = _first_disagreement(ours, theirs, self._tolerance_for(theirs.dtype))
                if index is not None:
                    element = f"{name}{list(index) if index else ''}"
                    raise BackendError(
                        f"{variant.name} {DISAGREES}: {element} is {ours[index]!s}, not {theirs[index]!s}"
                    )

    def fault(self, backend: Backend, variant: Variant, threads: int) -> str | None:
        """Why the variant does not run, or does not give the reference's results. None if it does."""
        try:
            self.verify(backend, variant, threads)
        except DeviceMemoryError:
            raise  # Others may be using the GPU. As a fault, it would be stored and would bar the variant for good.
        except (BackendError, MemoryError) as error:
            return str(error) or "not enough memory"
        return None
