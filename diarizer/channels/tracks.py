"""Choosing among the sound tracks of one file."""

from itertools import accumulate

import numpy as np

from diarizer.audio import Recording
from diarizer.audio.parts import SoundTracks, Track, TrackFiles
from diarizer.audio.recording import MOST_CHANNELS, label_of
from diarizer.channels.levels import Levels
from diarizer.result import warn
from gmmspec import Array

_COPY = 0.9  # The levels of two encodings of one sound correlate by more than this.
_FAINT = 40  # A track that is so many decibels below another has only its crosstalk.


def with_tracks(recording: Recording, tracks: list[Track]) -> Recording:
    """The recording with these of its tracks, as far as the limit of channels allows."""
    if len(tracks) == 1 or isinstance(recording, TrackFiles | SoundTracks):
        return recording
    totals = accumulate(track.channels for track in tracks)
    within = [track for track, total in zip(tracks, totals, strict=True) if total <= MOST_CHANNELS]
    return SoundTracks(recording, tuple(within or tracks[:1]))  # type: ignore[arg-type]


def with_channel(recording: Recording, tracks: list[Track], channel: int) -> Recording:
    """The main track if it has this channel, and otherwise all of them."""
    return recording if channel <= tracks[0].channels else with_tracks(recording, tracks)


def _do_others_differ(used: Array, heard: Levels) -> bool:
    """`used` flags the channels of the chosen track. Others that follow it all along are copies."""
    own, others = ([channel for channel in heard.in_use if used[channel] == flag] for flag in (True, False))
    if not own or not others:
        return False
    sound = heard.levels[heard.has_sound.any(axis=1)]
    likeness = np.corrcoef(sound[:, others], sound[:, own], rowvar=False)[: len(others), len(others) :]
    return bool(likeness.max(axis=1).min() < _COPY)


def warn_of_unused_tracks(recording: Recording) -> None:
    warn(
        f"{label_of(recording)} has sound tracks that differ but sound at the same times, so only the first is "
        "used; --channels separate uses all"
    )


def track_with_sound(recording: SoundTracks, heard: Levels) -> tuple[Recording, bool]:
    """The first that has any, and whether others have different sound.

    Tracks that do not hold different parties are versions of one programme.
    """
    owners = np.repeat(np.arange(len(recording.tracks)), [track.channels for track in recording.tracks])
    loud = [channel for channel in heard.in_use if heard.peaks[channel] > heard.peaks.max() - _FAINT]
    first = min(owners[loud or heard.in_use], default=0)
    track = SoundTracks(recording.file, (recording.tracks[first],)) if first else recording.file
    return track, _do_others_differ(owners == first, heard)
