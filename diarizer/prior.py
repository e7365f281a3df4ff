"""What the diarizer knows before it hears a recording, and its file. `diarizer.training` makes it."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from math import log

import numpy as np

from diarizer.features.embedding import Background, VoiceSpace
from diarizer.features.voice import VOICE_CEPSTRA
from diarizer.fitted_numbers import checked_numbers, mixture_arrays, mixture_from
from diarizer.match_rule import MatchRule, digest_of_mixtures
from diarizer.merge_rule import MergeRule
from diarizer.speech_rule import SpeechRule
from gmmspec import GMM, Array, BackendName
from gmmspec.files import FilePath, load_arrays, save_arrays

# The features are part of the format: a change to them needs a new version, and code for the old one.
_FORMAT, _VERSION = "gmmspec diarizer prior", 5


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
    # Versions 1 and 2 have none, and `segmentation.fixed_rule` serves them.
    speech_rule: SpeechRule | None = None
    match_rule: MatchRule | None = None  # Versions 1 to 3 have none; see `match_rule_of`.

    @property
    def digest(self) -> str:
        """What an enrolled voice records of its prior. Stored voices rely on it, so it must never change."""
        return digest_of_mixtures([self.universal_background])

    def save(self, path: FilePath) -> None:
        background = self.voice.background
        arrays = {
            "credit": self.credit,
            **mixture_arrays("everyone", self.universal_background),
            **mixture_arrays("speech", self.speech),
            **mixture_arrays("nonspeech", self.nonspeech),
            **mixture_arrays("voice.shapes", background.shapes),
            **mixture_arrays("voice.pitches", background.pitches),
            "voice.means": background.means,
            "voice.deviations": background.deviations,
            "voice.projection": self.voice.projection.astype(np.float16),
            "voice.spread": self.voice.spread,
            **self.merge_rule.to_arrays(),
            "usual_cepstrum": np.zeros(0) if self.usual_cepstrum is None else self.usual_cepstrum,
            **(self.speech_rule.to_arrays() if self.speech_rule else {}),
            **(self.match_rule.to_arrays() if self.match_rule and _has_own_match_rule(self) else {}),
        }
        save_arrays(path, _FORMAT, _VERSION, arrays)

    @classmethod
    def load(cls, path: FilePath | None = None, backend: BackendName = "auto") -> "Prior":
        """From a file that `diarize train` wrote, or by default the one that ships."""
        path = str(resources.files("diarizer") / "prior.npz") if path is None else path
        arrays = load_arrays(path, _FORMAT, _VERSION, {"credit"})

        def mixture(name: str) -> GMM:
            return mixture_from(arrays, name, backend)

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
                merge_rule, usual_cepstrum = _merge_rule(arrays), _usual_cepstrum(arrays)
            return cls(
                mixture("speech"),
                mixture("nonspeech"),
                VoiceSpace(background, projection, spread),
                universal_background,
                str(arrays["credit"]),
                merge_rule,
                usual_cepstrum,
                SpeechRule.from_arrays(arrays),
                MatchRule.from_arrays(arrays, universal_background, backend),
            )
        except ValueError as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from None


def _usual_cepstrum(arrays: dict[str, Array]) -> Array | None:
    cepstrum = checked_numbers(arrays, "usual_cepstrum", (0,), (VOICE_CEPSTRA,))
    return cepstrum.astype(np.float32) if len(cepstrum) else None


def _merge_rule(arrays: dict[str, Array]) -> MergeRule:
    if arrays["version"] >= 3:
        return MergeRule.from_arrays(arrays)
    names = ("threshold", "size_power", "length_power", "gap_power", "most_size", "most_length")
    stored = [checked_numbers(arrays, f"merge.{name}", ()) for name in names]
    if stored[0] <= 0:
        raise ValueError("its merge.threshold is not positive")
    # The two limits were never fitted, so every file has those of `speakers.pairs`.
    return _rule_of_powers(*map(float, stored[:4]))


def _rule_of_powers(threshold: float, size_power: float, length_power: float, gap_power: float) -> MergeRule:
    """The rule of versions 1 and 2, by which two speakers merge while

    distance * (size / 10) ** size_power * (gap / 4) ** gap_power < threshold * (length / 100) ** length_power.
    """
    constant = log(threshold) + size_power * log(10) + gap_power * log(4) - length_power * log(100)
    rule = MergeRule.linear(
        constant=constant, distance=-1, size=-size_power, gap=-gap_power, length=length_power
    )
    # Twice the log of the ratio is roughly the log odds. The factor does not change which pairs merge.
    return rule._replace(weights=2 * rule.weights)


def implied_by_version_1(universal_background: GMM) -> tuple[MergeRule, Array | None]:
    """The merge rule and the usual cepstrum of a file of version 1, which holds neither.

    All such priors were used with one rule. The cepstrum is known only for the one that shipped: the models
    in a file were trained after it was subtracted, so they keep no trace of it.
    """
    rule = _rule_of_powers(1.8, size_power=1.35, length_power=0.55, gap_power=2.3)
    if digest_of_mixtures([universal_background]) != "5f9dd57ba14bbe8469962faa":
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


def _has_own_match_rule(prior: Prior) -> bool:
    """A program may have replaced the universal background, which a rule is fitted to."""
    return (
        prior.match_rule is not None and digest_of_mixtures(prior.match_rule.backgrounds[:1]) == prior.digest
    )


def match_rule_of(prior: Prior) -> MatchRule | None:
    """Its own. One without gets the shipped rule, if it has the shipped universal background."""
    if _has_own_match_rule(prior):
        return prior.match_rule
    return shipped.match_rule if (shipped := as_prior(None)).digest == prior.digest else None


def required_match_rule(prior: Prior) -> MatchRule:
    if (rule := match_rule_of(prior)) is None:
        raise ValueError(
            "the prior is too old to compare speakers; renew it with `diarize train --match-rule-only`"
        )
    return rule
