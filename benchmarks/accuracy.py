"""The diarizer's accuracy on hundreds of conversations, cross-validated by voice.

python benchmarks/accuracy.py FOLDER [--seed 1]

The first run fills FOLDER with the recordings (4 GB) and their embeddings. Later runs only fit the merge rule and
cluster. After a change to the speech detector or the voice space, delete FOLDER/fitted.

Each conversation is scored with rules that were fitted only on conversations that share no voice with it. The
detector's mixtures and the voice space are the shipped ones. For conversations among training voices, the voice
space is trained again without those.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from math import inf
from pathlib import Path

import conversations
import numpy as np
from accuracy_report import Score, print_report
from conversations import KINDS
from folds import one_process_per_core, prior_for, recordings_in

from diarizer import Pipeline
from diarizer.audio import RATE, read_audio, sound_files
from diarizer.cluster import cluster
from diarizer.features import FRAME_RATE
from diarizer.features.embedding import BLOCK, Blocks
from diarizer.prior import Prior
from diarizer.segmentation.speech import find_speech
from diarizer.segmentation.turns import turns_from
from diarizer.speakers.bayes import BayesModel
from diarizer.speakers.consensus import CANDIDATES
from diarizer.training.confidence import outcome, with_fitted_confidence
from diarizer.training.labelled import Labelled, labelled
from diarizer.training.merge_rule import fit_merge_rule, trace
from diarizer.training.speech_rule import train_speech_rule
from diarizer.training.voice_space import simulate_takes, train_voice_space
from diarizer.transcripts.scoring import errors

# The sets play the parts that they, or the simulations that they resemble, have in training the shipped prior.
# `hours` has no part there. It is grouped with the other long conversations.
FOR_THE_SPEECH_RULE = ("calls", "oneside")
ONLY_FOR_CALIBRATION = ("ami", "voxconverse", "near", "far", "talks", "varied", "hours")


def train_space_without_held_out(path, seed):
    files = conversations.longest_files("background") | conversations.longest_files("learners")
    rest = [file for voice, file in files.items() if not conversations.is_held_out(voice, seed)]
    takes = simulate_takes([conversations.sound_of(file) for file in rest], np.random.default_rng(seed))
    replace(Prior.load(), voice=train_voice_space(takes)[0]).save(path)


def fit_speech_rule(path, recordings, seed):
    prior, files = Prior.load(), conversations.longest_files("background")
    rule = train_speech_rule(
        [prior.speech, prior.nonspeech],
        [each.conversation() for each in recordings if each.kind in FOR_THE_SPEECH_RULE],
        [
            conversations.sound_of(files[voice])
            for voice in files
            if not conversations.is_held_out(voice, seed)
        ],
        [conversations.sound_of(file) for file in sound_files(conversations.SHARED / "data" / "nonspeech")],
        np.random.default_rng(seed),
    )
    replace(prior, speech_rule=rule).save(path)


def embed(recording):
    conversation, prior = recording.conversation(), prior_for(recording)
    speech = find_speech(conversation.spectrogram, prior)
    found = labelled(conversation, speech, prior.voice)
    arrays = {**found.blocks._asdict(), "spread": found.spread, "truth": found.truth} if found else {}
    np.savez(recording.cache_file, speech=speech, **arrays)


def embedded(recording):
    """The flags of speech, and the embeddings if there are any."""
    with np.load(recording.cache_file) as arrays:
        if "truth" not in arrays:
            return arrays["speech"], None
        blocks = Blocks(*(arrays[name] for name in Blocks._fields))
        kind = conversations.corpus_of(recording.path) if recording.kind == "real" else recording.kind
        return arrays["speech"], Labelled(kind, blocks, arrays["spread"], arrays["truth"])


def trace_of(recording):
    found = embedded(recording)[1]
    return found and trace(found)


def fit_rule(traces):
    return fit_merge_rule(
        [each for each in traces if each.kind not in ONLY_FOR_CALIBRATION],
        calibration=[each for each in traces if each.kind in ONLY_FOR_CALIBRATION],
    )


def outcome_of(recording, rule):
    found = embedded(recording)[1]
    return found and outcome(found, rule)


def score(recording, rule, result):
    """Beside the errors, those that remain if an oracle picks the round, and if it gives the speakers."""
    (speech, found), pause = embedded(recording), prior_for(recording).speech_rule.pause

    def fair(turns):
        return errors(recording.turns, turns, collar=0.25, skip_overlap=True)

    if not found:
        nothing = fair([])
        return Score(nothing, errors(recording.turns, []), -len(recording.voices), 0, 0, np.zeros((0, 3)))
    model = BayesModel(found.blocks, found.spread, rule)

    def turns_of(labels, confidences=1.0):
        confidences = np.broadcast_to(confidences, len(labels)).repeat(model.frames_per_block)
        return turns_from(speech, labels.repeat(model.frames_per_block), confidences, FRAME_RATE, pause)

    turns = turns_of(result.labels, 1 / (1 + np.exp(-result.cues @ rule.confidence)))
    count = len(recording.voices)
    rounds = cluster(model, CANDIDATES, max(count - 8, 1), least_gain=-inf)
    near_the_count = [each for each in rounds if len(each) <= count + 4]
    at_best_round = min(fair(turns_of(model.block_labels(each))).confusion for each in near_the_count)
    shares = found.truth[model.training_indices] / model.frames_per_block[model.training_indices, None]
    with_true_speakers = fair(turns_of(model.block_labels(model.retrain([], shares)))).confusion

    block_ends = (found.blocks.positions + 1) * BLOCK / FRAME_RATE
    owners = np.searchsorted([turn.start for turn in turns], block_ends - 0.005) - 1
    confidences = np.array([turn.confidence for turn in turns])[owners]
    return Score(
        fair(turns),
        errors(recording.turns, turns),
        len({turn.speaker for turn in turns}) - count,
        at_best_round,
        with_true_speakers,
        np.column_stack([confidences, result.right, result.wrong]),
    )


def changes(recording, rule):
    """How the result differs after a second of silence is added, the gain is 0.7, or 20 ms are cut."""
    pipeline = Pipeline(prior=replace(prior_for(recording), merge_rule=rule))
    sound = np.concatenate(list(read_audio(recording.path)))
    first, longer, softer, cut = (
        pipeline.run(each, RATE)
        for each in (sound, np.pad(sound, (0, RATE)), 0.7 * sound, sound[RATE // 50 :])
    )
    put_back = [replace(turn, start=turn.start + 0.02, end=turn.end + 0.02) for turn in cut]
    return [errors(first, turns) for turns in (longer, softer, put_back)]


def prepare(pool, folder, seed):
    """Make whatever is not in the folder yet. Returns the recordings, and for each fold those that it may learn from."""
    if not (folder / "real").exists():
        list(pool.map(conversations.make_half, [folder] * 2, (0, 1), [seed] * 2))
        conversations.make_real(folder)
    (fitted := folder / "fitted").mkdir(exist_ok=True)
    recordings = [each for kind in KINDS for each in recordings_in(folder, kind)]
    voices = defaultdict(set)
    for each in recordings:
        voices[each.fold] |= each.voices
    strangers = {fold: [each for each in recordings if not each.voices & own] for fold, own in voices.items()}

    jobs = [(train_space_without_held_out, fitted / "held-out.npz", seed)]
    jobs += [(fit_speech_rule, fitted / f"{fold}.npz", strangers[fold], seed) for fold in voices]
    for job in [pool.submit(*job) for job in jobs if not job[1].exists()]:
        job.result()
    list(pool.map(embed, [each for each in recordings if not each.cache_file.exists()]))
    return recordings, strangers


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="deals the voices; give each seed its own folder")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    with one_process_per_core() as pool:
        recordings, strangers = prepare(pool, folder, arguments.seed)

        def by_path(function, *more):
            return dict(
                zip((each.path for each in recordings), pool.map(function, recordings, *more), strict=True)
            )

        def of_strangers(found, fold):
            return [found[each.path] for each in strangers[fold] if found[each.path]]

        traces = by_path(trace_of)
        rules = dict(
            zip(strangers, pool.map(fit_rule, [of_strangers(traces, f) for f in strangers]), strict=True)
        )
        outcomes = by_path(outcome_of, [rules[each.fold] for each in recordings])
        rules = {
            fold: with_fitted_confidence(rule, of_strangers(outcomes, fold)) for fold, rule in rules.items()
        }
        for fold, rule in rules.items():  # For the benchmarks of streams and of options.
            path = folder / "fitted" / f"{fold}.npz"
            replace(Prior.load(path), merge_rule=rule).save(path)
        scores = by_path(score, [rules[each.fold] for each in recordings], outcomes.values())
        real = [each for each in recordings if each.kind == "real"]
        changed = list(pool.map(changes, real, [rules[each.fold] for each in real]))
    print_report(
        {kind: [scores[each.path] for each in recordings if each.kind == kind] for kind in KINDS}, changed
    )


if __name__ == "__main__":
    main()
