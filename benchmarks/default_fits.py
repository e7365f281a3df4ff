"""Each library's fit with its own default start and tolerance. A fit returns a function that scores the rows."""

import logging
from functools import partial

import numpy as np


def _like_scikit_learn(module, covariance, components, frames, seed, **options):
    estimator = __import__(module, fromlist=["GaussianMixture"]).GaussianMixture
    model = estimator(components, covariance_type=covariance, random_state=seed, **options).fit(frames)
    return lambda: model.score_samples(frames)


def _gmmx(covariance, components, frames, seed):
    from gmmx import GaussianMixtureSKLearn

    model = GaussianMixtureSKLearn(components, covariance_type=covariance, random_state=seed).fit(frames)
    np.asarray(model.means_)  # JAX computes lazily.
    return lambda: np.asarray(model.score_samples(frames))


def _torchgmm(covariance, components, frames, seed):
    import torch
    from torchgmm.bayes import GaussianMixture

    logging.disable(logging.WARNING)
    torch.manual_seed(seed)
    rows, quiet = torch.from_numpy(frames), {"enable_progress_bar": False}
    model = GaussianMixture(components, covariance_type=covariance, trainer_params=quiet).fit(rows)
    return lambda: -model.score_samples(rows).numpy()


def _pomegranate(covariance, components, frames, seed):
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    rows, parts = torch.from_numpy(frames), [Normal(covariance_type=covariance) for _ in range(components)]
    model = GeneralMixtureModel(parts, random_state=seed).fit(rows)
    return lambda: model.log_probability(rows).numpy()


PEERS = {"torchgmm": _torchgmm, "gmmx": _gmmx, "pomegranate": _pomegranate}
FITS = {
    "sklearn": partial(_like_scikit_learn, "sklearn.mixture"),
    "em": partial(_like_scikit_learn, "gmmspec", solver="em"),
    "fast": partial(_like_scikit_learn, "gmmspec", solver="fast"),
    **PEERS,
}
