"""The sums from which a mixture's next parameters follow. They add up across tiles, threads, chunks and machines."""

from dataclasses import dataclass

import numpy as np

from gmmspec.mixture.parameters import Form
from gmmspec.types import Array


@dataclass(eq=False)
class Statistics:
    """Sums of r, r (x - anchor) and r (x - anchor)(x - anchor)' for each component's responsibilities r.

    `second` is shaped like the covariances of `form`, so a tied one is summed over the components.
    """

    form: Form
    anchors: Array
    log_likelihood: float
    counts: Array
    first: Array
    second: Array

    @classmethod
    def zeros(cls, form: Form, anchors: Array) -> "Statistics":
        count, dimensions = anchors.shape
        spread = anchors.shape if form == "diag" else (count if form == "full" else 1, dimensions, dimensions)
        return cls(form, anchors, 0.0, np.zeros(count), np.zeros(anchors.shape), np.zeros(spread))

    def products(self, left: Array, right: Array) -> Array:
        """The products of two vectors per component, shaped like `second`."""
        if self.form == "diag":
            return np.asarray(left * right)
        return np.asarray(left[:, :, None] * right[:, None, :] if self.form == "full" else [left.T @ right])

    def tied(self) -> "Statistics":
        """Full statistics with their second moments pooled."""
        pooled = self.second.sum(axis=0, keepdims=True)
        return Statistics("tied", self.anchors, self.log_likelihood, self.counts, self.first, pooled)

    def about(self, anchors: Array) -> "Statistics":
        """The same sums, measured from other anchors."""
        if np.array_equal(anchors, self.anchors):
            return self
        shift = self.anchors - anchors
        first = self.first + self.counts[:, None] * shift
        second = self.second + self.products(shift, first) + self.products(self.first, shift)
        return Statistics(self.form, anchors, self.log_likelihood, self.counts, first, second)

    def __add__(self, other: "Statistics") -> "Statistics":
        other = other.about(self.anchors)
        return Statistics(
            self.form,
            self.anchors,
            self.log_likelihood + other.log_likelihood,
            self.counts + other.counts,
            self.first + other.first,
            self.second + other.second,
        )

    def __mul__(self, factor: float) -> "Statistics":
        sums = (self.counts * factor, self.first * factor, self.second * factor)
        return Statistics(self.form, self.anchors, self.log_likelihood * factor, *sums)
