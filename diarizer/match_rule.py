"""The fitted numbers that say whether speech in two recordings is one person's."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diarizer.features.views import VIEWS
from diarizer.fitted_numbers import checked_numbers, mixture_arrays, mixture_from, named_arrays
from gmmspec import GMM, Array, BackendName

# `recognition.scores` measures both, and says what each name means. Cues are of a pair, and traits of one side.
CUES = ("constant", *VIEWS)
TRAITS = ("constant", "length", "narrowness", "distance", "adaptation")


class SupervectorForm(NamedTuple):
    """How statistics become a supervector. The defaults are those of a prior of version 4, which does not store it."""

    relevance: float = 2  # The frames that move a component of average weight halfway.
    power: float = 1  # Of each move's size. Below 1, a few large moves cannot outweigh the many small ones.


class ViewSpace(NamedTuple):
    """What is known of the supervectors of one view, which have a number for each mean of its background."""

    background: GMM
    centre: Array  # (components, features): how far the training's frames lie from each mean, on average.
    # (rank, supervector), in 8-bit integers, so each row has a scale of its own. First come the directions in which
    # one voice varies most, and then those in which the cohort does.
    basis: Array
    shrinking: Array  # (rank,): what an embedding keeps of each direction.
    cohort: Array  # (others, rank): the coordinates of other people's embeddings.


@dataclass(frozen=True)
class MatchRule:
    """`training.match_rule` fits it."""

    views: tuple[ViewSpace, ...]  # For each of `VIEWS`. The first has the prior's universal background.
    probes: Array  # (rank + 1, 2): from an embedding's channel and a constant to its narrowness and distance.
    # (2, cues, traits, traits): a cue's weight is one side's traits, times its matrix, times the other side's.
    # The first set is for pairs that have all views, and the second for those with only the wide one.
    weights: Array
    form: SupervectorForm

    @property
    def backgrounds(self) -> list[GMM]:
        return [view.background for view in self.views]

    @cached_property
    def bases(self) -> list[Array]:
        """With rows of length 1. They are large, so they stay compact until they are needed."""
        return [unit(view.basis.astype(np.float32)) for view in self.views]

    @cached_property
    def identity(self) -> str:
        """Embeddings can be compared only if they come from rules that agree in this."""
        parts = (part for view in self.views for part in (view.centre, view.basis, view.shrinking))
        return digest_of(parts, "<f2")

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"match_rule.probes": self.probes, "match_rule.weights": self.weights}
        arrays |= named_arrays("match_rule", self.form)
        for name, view in zip(VIEWS, self.views, strict=True):
            if view is not self.views[0]:
                arrays |= mixture_arrays(f"match_rule.{name}", view.background)
            arrays |= {f"match_rule.{name}.{field}": getattr(view, field) for field in view._fields[1:]}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], wide: GMM, backend: BackendName) -> "MatchRule | None":
        """None if they hold no rule. Part of one is a `KeyError`, and an unusable one a `ValueError`."""
        if not any(name.startswith("match_rule.") for name in arrays):
            return None
        rank, views = arrays["match_rule.probes"].size // 2 - 1, list[ViewSpace]()
        for name in (f"match_rule.{view}" for view in VIEWS):
            background = mixture_from(arrays, name, backend) if views else wide
            size, others = background.means.size, arrays[f"{name}.cohort"].size // max(rank, 1)
            shapes = {
                "centre": background.means.shape,
                "basis": (rank, size),
                "shrinking": (rank,),
                "cohort": (others, rank),
            }
            parts = (
                checked_numbers(arrays, f"{name}.{field}", shape, kinds="fi")
                for field, shape in shapes.items()
            )
            views.append(ViewSpace(background, *parts))
        return cls(
            tuple(views),
            checked_numbers(arrays, "match_rule.probes", (rank + 1, 2)),
            checked_numbers(arrays, "match_rule.weights", (2, len(CUES), len(TRAITS), len(TRAITS))),
            SupervectorForm() if arrays["version"] == 4 else _form_from(arrays),
        )


def _form_from(arrays: Mapping[str, Array]) -> SupervectorForm:
    relevance, power = (
        float(checked_numbers(arrays, f"match_rule.{field}", ())) for field in SupervectorForm._fields
    )
    if relevance <= 0 or not 0 < power <= 1:
        raise ValueError("its match_rule.relevance or match_rule.power is out of range")
    return SupervectorForm(relevance, power)


def unit(vectors: Array) -> Array:
    """Of length 1 along the last axis. Zeros stay zeros."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-20)))


def digest_of(arrays: Iterable[Array], dtype: str) -> str:
    return hashlib.sha256(b"".join(array.astype(dtype).tobytes() for array in arrays)).hexdigest()[:24]


def digest_of_mixtures(mixtures: Iterable[GMM]) -> str:
    """What stored statistics record of the mixtures that they were taken under. It must never change."""
    return digest_of((part for gmm in mixtures for part in (gmm.means, gmm.covariances)), "<f8")
