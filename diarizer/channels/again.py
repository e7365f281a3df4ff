"""Going back from a result to its sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from diarizer.audio.inputs import Given, Input, opened
from diarizer.audio.reader import tracks_of
from diarizer.audio.recording import source_of
from diarizer.channels.survey import as_diarized
from diarizer.editing import AnyResult
from diarizer.result import Result


def on_channel(result: Result, channel: int | None) -> Result:
    """With every speaker on this one, if one is given."""
    return replace(result, channels=dict.fromkeys(result.speakers, channel)) if channel else result


def _only_channel(result: Result, given: Input) -> int | None:
    """The one that was diarized, unless the sound has no other. It may then be a copy of just that channel."""
    if result.only_channel is None:
        return None
    has_several = sum(track.channels for track in tracks_of(given.recording, given.sample_rate)) > 1
    return result.only_channel if has_several else None


def as_heard_in(result: Result, given: Input) -> Result:
    """If just one channel of this sound was diarized, with every speaker on it."""
    return on_channel(result, _only_channel(result, given))


@contextmanager
def sound_of(
    result: Result, recording: Given | None, sample_rate: float | None
) -> Iterator[tuple[Result, Input]]:
    """The recording, or else the one that the result remembers. If that was one channel, its speakers are put on it."""
    if recording is None:
        if result.sound is None:
            raise ValueError(
                f"the result does not know where the sound of {result.name} is; give the recording"
            )
        recording, channel, sample_rate = (*result.sound, None, None)[:3]
        with opened(recording, sample_rate, result.name) as given:
            yield on_channel(result, channel), given
    else:
        with opened(recording, sample_rate) as given:
            yield as_heard_in(result, given), given


def with_sound(result: AnyResult, given: Input) -> AnyResult:
    """A loaded result that knows its sound again, as a report needs it."""
    recording = as_diarized(given, result)
    return replace(result, sound=source_of(recording, _only_channel(result, given), None))


def mismatches(result: Result, name: str, seconds: float) -> Iterator[str]:
    """Each sign that the result is not of the recording with this name and length."""
    # RTTM has no duration, so a result from it ends with its last turn.
    is_known = result.duration != max((turn.end for turn in result), default=0)
    if result.duration > seconds + 1 or (is_known and result.duration < seconds - 1):
        yield f"the result is of {result.duration:.1f} s of sound, but {name} ends at {seconds:.1f} s"
    if name != result.name and sorted(name.split("+")) == sorted(result.name.split("+")):
        yield f"the result is of the tracks {result.name}, but they were given as {name}"
