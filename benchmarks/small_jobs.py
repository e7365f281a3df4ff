"""Jobs on which a compile or the set-up of a call could make gmmspec slower than scikit-learn."""

import time
import warnings
from importlib import import_module

import numpy as np
import real_data
from mixtures import best_seconds, in_new_process, print_table


def grid_search(estimator):
    from sklearn.datasets import load_wine
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    search = GridSearchCV(
        make_pipeline(PCA(), estimator(3, random_state=0)), {"pca__n_components": range(2, 12)}
    )
    wine = load_wine().data
    return lambda: search.fit(wine)


def cepstra(count, covariance):
    def job(estimator):
        frames = real_data.mfccs(count).astype(np.float32)
        return lambda: estimator(16, covariance_type=covariance, random_state=0).fit_predict(frames)

    return job


def wide_fit(estimator):
    patches = real_data.patches(3000, side=16)
    return lambda: estimator(8, random_state=0).fit(patches)


def one_row(estimator):
    rows = np.random.default_rng(0).standard_normal((5000, 512), np.float32)
    model = estimator(4, max_iter=1, random_state=0).fit(rows)
    return lambda: model.score_samples(rows[:1])


COLD = {
    "A grid search over `PCA(2..11)` and a mixture, on the wine data": grid_search,
    "full, 16, 19, 5k": cepstra(5000, "full"),
    **{f"diag, 16, 19, {count // 1000}k": cepstra(count, "diag") for count in (5000, 50_000, 200_000)},
}
WARM = {"full, 8, 256, 3k: 16 x 16 patches": wide_fit, "Scoring one row: full, 4, 512": one_row}


def seconds_of(module, name):
    from gmmspec import compiling_at_once

    warnings.simplefilter("ignore")
    job = (COLD | WARM)[name](import_module(module).GaussianMixture)
    if name in WARM:
        with compiling_at_once():
            job()
            time.sleep(0.2)
            return best_seconds(job)[0]
    time.sleep(0.2)
    return best_seconds(job, budget=0, least=1)[0]


def main():
    lines = []
    for name in COLD | WARM:
        # Each process has an empty cache.
        runs = [
            [in_new_process(seconds_of, module, name) for module in ("sklearn.mixture", "gmmspec")]
            for _ in range(3)
        ]
        theirs, ours = np.median(runs, axis=0)
        lines.append([name, "Empty" if name in COLD else "Warm", f"{theirs:.3g}", f"{ours:.3g}"])
    print_table(["Job", "Cache", "scikit-learn, s", "gmmspec, s"], lines)


if __name__ == "__main__":
    main()
