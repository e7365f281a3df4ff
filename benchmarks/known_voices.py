"""Naming and linking voices at the default thresholds, cross-validated by voice.

python benchmarks/known_voices.py [--sides FOLDER]

It trains the match rule as `diarize train` does, in about 15 minutes. The readers and the callers are dealt into four
groups, and two people are always scored with weights that were fitted without the groups of both.
With --sides it only writes the sides of the calls, which the shipped prior is calibrated on.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
import voice_clips
from mixtures import print_table
from voice_clips import DATA

import diarizer
from diarizer.audio import RATE, sound_files
from diarizer.prior import as_prior
from diarizer.recognition.embeddings import embed
from diarizer.recognition.scorers import WRONG_NAME_COST
from diarizer.recognition.scores import least_score, line_of, profiles_of, scores_between
from diarizer.training.clips import known_clips, known_voice_files, simulated_clips
from diarizer.training.match_space import train_spaces
from diarizer.training.match_weights import fitted_weights, kinds_of_trials
from diarizer.training.prior import takes_of
from diarizer.transcripts.annotations import read_rttm
from gmmspec import compiling_at_once

GROUPS, MANY = 4, 200


class Folds:
    """Sets of people, each with a rule whose weights were fitted without them."""

    def __init__(self, spaces, folders):
        """`folders` has the clips of each folder of known voices."""
        kinds, self.rules = kinds_of_trials(folders, spaces), []
        dealt = [list(enumerate(sorted(set(people_in(clips))))) for clips in folders]
        for groups in combinations(range(GROUPS), 2):
            people = {person for own in dealt for index, person in own if index % GROUPS in groups}
            kept = [kind.rows(~np.isin(kind.people, list(people)).any(axis=1)) for kind in kinds]
            self.rules.append((people, replace(spaces, weights=fitted_weights(kept, start=spaces.weights))))
        self.everybody = set().union(*(people for people, _ in self.rules))

    def pairs(self, people, a, b):
        """Flags those of which the rule that lacks these people has heard neither."""
        return np.outer(*([who in people or who not in self.everybody for who in side] for side in (a, b)))

    def scores(self, tests, enrolled, views=None):
        """(tests, enrolled). With one view, the enrolled voices are as the first release stored them."""
        spaces, scores = self.rules[0][1], np.zeros((len(tests), len(enrolled)))
        voices = embed([clip.statistics[:views] for clip in enrolled], spaces)
        line = line_of(voices, spaces)
        a, b = (
            profiles_of(side, spaces, line)
            for side in (embed([clip.statistics for clip in tests], spaces), voices)
        )
        for people, rule in self.rules:
            pairs = self.pairs(people, people_in(tests), people_in(enrolled))
            scores[pairs] = scores_between(a, b, rule)[pairs]
        return scores

    def outcomes(self, tests, enrolled, views=None):
        """For each test, whether it gets a name while its person is not enrolled, and whether it misses theirs while they are."""
        named = []
        for person in set(people_in(tests)):
            others = [clip for clip in enrolled if clip.person != person]
            scores = self.scores([clip for clip in tests if clip.person == person], others, views)
            named += list(scores.max(axis=1) >= least_score(len(others), WRONG_NAME_COST))
        scores = self.scores(tests, enrolled, views)
        is_right = people_in(enrolled)[scores.argmax(axis=1)] == people_in(tests)
        return named, ~(is_right & (scores.max(axis=1) >= least_score(len(enrolled), WRONG_NAME_COST)))


def people_in(clips):
    return np.array([clip.person for clip in clips])


def shares(*flags):
    return [f"{np.mean(each):.1%}" for each in flags]


def call_outcomes(folds, sides, views):
    """Each person enrols one call, and the other calls are the tests. It goes round their calls."""
    by_person = [
        [side for side in sides if side.person == person] for person in sorted(set(people_in(sides)))
    ]
    found = []
    for turn in range(max(map(len, by_person))):
        enrolled = [own[turn % len(own)] for own in by_person]
        tests = [side for side in sides if not any(side is each for each in enrolled)]
        found.append(folds.outcomes(tests, enrolled, views))
    return [np.concatenate(each) for each in zip(*found, strict=True)]


def unseen(clips):
    return [clip for clip in clips if clip.person in voice_clips.unseen_readers()]


TESTED = {"all readers": list, "unseen readers": unseen}


def report_naming(folds, readers, sides, digits):
    of, rows, wide = folds.outcomes, [], "wide band"
    for first, second in [
        (wide, wide),
        (wide, "telephone"),
        (wide, "far room"),
        *((each, each) for each in ("telephone", "far room", *voice_clips.POOR_CHANNELS)),
    ]:
        tests, enrolled = readers[10, second], readers[30, first]
        found = (*of(tests, enrolled), *of(unseen(tests), unseen(enrolled)), *of(tests, enrolled, 1))
        rows.append([f"{first}, {second}", *shares(*found)])
    rows.append(
        [
            "real calls",
            *shares(*call_outcomes(folds, sides, None)),
            "",
            "",
            *shares(*call_outcomes(folds, sides, 1)),
        ]
    )
    rows.append(["digits", "", "", *shares(*of(*digits[::-1]), *of(*digits[::-1], 1))])
    kinds = ("", ", unseen", ", format 1")
    print_table(
        ["Enrolled, tested", *(f"{what}{kind}" for kind in kinds for what in ("Named", "Missed"))], rows
    )


def report_short_clips(folds, readers):
    rows, enrolled = [], readers[60, "wide band"]
    for (who, choose), seconds in product(TESTED.items(), (1, 3, 5)):
        tests = choose(readers[seconds, "wide band"])
        scores, is_own = folds.scores(tests, enrolled), people_in(tests)[:, None] == people_in(enrolled)
        ranked = is_own.ravel()[np.argsort(scores, axis=None)]
        equal_error = np.maximum(
            np.cumsum(ranked) / is_own.sum(), 1 - np.cumsum(~ranked) / (~is_own).sum()
        ).min()
        is_right = is_own[np.arange(len(tests)), scores.argmax(axis=1)]
        rows.append([f"{seconds} s, {who}", *shares(is_right, equal_error, *folds.outcomes(tests, enrolled))])
    print_table(
        ["Clip", "Closed-set accuracy", "Equal error rate", "Strangers named", "Known voices missed"], rows
    )


def true_people(result, reference):
    """For each speaker, the person who talks most in their turns."""

    def together(speaker, person):
        ours, theirs = (
            [turn for turn in turns if turn.speaker == who]
            for turns, who in ((result, speaker), (reference, person))
        )
        return sum(max(min(a.end, b.end) - max(a.start, b.start), 0) for a in ours for b in theirs)

    people = {turn.speaker for turn in reference}
    return [max(people, key=lambda person: together(speaker, person)) for speaker in result.speakers]


def report_linking(folds, prior):
    rows = []
    real = [
        (path, None, *read_rttm(path.with_suffix(".rttm")).values()) for path in sound_files(DATA / "calls")
    ]
    made = [(sound, RATE, turns) for sound, turns in voice_clips.calls_of_unseen_readers(len(real))]
    for (kind, calls), channels in product({"real": real, "unseen readers": made}.items(), (None, "mixed")):
        results = [diarizer.diarize(sound, sample_rate=rate, channels=channels) for sound, rate, _ in calls]
        people = np.concatenate(list(map(true_people, results, (turns for *_, turns in calls))))
        is_linked = np.zeros((len(people), len(people)), bool)
        for left_out, rule in folds.rules:
            linked = diarizer.link(results, prior=replace(prior, match_rule=rule))
            labels = np.concatenate([result.speakers for result in linked])
            pairs = folds.pairs(left_out, people, people)
            is_linked[pairs] = (labels[:, None] == labels)[pairs]
        upper = np.triu_indices(len(people), 1)
        is_linked, is_same = is_linked[upper], (people[:, None] == people)[upper]
        rows.append(
            [
                f"{kind}, {channels or 'apart'}",
                str(len(people)),
                str(is_same.sum()),
                *shares(is_same[is_linked], is_linked[is_same]),
            ]
        )
    print_table(["Calls", "Speakers", "Pairs of one person", "Precision", "Recall"], rows)


def report_strangers_in_meetings():
    """Nothing in the shipped rule was fitted on these. They are of one corpus, so they share rooms and microphones."""
    speakers = [
        (name, path, embedding)
        for path in sorted((DATA / "real").glob("ami_*.flac"))
        for name, embedding in diarizer.Diarization.load(path.with_suffix(".rttm")).embeddings(path).items()
        if embedding.seconds >= 3
    ]
    pairs, rows = [(a, b) for a, b in combinations(speakers, 2) if a[0] != b[0]], []
    for label, is_one in (("one clip", True), ("two clips", False)):
        scores = np.array([diarizer.compare(a[2], b[2]) for a, b in pairs if (a[1] == b[1]) == is_one])
        rows.append(
            [
                label,
                str(len(scores)),
                *shares(scores >= least_score(1, WRONG_NAME_COST)),
                f"{scores.max():.1f}",
            ]
        )
    print_table(["Strangers in", "Pairs", "Pass as one", "Best score"], rows)


def report_many(folds, readers, others):
    """The readers are tested against some of the `others`. As known voices, each is enrolled in place of one."""
    rows = []
    for (who, choose), channel in product(TESTED.items(), ("wide band", "telephone")):
        for count in (5, MANY):
            named, missed, threshold = [], [], least_score(count, WRONG_NAME_COST)
            for number, own in enumerate(readers[30, channel]):
                enrolled = [
                    others[channel][index]
                    for index in np.random.default_rng(number).permutation(MANY)[:count]
                ]
                if tests := [clip for clip in choose(readers[10, channel]) if clip.person == own.person]:
                    named += list(folds.scores(tests, enrolled).max(axis=1) >= threshold)
                    scores = folds.scores(tests, [own, *enrolled[1:]])
                    missed += list(scores[:, 0] < np.maximum(scores.max(axis=1), threshold))
            rows.append([f"{channel}, {who}", str(count), *shares(named, missed)])
    print_table(["Both on", "Enrolled", "Strangers named", "Known voices missed"], rows)


def other_readers(paths, prior):
    sounds = {path.stem: voice_clips.sound_of(path)[: 30 * RATE] for path in paths}
    return {
        channel: [voice_clips.clip(name, name, through(sound), prior) for name, sound in sounds.items()]
        for channel, through in (
            ("wide band", lambda sound: sound),
            ("telephone", voice_clips.on_the_telephone),
        )
    }


@compiling_at_once()
def measure(sides_folder):
    shipped, takes = as_prior(None), takes_of(DATA / "background", DATA / "learners")
    rng, backgrounds = np.random.default_rng(0), shipped.match_rule.backgrounds
    simulated = list(simulated_clips(takes, backgrounds, rng))
    files = [known_voice_files(folder) for folder in (DATA / "voices", sides_folder)]
    known = [list(known_clips(each, shipped, backgrounds, rng)) for each in files]
    folds = Folds(train_spaces(simulated, backgrounds), known)
    readers, sides = voice_clips.reader_clips(shipped), voice_clips.file_clips(files[1], shipped)
    report_naming(folds, readers, sides, voice_clips.digit_clips(shipped))
    report_short_clips(folds, readers)
    report_linking(folds, shipped)
    report_strangers_in_meetings()

    # So many voices are found only among those of the training, so the spaces must do without them.
    # The background mixtures have still heard them.
    paths = [path for path in sound_files(DATA / "background") if len(voice_clips.sound_of(path)) >= 6 * RATE]
    folds = Folds(
        train_spaces([clip for clip in simulated if int(clip.recording) >= MANY], backgrounds), known
    )
    report_many(folds, readers, other_readers(paths[:MANY], shipped))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sides", type=Path)
    if folder := parser.parse_args().sides:
        voice_clips.write_sides(folder)
    else:
        with tempfile.TemporaryDirectory() as folder:
            measure(voice_clips.write_sides(Path(folder)))


if __name__ == "__main__":
    main()
