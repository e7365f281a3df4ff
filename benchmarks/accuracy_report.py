"""The tables that accuracy.py prints."""

from typing import NamedTuple

import numpy as np
from mixtures import print_table

from diarizer.transcripts.scoring import Errors

ACCURACY_HEADER = ["Recordings", "Fair DER", "90% interval", "Strict DER", "Count right", "Count off by"]


class Score(NamedTuple):
    """Of one conversation. The row of accuracy needs only the first three fields."""

    fair: Errors
    strict: Errors
    extra_speakers: int
    # The seconds of confusion that an oracle leaves.
    at_best_round: float = np.nan
    with_true_speakers: float = np.nan
    # For each block, its turn's confidence, and its frames that are labelled rightly and wrongly.
    blocks: np.ndarray | None = None


def total(errors):
    return Errors(*np.sum(errors, axis=0))


def interval(errors):
    """Of 90%, by drawing the conversations again with replacement."""
    rng, errors = np.random.default_rng(0), np.array(errors)
    rates = [total(rng.choice(errors, len(errors))).percentages()[0] for _ in range(1000)]
    return "{:.1f} to {:.1f}".format(*np.percentile(rates, [5, 95]))


def accuracy_row(scores):
    fair, extra = total([each.fair for each in scores]), np.array([each.extra_speakers for each in scores])
    return [
        f"{len(scores)}",
        f"{fair.percentages()[0]:.1f}",
        interval([each.fair for each in scores]),
        f"{total([each.strict for each in scores]).percentages()[0]:.1f}",
        f"{np.mean(extra == 0):.0%}",
        f"{extra.min():+} to {extra.max():+}",
    ]


def stages_row(scores):
    fair = total([each.fair for each in scores])
    oracles = (sum(each.at_best_round for each in scores), sum(each.with_true_speakers for each in scores))
    return [f"{100 * seconds / fair.speech:.1f}" for seconds in (*fair[1:], *oracles)]


def confidence_row(scores):
    blocks = np.concatenate([each.blocks for each in scores])
    confidence, right, wrong = blocks[np.argsort(blocks[:, 0], kind="stable")].T
    frames = right + wrong
    in_lowest_tenth = np.cumsum(frames) <= frames.sum() / 10
    return [
        f"{confidence @ frames / frames.sum():.0%}",
        f"{right.sum() / frames.sum():.0%}",
        f"{wrong[in_lowest_tenth].sum() / max(wrong.sum(), 1):.0%}",
        f"{wrong[confidence > 0.95].sum() / max(wrong.sum(), 1):.0%}",
    ]


def print_report(scores_by_kind, changes):
    """`changes` has, for each real recording, the differences that three small changes to its sound made."""
    tables = {
        accuracy_row: ACCURACY_HEADER,
        stages_row: ["Missed", "False alarm", "Confusion", "At the best round", "With the true speakers"],
        confidence_row: ["Mean confidence", "Right", "Wrong speech in the lowest tenth", "Above 0.95"],
    }
    for row, header in tables.items():
        print_table(
            ["Set", *header], [[f"`{kind}`", *row(scores)] for kind, scores in scores_by_kind.items()]
        )

    by_change = [*zip(*changes, strict=True), [each for three in changes for each in three]]
    rates = [total(errors).percentages() for errors in by_change]
    print_table(
        ["On `real`, % of speech", "Silence added", "Gain 0.7", "20 ms cut", "Mean"],
        [
            ["Given to another speaker", *(f"{rate[3]:.1f}" for rate in rates)],
            ["Gained or lost", *(f"{rate[1] + rate[2]:.1f}" for rate in rates)],
        ],
    )
