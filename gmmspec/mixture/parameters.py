"""A mixture's parameters as the kernels read them. All are float64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gmmspec.types import Array

# How the spread is stored: (M, D) variances, (M, D, D) matrices, or one (1, D, D) matrix for all.
Form = Literal["diag", "full", "tied"]

# Up to here one batched call beats LAPACK's triangular routines, and SciPy need not be imported.
_SMALL_MATRIX = 24


def invert_triangles(uppers: Array) -> Array:
    """The inverses of a stack of upper triangular matrices."""
    if uppers.shape[-1] <= _SMALL_MATRIX:
        return np.linalg.inv(uppers)
    from scipy.linalg import lapack

    return np.array([lapack.dtrtri(upper.T, lower=True)[0].T for upper in uppers], order="C")


def inverse_cholesky(matrices: Array) -> Array:
    """Upper triangular U with U U' = inverse(A), for a stack of A. Raises LinAlgError unless definite."""
    return invert_triangles(np.linalg.cholesky(matrices, upper=True))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights (M,), means (M, D), covariances, and the upper triangular roots of their inverses."""

    form: Form
    weights: Array
    means: Array
    covariances: Array
    roots: Array

    @classmethod
    def create(
        cls,
        form: Form,
        weights: Array,
        means: Array,
        covariances: Array,
        factorise: Callable[[Array], Array] = inverse_cholesky,
    ) -> "Mixture":
        """Raises LinAlgError if a covariance is not positive definite."""
        if form != "diag":
            return cls(form, weights, means, covariances, factorise(covariances))
        if not covariances.min() > 0:
            raise np.linalg.LinAlgError("a variance is not positive")
        return cls(form, weights, means, covariances, 1 / np.sqrt(covariances))

    @classmethod
    def concatenate(cls, mixtures: "list[Mixture]") -> "Mixture":
        """All components side by side, with their weights as they were."""
        if len(mixtures) == 1:
            return mixtures[0]
        parts = [mixture.untied() for mixture in mixtures]
        fields = ("weights", "means", "covariances", "roots")
        return cls(parts[0].form, *(np.concatenate([getattr(p, name) for p in parts]) for name in fields))

    def untied(self) -> "Mixture":
        """The same density, with a copy of a tied covariance for every component."""
        if self.form != "tied":
            return self
        copies = (np.repeat(array, len(self.weights), axis=0) for array in (self.covariances, self.roots))
        return Mixture("full", self.weights, self.means, *copies)

    @cached_property
    def centre(self) -> Array:
        """The mean of the whole mixture."""
        return np.asarray(self.weights @ self.means / self.weights.sum())

    @cached_property
    def _precision_diagonals(self) -> Array:
        squares: Array = self.roots * self.roots
        return squares if self.form == "diag" else squares.sum(axis=2)

    @cached_property
    def collinearity(self) -> float:
        """The least `cancellation` that any choice of anchors gives: D when no dimensions are correlated."""
        if self.form == "diag":
            return float(self.means.shape[1])
        return float(np.vecdot(self.covariances.diagonal(axis1=1, axis2=2), self._precision_diagonals).max())

    @cached_property
    def central_cancellation(self) -> float:
        return self.cancellation(self.centre)

    @cached_property
    def separated(self) -> bool:
        """Whether most components lie so far apart that a frame of one is negligible to the others."""
        variances = self.covariances if self.form == "diag" else self.covariances.diagonal(axis1=1, axis2=2)
        some = self.means[:: max(1, len(self.means) // 8)]
        return bool(np.mean([((self.means - mean) ** 2 / variances).sum(axis=1) > 60 for mean in some]) > 0.7)

    def cancellation(self, anchors: Array) -> float:
        """By how much rounding errors grow when frames are measured from `anchors`, (M, D) or (D,).

        It is the size of the terms that cancel in a Mahalanobis distance or a covariance.
        """
        offsets = self.means - anchors
        return float(np.vecdot(offsets * offsets, self._precision_diagonals).max()) + self.collinearity


def flops_per_frame(form: Form, components: int, dimensions: int) -> int:
    """The arithmetic of one EM iteration in expanded form: two passes of multiply-adds."""
    triangle = (dimensions + 1) * (dimensions + 2) // 2
    if form == "tied":
        return 4 * (components * (dimensions + 1) + triangle)
    return 4 * components * (2 * dimensions + 1 if form == "diag" else triangle)
