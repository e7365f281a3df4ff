"""What the diarizer knows before it hears a recording, and its file."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from diarizer.voices import Background, VoiceSpace
from gmmspec import GMM
from gmmspec.toolkit import Array, BackendName, FilePath, load_arrays, save_arrays

# The features are part of the format: a change to them needs a new version, and code for the old one.
_FORMAT, _VERSION = "gmmspec diarizer prior", 1
_PARAMETERS = ("weights", "means", "covariances")


def _mixture_arrays(name: str, gmm: GMM) -> dict[str, Array]:
    return {f"{name}.{parameter}": getattr(gmm, parameter) for parameter in _PARAMETERS}


@dataclass(frozen=True)
class Prior:
    speech: GMM
    nonspeech: GMM
    voice: VoiceSpace
    everyone: GMM  # The background mixture that enrolled voices are adapted from.
    credit: str

    def save(self, path: FilePath) -> None:
        background = self.voice.background
        arrays = {
            "credit": self.credit,
            **_mixture_arrays("everyone", self.everyone),
            **_mixture_arrays("speech", self.speech),
            **_mixture_arrays("nonspeech", self.nonspeech),
            **_mixture_arrays("voice.shapes", background.shapes),
            **_mixture_arrays("voice.pitches", background.pitches),
            "voice.means": background.means,
            "voice.deviations": background.deviations,
            "voice.projection": self.voice.projection.astype(np.float16),
            "voice.spread": self.voice.spread,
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
            voice = VoiceSpace(background, projection, spread)
            return cls(
                mixture("speech"),
                mixture("nonspeech"),
                voice,
                mixture("everyone"),
                str(arrays["credit"]),
            )
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from None


@cache
def _shipped(backend: BackendName) -> Prior:
    return Prior.load(None, backend)


def as_prior(prior: FilePath | Prior | None, backend: BackendName = "auto") -> Prior:
    """The one given, the one in that file, or the one that ships, which is read only once."""
    if prior is None:
        return _shipped(backend)
    return prior if isinstance(prior, Prior) else Prior.load(prior, backend)
