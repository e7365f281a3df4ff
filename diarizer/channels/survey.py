"""A first reading of a recording with several channels or tracks, to decide which to use and how."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from diarizer.audio import RATE, Recording, read_channels
from diarizer.audio.channels import with_width
from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks, Track, TrackFiles
from diarizer.audio.reader import tracks_of, with_progress
from diarizer.audio.recording import MOST_CHANNELS, label_of
from diarizer.channels.isolation import (
    LEAST_FORCED_SEPARATION,
    LEAST_SEPARATION,
    LEAST_SEPARATION_OF_FILES,
    STEP_RATE,
    Levels,
    Side,
    sides_in,
)
from diarizer.result import Result, warn
from diarizer.settings import Channels
from gmmspec import Array

_STEP, _BLURRED = RATE // STEP_RATE, 4  # In samples.
# So many steps of sound that all channels have within so many decibels show ordinary stereo or an array.
_ENOUGH_ALIKE, _ALIKE = 60 * STEP_RATE, 9
_COPY = 0.9  # The levels of two encodings of one sound correlate by more than this.
_FAINT = 40  # A track that is so many decibels below another has only its crosstalk.


class Layout(NamedTuple):
    main: Recording  # The track to read if any others only repeat it.
    whole: Recording  # All the tracks that count, in which the channels of the sides are numbered.
    sides: Sequence[Side] = ()  # The channels to treat apart.
    is_forced: bool = False  # Whether the user has asked for that.

    @property
    def mix(self) -> Recording:
        """What to read to hear everybody together."""
        return self.whole if self.sides else self.main


def with_tracks(recording: Recording, tracks: list[Track]) -> Recording:
    """The recording with these of its tracks, as far as the limit of channels allows."""
    if len(tracks) == 1 or isinstance(recording, TrackFiles | SoundTracks):
        return recording
    totals = accumulate(track.channels for track in tracks)
    within = [track for track, total in zip(tracks, totals, strict=True) if total <= MOST_CHANNELS]
    return SoundTracks(recording, tuple(within or tracks[:1]))  # type: ignore[arg-type]


def _levels(chunks: Iterable[Array]) -> Iterator[Array]:
    """In decibels, (steps, channels), for each chunk. They are of the slope of the blurred sound, which leaves out hum and hiss."""
    pending = None
    for chunk in chunks:
        if pending is not None:
            chunk = np.concatenate([pending, with_width(chunk, pending.shape[1])])
        whole = len(chunk) // _STEP * _STEP
        steps, pending = chunk[:whole].reshape(-1, _STEP // _BLURRED, _BLURRED, chunk.shape[1]), chunk[whole:]
        slopes = np.diff(np.einsum("stbc->stc", steps), axis=1)
        yield 10 * np.log10(np.einsum("stc,stc->sc", slopes, slopes) + np.float32(1e-20))


def _are_alike(levels: Array) -> bool:
    sound = levels[Levels(levels).has_sound.any(axis=1)]
    return len(sound) >= _ENOUGH_ALIKE and bool(np.quantile(np.ptp(sound, axis=1), 0.9) < _ALIKE)


def _measured(chunks: Iterable[Array], may_stop: bool) -> Array | None:
    """The levels of the whole recording. If it `may_stop`, None as soon as its channels prove alike."""
    parts, steps, next_look = [], 0, 2 * _ENOUGH_ALIKE
    for levels in _levels(chunks):
        parts.append(levels)
        steps += len(levels)
        if may_stop and steps >= next_look:
            if _are_alike(np.concatenate(parts)):
                return None
            next_look *= 2
    return np.concatenate(parts) if steps else None


def _note_of_other_tracks(recording: SoundTracks, used: Array, heard: Levels) -> None:
    """`used` flags the channels of the chosen track. Others that follow it all along are copies, and need no note."""
    own, others = ([channel for channel in heard.in_use if used[channel] == flag] for flag in (True, False))
    if own and others:
        likeness = np.corrcoef(heard.levels[heard.has_sound.any(axis=1)][:, own + others].T)[
            len(own) :, : len(own)
        ]
        if likeness.max(axis=1).min() < _COPY:
            warn_of_unused_tracks(recording)


def warn_of_unused_tracks(recording: Recording) -> None:
    warn(
        f"{label_of(recording)} has sound tracks that differ but sound at the same times, so only the first is "
        "used; --channels separate uses all"
    )


def _track_with_sound(recording: SoundTracks, heard: Levels, is_alone: bool) -> Recording:
    """The first that has any. Tracks that do not hold different parties are versions of one programme."""
    owners = np.repeat(np.arange(len(recording.tracks)), [track.channels for track in recording.tracks])
    loud = [channel for channel in heard.in_use if heard.peaks[channel] > heard.peaks.max() - _FAINT]
    first = min(owners[loud or heard.in_use], default=0)
    if is_alone:
        _note_of_other_tracks(recording, owners == first, heard)
    return SoundTracks(recording.file, (recording.tracks[first],)) if first else recording.file


def survey(
    given: Input, tracks: list[Track], wanted: Channels | None, report: Callable[[float], object]
) -> Layout:
    """`tracks` are those that the recording's header lists."""
    recording, is_forced = given.recording, wanted == "separate"
    counted = [track for track in tracks if is_forced or not track.is_alternative]
    whole = with_tracks(recording, counted)
    if wanted == "mixed":
        return Layout(whole, whole)

    levels = None
    if len(tracks) > 1 or tracks[0].channels > 1:
        chunks = with_progress(read_channels(whole, given.sample_rate, quietly=True), report)
        levels = _measured(chunks, may_stop=len(counted) == 1 and not is_forced)
    if levels is not None and len(counted) < len(tracks) and not Levels(levels).in_use:
        # The alternatives to a silent track are all that there is.
        return survey(given, [track._replace(is_alternative=False) for track in tracks], wanted, report)

    are_files = isinstance(recording, TrackFiles)
    least = (
        LEAST_FORCED_SEPARATION if is_forced else LEAST_SEPARATION_OF_FILES if are_files else LEAST_SEPARATION
    )
    sides = [] if levels is None else sides_in(levels, least)
    if not sides and (is_forced or are_files):
        warn(f"{label_of(recording)} has no two channels that keep parties apart, so it is taken as a whole")
    if sides and isinstance(recording, TrackFiles):
        for number, file in enumerate(recording.files, 1):
            if all(side.channel != number for side in sides):
                warn(f"{label_of(file)} is left out, because it has no sound that the other tracks lack")
    if levels is not None and isinstance(whole, SoundTracks):
        recording = _track_with_sound(whole, Levels(levels), is_alone=not sides)
    return Layout(recording, whole, sides, is_forced)


def as_diarized(given: Input, result: Result) -> Recording:
    """The tracks of a recording that a saved result of it was made from, and counts its channels in."""
    tracks = tracks_of(given.recording, given.sample_rate)
    if len(tracks) == 1 or isinstance(given.recording, TrackFiles | SoundTracks):
        return given.recording
    if result.channels is None:
        return survey(given, tracks, None, lambda _: None).mix
    usual = [track for track in tracks if not track.is_alternative]
    has_others = max(result.channels.values(), default=0) > sum(track.channels for track in usual)
    return with_tracks(given.recording, tracks if has_others else usual)
