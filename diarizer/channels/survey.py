"""A first reading of a recording with several channels or tracks, to decide which to use and how."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from diarizer.audio import Recording, read_channels
from diarizer.audio.inputs import Input
from diarizer.audio.parts import SoundTracks, Track, TrackFiles
from diarizer.audio.reader import tracks_of, with_progress
from diarizer.audio.recording import label_of
from diarizer.channels.isolation import (
    LEAST_FORCED_SEPARATION,
    LEAST_SEPARATION,
    LEAST_SEPARATION_OF_FILES,
    Side,
    sides_in,
)
from diarizer.channels.levels import Levels, measured_levels
from diarizer.channels.tracks import track_with_sound, warn_of_unused_tracks, with_channel, with_tracks
from diarizer.result import Result, warn
from diarizer.settings import Channels


class Layout(NamedTuple):
    main: Recording  # The track to read if any others only repeat it.
    whole: Recording  # All the tracks that count, in which the channels of the sides are numbered.
    sides: Sequence[Side] = ()  # The channels to treat apart.
    is_forced: bool = False  # Whether the user has asked for that.
    leaves_sound_out: bool = False  # Whether tracks that are not in the mix have sound of their own.

    @property
    def mix(self) -> Recording:
        """What to read to hear everybody together."""
        return self.whole if self.sides else self.main


def _why_whole(recording: Recording, with_sound: list[int]) -> str:
    if isinstance(recording, TrackFiles) and len(with_sound) == 1:
        return f"of {label_of(recording)}, only {label_of(recording.files[with_sound[0]])} has sound"
    return f"{label_of(recording)} has no two channels that keep parties apart, so it is taken as a whole"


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
        levels = measured_levels(chunks, may_stop=len(counted) == 1 and not is_forced)
    if levels is not None and len(counted) < len(tracks) and not Levels(levels).in_use:
        # The alternatives to a silent track are all that there is.
        return survey(given, [track._replace(is_alternative=False) for track in tracks], wanted, report)

    are_files = isinstance(recording, TrackFiles)
    least = (
        LEAST_FORCED_SEPARATION if is_forced else LEAST_SEPARATION_OF_FILES if are_files else LEAST_SEPARATION
    )
    sides = [] if levels is None else sides_in(levels, least)
    if not sides and (is_forced or are_files):
        warn(_why_whole(recording, [] if levels is None else Levels(levels).in_use))
    if not sides and is_forced:
        return Layout(whole, whole)
    others_differ = False
    if levels is not None and isinstance(whole, SoundTracks):
        recording, others_differ = track_with_sound(whole, Levels(levels))
    return Layout(recording, whole, sides, is_forced, leaves_sound_out=others_differ and not sides)


def as_diarized(given: Input, result: Result) -> Recording:
    """The tracks of a recording that a saved result of it was made from, and counts its channels in."""
    tracks = tracks_of(given.recording, given.sample_rate)
    if len(tracks) == 1 or isinstance(given.recording, TrackFiles | SoundTracks):
        return given.recording
    if result.only_channel is not None:
        return with_channel(given.recording, tracks, result.only_channel)
    if result.mixed_tracks is not None:
        return with_tracks(given.recording, tracks[: result.mixed_tracks])
    if result.channels is None:
        if (layout := survey(given, tracks, None, lambda _: None)).leaves_sound_out:
            warn_of_unused_tracks(layout.whole)
        return layout.mix
    usual = [track for track in tracks if not track.is_alternative]
    has_others = max(result.channels.values(), default=0) > sum(track.channels for track in usual)
    return with_tracks(given.recording, tracks if has_others else usual)
