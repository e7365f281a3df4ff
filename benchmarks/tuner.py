"""Which CPU variant wins where, what choosing gains, and how good the choice is on unmeasured shapes.

Reads this device's timings, so run `gmmspec autotune --effort thorough` first unless it is in variants_db.
"""

from statistics import geometric_mean

import numpy as np
from mixtures import print_table

from gmmspec import Problem, declared_kernels, default_threads
from gmmspec.backends import OPENMP
from gmmspec.tuning.choose import contests
from gmmspec.tuning.measure import time_variants

KERNELS = {form: declared_kernels()[form] for form in ("diag", "full", "tied")}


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
    device, threads, rng = OPENMP.device().name, default_threads(), np.random.default_rng(1)
    timings = [timing for kernel in KERNELS.values() for timing in kernel.timings()]
    known = contests(t for t in timings if t.device == device and t.dtype == "float32")
    print_winners(known)
    losses = {v.name: [regret(contest, v.name) for contest in known] for v in KERNELS["diag"].variants()}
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
        kernel = KERNELS[problem.form]
        (contest,) = contests(time_variants(kernel, OPENMP, problem, threads, rounds=12))
        chosen.append(regret(contest, kernel.choose(problem, threads=threads).ranking[0].name))
        fixed.append(regret(contest, single))
    print(
        f"On {len(chosen)} random unmeasured problems the choice takes {geometric_mean(chosen) - 1:.1%} longer than the "
        f"best, at worst {max(chosen) - 1:.0%}, and is within 10% on {sum(r <= 1.1 for r in chosen)}; "
        f"{single} takes {geometric_mean(fixed) - 1:.1%} longer."
    )


if __name__ == "__main__":
    main()
