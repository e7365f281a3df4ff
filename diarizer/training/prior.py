"""Training a whole prior from folders of sound."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from diarizer.audio import RATE, read_audio, sound_files
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import Prior, as_prior
from diarizer.result import Turn
from diarizer.segmentation.speech import find_speech
from diarizer.training.background import train_universal_background
from diarizer.training.confidence import outcome, with_fitted_confidence
from diarizer.training.conversations import crowd, introductions, varied_conversations
from diarizer.training.detector import train_detector
from diarizer.training.labelled import Conversation, Labelled, labelled, read_conversations, references
from diarizer.training.merge_rule import PLAIN_MERGE_RULE, fit_merge_rule, trace
from diarizer.training.speech_rule import PLAIN_SPEECH_RULE, train_speech_rule
from diarizer.training.voice_space import SPEEDS, Take, simulate_takes, train_voice_space
from gmmspec import Array

_LEAST_FILES, _LEAST_SECONDS = 8, 6
# More adds little, and these bound the time and the memory.
_MOST_FILES, _MOST_SECONDS, _MOST_SECONDS_IN_ALL = 1000, 120, 40_000
_EXCERPT = 40 * RATE  # Of each speech file, for the detector and the universal background.
_MOST_SIMULATED, _LONGEST_SIMULATED, _LEAST_CROWD = 240, 400, 15
_MOST_CONVERSATION_HOURS = 100


def _sounds(folder: Path, least_seconds: float, rng: np.random.Generator) -> list[Array]:
    paths, sounds = sound_files(folder), []
    chosen = np.sort(rng.permutation(len(paths))[:_MOST_FILES])
    most_samples = RATE * min(_MOST_SECONDS, _MOST_SECONDS_IN_ALL // max(len(chosen), 1))
    for index in chosen:
        chunks = [np.empty(0, np.float32)]
        for chunk in read_audio(paths[index]):
            chunks.append(chunk)
            if sum(map(len, chunks)) >= most_samples:
                break
        sound = np.concatenate(chunks)[:most_samples]
        if len(sound) >= least_seconds * RATE and sound.std() > 0:
            sounds.append(sound / sound.std())
    return sounds


def _conversations(folders: Sequence[Path]) -> list[Conversation]:
    for folder, count in Counter(folder.resolve() for folder in folders).items():
        if count > 1:
            raise ValueError(f"{folder} is named {count} times as a folder of conversations; name it once")
    # A fault in any of the references shows before hours of sound are read.
    turns = {str(folder): references(folder) for folder in folders}
    found, frames = [], 0
    for conversation in chain.from_iterable(read_conversations(*each) for each in turns.items()):
        found.append(conversation)
        if (frames := frames + len(conversation.spectrogram)) > _MOST_CONVERSATION_HOURS * 3600 * FRAME_RATE:
            raise ValueError(
                f"give at most {_MOST_CONVERSATION_HOURS} hours of conversations; a few are enough"
            )
    return found


def _source(take: Take) -> int:
    """The number of the recording that a take was made from."""
    return take.speaker // len(SPEEDS)


def _simulated(
    rng: np.random.Generator, voices: dict[str, Array], others: Sequence[Array]
) -> Iterator[Conversation]:
    def heard(kind: str, sound: Array, turns: list[Turn]) -> Conversation:
        return Conversation(kind, Spectrogram([sound]), turns)

    count = min(4 * len(voices), _MOST_SIMULATED)
    for sound, turns in varied_conversations(rng, voices, others, count, _LONGEST_SIMULATED):
        yield heard("simulated", sound, turns)
    for sound, turns in introductions(rng, voices, others, count // 5):
        yield heard("simulated introductions", sound, turns)
    if len(voices) >= _LEAST_CROWD:
        yield heard("simulated crowds", *crowd(rng, voices, others, _LEAST_CROWD, "near"))
        yield heard("simulated crowds", *crowd(rng, voices, others, 30, "far"))
        yield heard("simulated crowds", *crowd(rng, voices, others, 45, "near"))


def _examples(
    prior: Prior,
    given: Sequence[Conversation],
    voices: Sequence[Array],
    takes: list[Take],
    others: Sequence[Array],
    rng: np.random.Generator,
) -> list[Labelled]:
    """The given conversations and simulated ones, embedded.

    A voice space tells its own training voices apart far better than it does new ones. So the simulated
    conversations take a third of the voices, and are embedded in a space that is trained on the rest.
    """
    sources = sorted({_source(take) for take in takes})
    held_out = set(rng.permutation(sources)[: len(sources) // 3].tolist())
    space_of_rest, _ = train_voice_space([take for take in takes if _source(take) not in held_out])
    simulated = _simulated(rng, {str(number): voices[number] for number in sorted(held_out)}, others)
    with_spaces = chain(
        ((each, prior.voice) for each in given), ((each, space_of_rest) for each in simulated)
    )
    found = (labelled(each, find_speech(each.spectrogram, prior), space) for each, space in with_spaces)
    return [each for each in found if each]


def train_prior(
    speech_folder: Path,
    other_folder: Path,
    credit: str,
    announce: Callable[[str], None],
    *,
    more_voices: Path | None = None,
    conversation_folders: Sequence[Path] = (),
    calibration_folders: Sequence[Path] = (),
    enrolled_under: Prior | None = None,
) -> Prior:
    """Fit every part of a prior.

    Args:
        speech_folder: Each file holds one speaker, recorded cleanly.
        other_folder: Sounds without speech.
        more_voices: Further files of one speaker each, which may be less clean. The detector does not hear them.
        conversation_folders: Recordings of other voices, each with its RTTM file. Only the rules are fitted to them.
        calibration_folders: More such recordings. They only calibrate the merge rule and the confidence.
        enrolled_under: Its universal background is kept, so that the voices enrolled under it stay valid.
    """
    for folder in (speech_folder, other_folder, more_voices):
        if folder is not None and not folder.is_dir():
            raise ValueError(f"{folder} is not a folder")
    rng = np.random.default_rng(0)
    announce("reading the recordings")
    given = _conversations([*conversation_folders, *calibration_folders])
    calibration_kinds = set(map(str, calibration_folders))
    speech, others = _sounds(speech_folder, _LEAST_SECONDS, rng), _sounds(other_folder, 0.5, rng)
    if not others:
        raise ValueError(f"{other_folder} holds no sound files")
    further = [] if more_voices is None else _sounds(more_voices, _LEAST_SECONDS, rng)
    if more_voices is not None and not further:
        raise ValueError(f"{more_voices} holds no sound files of {_LEAST_SECONDS} s or more")

    announce("simulating rooms")
    takes = simulate_takes(speech + further, rng)
    if len({_source(take) for take in takes if _source(take) < len(speech)}) < _LEAST_FILES:
        raise ValueError(
            f"{speech_folder} must hold {_LEAST_FILES} or more files of speech, each at least {_LEAST_SECONDS} s long"
        )

    announce("training the speech detector")
    excerpts = [sound[:_EXCERPT] for sound in speech]
    speech_model, other_model = mixtures = train_detector(excerpts, others, rng)
    if for_speech_rule := [each for each in given if each.kind not in calibration_kinds]:
        speech_rule = train_speech_rule(mixtures, for_speech_rule, speech, others, rng)
    else:  # Simulations alone cannot show where people put the edges of speech.
        speech_rule = as_prior(None).speech_rule or PLAIN_SPEECH_RULE

    announce("training the voice space")
    voice, usual_cepstrum = train_voice_space(takes)
    background = (
        enrolled_under.universal_background if enrolled_under else train_universal_background(excerpts)
    )
    prior = Prior(
        speech_model, other_model, voice, background, credit, PLAIN_MERGE_RULE, usual_cepstrum, speech_rule
    )

    announce("simulating conversations")
    examples = _examples(prior, given, speech + further, takes, others, rng)
    announce("fitting the merge rule")
    traces = [found for each in examples if (found := trace(each))]
    rule = fit_merge_rule(
        [each for each in traces if each.kind not in calibration_kinds],
        calibration=[each for each in traces if each.kind in calibration_kinds],
    )
    return replace(prior, merge_rule=with_fitted_confidence(rule, [outcome(each, rule) for each in examples]))
