"""Which CPU variant wins where, what choosing gains, and how good the choice is on unmeasured shapes.

Reads this device's timings, so run `gmmspec autotune --effort thorough` first unless it is in variants_db.
"""

from statistics import geometric_mean

import numpy as np
from mixtures import print_table

from gmmspec.backends import BACKENDS, TASKS
from gmmspec.jit import default_threads
from gmmspec.tuning import choice, measure, store
from gmmspec.tuning.location import may_hold_timings
from gmmspec.tuning.spaces import SPACES, Problem
from gmmspec.tuning.timings import shipped_timings

CPU = BACKENDS["openmp"]


def regret(contest, name):
    return contest.seconds[name] / min(contest.seconds.values())


def print_winners(known):
    winners = {c.problem: min(c.seconds, key=c.seconds.get) for c in known if c.problem.frames > 100_000}
    widths = sorted({problem.dimensions for problem in winners})
    lines = {}
    for problem, name in sorted(
        winners.items(), key=lambda item: (item[0].form, item[0].separated, *item[0])
    ):
        label = (
            f"{problem.form}, {'separated' if problem.separated else 'overlapping'}, M = {problem.components}"
        )
        lines.setdefault(label, dict.fromkeys(widths, ""))[problem.dimensions] = name
    print_table(["", *(f"D = {d}" for d in widths)], [[label, *row.values()] for label, row in lines.items()])


def main():
    device, threads, rng = CPU.device().name, default_threads(), np.random.default_rng(1)
    timings = (store.read(device) if may_hold_timings() else []) + shipped_timings()
    known = choice.contests(
        t for t in timings if t.device == device and t.dtype == "float32" and t.form not in TASKS
    )
    print_winners(known)
    losses = {v.name: [regret(contest, v.name) for contest in known] for v in SPACES["openmp"]}
    single = min(losses, key=lambda name: geometric_mean(losses[name]))
    print(
        f"\nOver {len(known)} problems the best single variant, {single}, takes "
        f"{geometric_mean(losses[single]) - 1:.0%} longer than the winners, and at worst {max(losses[single]) - 1:.0%}."
    )
    chosen, fixed = [], []
    for index in range(24):
        sizes = (
            int(np.exp(rng.uniform(np.log(low), np.log(high))))
            for low, high in ((3, 300), (2, 50), (3e3, 5e5))
        )
        problem = Problem(("diag", "full")[index % 2], "float32", *sizes, index % 4 > 1)
        (contest,) = choice.contests(measure.measure(CPU, problem, threads, rounds=12))
        chosen.append(regret(contest, choice.choose(CPU, problem.bucket(), threads).ranking[0].name))
        fixed.append(regret(contest, single))
    print(
        f"On {len(chosen)} random unmeasured problems the choice takes {geometric_mean(chosen) - 1:.1%} longer than the "
        f"best, at worst {max(chosen) - 1:.0%}, and is within 10% on {sum(r <= 1.1 for r in chosen)}; "
        f"{single} takes {geometric_mean(fixed) - 1:.1%} longer."
    )


if __name__ == "__main__":
    main()
