"""Training the views in which voices are compared: their backgrounds, what varies within a voice, and the cohort."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg

from diarizer.features.views import excerpt, frames_in
from diarizer.match_rule import CUES, TRAITS, MatchRule, SupervectorForm, ViewSpace, unit
from diarizer.recognition.embeddings import compensated, supervector
from diarizer.recognition.scores import channels_of
from diarizer.recognition.statistics import Enrolment
from diarizer.training.background import train_background
from diarizer.training.clips import Clip
from diarizer.training.voice_space import Take
from gmmspec import GMM, Array

_COMPONENTS = 128  # Of the narrow and the distant view.
_TAKES_FOR_A_BACKGROUND, _SECONDS_OF_EACH = 800, 6
_DIRECTIONS, _COHORT = 64, 1000  # They set the size of a prior.
_LEAST_ROWS_PER_DIRECTION, _LAST_SHRINKING = 6, 0.85
# A lower power does better on the telephone and on poor channels, and worse on a second of speech.
_FORM = SupervectorForm(relevance=0.7, power=0.7)


def train_other_backgrounds(takes: Sequence[Take], rng: np.random.Generator) -> list[GMM]:
    """Those of the narrow and the distant view."""

    def background(view: str, suitable: list[Take]) -> GMM:
        chosen = (suitable[index] for index in rng.permutation(len(suitable))[:_TAKES_FOR_A_BACKGROUND])
        excerpts = [excerpt(take.spectrogram, take.speech, _SECONDS_OF_EACH) for take in chosen]
        return train_background(lambda gmm: [frames_in(view, *each, gmm) for each in excerpts], _COMPONENTS)

    usual = [take for take in takes if not take.is_unusual]
    return [
        background("narrow", [take for take in usual if take.distance == 0]),
        background("distant", [take for take in usual if not take.is_telephone]),
    ]


def _principal_directions(rows: Array) -> tuple[Array, Array]:
    """Rounded as a prior stores them, and the deviation of the rows along each."""
    from sklearn.utils.extmath import randomized_svd

    count = min(_DIRECTIONS, len(rows) // _LEAST_ROWS_PER_DIRECTION)
    _, deviations, directions = randomized_svd(rows, count, n_iter=4, random_state=0)
    return np.rint(127 * directions / np.abs(directions).max(axis=1, keepdims=True)).astype(
        np.int8
    ), deviations


def _view_space(background: GMM, statistics: Sequence[Enrolment], people: Array) -> tuple[ViewSpace, Array]:
    """The space, and the coordinates in it of the embedding of each of the statistics."""
    counts, sums = (reduce(np.add, parts) for parts in zip(*statistics, strict=True))
    centre = np.asarray(sums / (counts[:, None] + 1), np.float32)
    supervectors = np.array([supervector(each, background, centre, _FORM) for each in statistics])

    owners = np.unique(people, return_inverse=True)[1]
    voices = np.array([supervectors[owners == owner].mean(axis=0) for owner in range(owners.max() + 1)])
    of_one_voice, deviations = _principal_directions(supervectors - voices[owners])
    # They are shrunk to about the deviation of the directions that come next.
    shrinking, nuisance = _LAST_SHRINKING * deviations[-1] / deviations, unit(of_one_voice.astype(np.float32))
    embeddings = compensated(supervectors, nuisance, shrinking)

    of_cohort, _ = _principal_directions(embeddings - embeddings @ nuisance.T @ nuisance)
    basis, shrinking = (
        np.vstack([of_one_voice, of_cohort]),
        np.pad(shrinking, (0, len(of_cohort)), constant_values=1),
    )
    coordinates = embeddings @ unit(basis.astype(np.float32)).T
    cohort = np.random.default_rng(0).permutation(coordinates)[:_COHORT].astype(np.float16)
    return ViewSpace(background, centre, basis, shrinking, cohort), coordinates


def train_spaces(clips: Sequence[Clip], backgrounds: list[GMM]) -> MatchRule:
    """A rule whose weights are still zero, from simulated clips."""
    people = np.array([clip.person for clip in clips])
    spaces = (
        _view_space(gmm, [clip.statistics[view] for clip in clips], people)
        for view, gmm in enumerate(backgrounds)
    )
    views, coordinates = zip(*spaces, strict=True)
    channels = np.column_stack([channels_of(coordinates[0], views[0].shrinking), np.ones(len(clips))])
    conditions = np.array([(clip.is_narrow, clip.distance) for clip in clips], float)
    # The ridge keeps the probes tame where there are few clips.
    probes = linalg.solve(channels.T @ channels + np.eye(channels.shape[1]), channels.T @ conditions)
    return MatchRule(views, probes, np.zeros((2, len(CUES), len(TRAITS), len(TRAITS))), _FORM)
