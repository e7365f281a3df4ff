"""Training a whole match rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from diarizer.match_rule import MatchRule
from diarizer.prior import Prior, as_prior, required_match_rule
from diarizer.training.clips import known_clips, simulated_clips
from diarizer.training.match_space import train_other_backgrounds, train_spaces
from diarizer.training.match_weights import fitted_weights, kinds_of_trials
from diarizer.training.voice_space import Take


def train_match_rule(
    prior: Prior,
    takes: Sequence[Take],
    known_voices: Sequence[dict[Path, str]],
    kept: MatchRule | None,
    announce: Callable[[str], None],
) -> MatchRule:
    """Its spaces come from the takes, and its weights from the known voices.

    Simulations cannot show how a voice changes from day to day, so without known voices the shipped weights stay.

    Args:
        known_voices: For each folder, the person of each recording.
        kept: Its background mixtures stay, so that stored voices keep all their views.
    """
    rng = np.random.default_rng(0)
    announce("training the views of the match rule")
    backgrounds = (
        kept.backgrounds if kept else [prior.universal_background, *train_other_backgrounds(takes, rng)]
    )
    spaces = train_spaces(list(simulated_clips(takes, backgrounds, rng)), backgrounds)
    announce("calibrating the match rule")
    kinds = kinds_of_trials(
        [list(known_clips(files, prior, backgrounds, rng)) for files in known_voices], spaces
    )
    return replace(spaces, weights=fitted_weights(kinds, start=required_match_rule(as_prior(None)).weights))
