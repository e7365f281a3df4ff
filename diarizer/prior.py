"""What the diarizer knows before it hears a recording, and its file. `diarizer.training` makes it."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from diarizer.features.embedding import Background, VoiceSpace
from diarizer.features.voice import VOICE_CEPSTRA
from diarizer.speech_rule import SpeechRule
from gmmspec import GMM, Array, BackendName
from gmmspec.files import FilePath, load_arrays, save_arrays

# The features are part of the format: a change to them needs a new version, and code for the old one.
_FORMAT, _VERSION = "gmmspec diarizer prior", 3
_PARAMETERS = ("weights", "means", "covariances")


class MergeRule(NamedTuple):
    """How far apart two speakers must be to stay two. `BayesModel.merge` applies it."""

    threshold: float
    size_power: float
    length_power: float
    gap_power: float
    # Beyond these amounts of speech, a voice's own drift outweighs chance, and more is no more evidence.
    most_size: float
    most_length: float


@dataclass(frozen=True)
class Prior:
    speech: GMM
    nonspeech: GMM
    voice: VoiceSpace
    universal_background: GMM  # The mixture of all voices, which enrolled ones are adapted from.
    credit: str
    merge_rule: MergeRule
    # The mean cepstrum of the training speech, for live streams. None if the file came from version 1 without it.
    usual_cepstrum: Array | None
    speech_rule: SpeechRule | None = (
        None  # Versions 1 and 2 have none, and `segmentation.fixed_rule` serves them.
    )

    @property
    def digest(self) -> str:
        """What an enrolled voice records of its prior. Stored voices rely on it, so it must never change."""
        return _digest(self.universal_background)

    def save(self, path: FilePath) -> None:
        background = self.voice.background
        arrays = {
            "credit": self.credit,
            **_mixture_arrays("everyone", self.universal_background),
            **_mixture_arrays("speech", self.speech),
            **_mixture_arrays("nonspeech", self.nonspeech),
            **_mixture_arrays("voice.shapes", background.shapes),
            **_mixture_arrays("voice.pitches", background.pitches),
            "voice.means": background.means,
            "voice.deviations": background.deviations,
            "voice.projection": self.voice.projection.astype(np.float16),
            "voice.spread": self.voice.spread,
            **{f"merge.{name}": float(value) for name, value in self.merge_rule._asdict().items()},
            "usual_cepstrum": np.zeros(0) if self.usual_cepstrum is None else self.usual_cepstrum,
            **(self.speech_rule.to_arrays() if self.speech_rule else {}),
        }
        save_arrays(path, _FORMAT, _VERSION, arrays)

    @classmethod
    def load(cls, path: FilePath | None = None, backend: BackendName = "auto") -> "Prior":
        """From a file that `diarize train` wrote, or by default the one that ships."""
        path = str(resources.files("diarizer") / "prior.npz") if path is None else path
        arrays = load_arrays(path, _FORMAT, _VERSION, {"credit"})

        def mixture(name: str) -> GMM:
            weights, means, covariances = (arrays[f"{name}.{parameter}"] for parameter in _PARAMETERS)
            kind: Any = "full" if covariances.ndim == 3 else "diag"
            return GMM.from_parameters(weights, means, covariances, kind, backend=backend)

        try:
            names = ("means", "deviations", "projection", "spread")
            means, deviations, projection, spread = (
                arrays[f"voice.{name}"].astype(np.float32) for name in names
            )
            background = Background(mixture("voice.shapes"), mixture("voice.pitches"), means, deviations)
            universal_background = mixture("everyone")
            if arrays["version"] == 1:
                merge_rule, usual_cepstrum = implied_by_version_1(universal_background)
            else:
                merge_rule, usual_cepstrum = _added_in_version_2(arrays, path)
            return cls(
                mixture("speech"),
                mixture("nonspeech"),
                VoiceSpace(background, projection, spread),
                universal_background,
                str(arrays["credit"]),
                merge_rule,
                usual_cepstrum,
                _speech_rule(arrays, path),
            )
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from None


def _mixture_arrays(name: str, gmm: GMM) -> dict[str, Array]:
    return {f"{name}.{parameter}": getattr(gmm, parameter) for parameter in _PARAMETERS}


def _digest(gmm: GMM) -> str:
    content = b"".join(array.astype("<f8").tobytes() for array in (gmm.means, gmm.covariances))
    return hashlib.sha256(content).hexdigest()[:24]


def _added_in_version_2(arrays: dict[str, Array], path: FilePath) -> tuple[MergeRule, Array | None]:
    rule, cepstrum = [arrays[f"merge.{name}"] for name in MergeRule._fields], arrays["usual_cepstrum"]
    has_shape = all(value.ndim == 0 for value in rule) and cepstrum.shape in ((0,), (VOICE_CEPSTRA,))
    if not has_shape or not all(
        each.dtype.kind == "f" and np.isfinite(each).all() for each in (*rule, cepstrum)
    ):
        raise ValueError(f"{path} is damaged: its merge rule or its usual cepstrum cannot be used")
    return MergeRule(*map(float, rule)), cepstrum.astype(np.float32) if len(cepstrum) else None


def _speech_rule(arrays: dict[str, Array], path: FilePath) -> SpeechRule | None:
    try:
        return SpeechRule.from_arrays(arrays) if arrays["version"] >= 3 else None
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def implied_by_version_1(universal_background: GMM) -> tuple[MergeRule, Array | None]:
    """The merge rule and the usual cepstrum of a file of version 1, which holds neither.

    All such priors were used with one rule. The cepstrum is known only for the one that shipped: the models
    in a file were trained after it was subtracted, so they keep no trace of it.
    """
    rule = MergeRule(1.8, size_power=1.35, length_power=0.55, gap_power=2.3, most_size=150, most_length=1000)
    if _digest(universal_background) != "5f9dd57ba14bbe8469962faa":
        return rule, None
    return rule, np.array([11.9, 1.1, 4.2, -0.4, -0.4, -1.0, -0.7] + [-0.2] * 25, np.float32)


@cache
def _shipped(backend: BackendName) -> Prior:
    return Prior.load(None, backend)


def as_prior(prior: FilePath | Prior | None, backend: BackendName = "auto") -> Prior:
    """The one given, the one in that file, or the one that ships, which is read only once."""
    if prior is None:
        return _shipped(backend)
    return prior if isinstance(prior, Prior) else Prior.load(prior, backend)
