"""NaN as a missing entry, against SciPy's densities and a textbook EM that takes one row at a time."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator
from support import as_matrices, clusters, start_at

from gmmspec import GMM, GaussianMixture, score_all

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
every_covariance = pytest.mark.parametrize("covariance", ["diag", "full", "tied", "spherical"])


def with_gaps(rows, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def marginalizing(components, **params):
    return GaussianMixture(components, missing="marginalize", random_state=0, **params)


def expectations(gmm, row):
    """The row's log-likelihood and posteriors, and each component's mean and covariance of the complete row."""
    seen, scores, means, doubts = ~np.isnan(row), [], [], []
    for weight, mean, matrix in zip(gmm.weights, gmm.means, as_matrices(gmm), strict=True):
        block = matrix[seen][:, seen]
        scores.append(
            np.log(weight) + (multivariate_normal(mean[seen], block).logpdf(row[seen]) if seen.any() else 0)
        )
        slopes = matrix[:, seen] @ np.linalg.inv(block)
        means.append(mean + slopes @ (row - mean)[seen])
        doubts.append(matrix - slopes @ matrix[seen])
    return logsumexp(scores), np.exp(scores - logsumexp(scores)), np.array(means), np.array(doubts)


def textbook_step(gmm, rows, weights):
    _, posteriors, completed, doubts = map(
        np.array, zip(*(expectations(gmm, row) for row in rows), strict=True)
    )
    shares = posteriors * weights[:, None]
    counts = shares.sum(axis=0)
    means = np.einsum("nm,nmd->md", shares, completed) / counts[:, None]
    outer = doubts + np.einsum("nmi,nmj->nmij", completed - means, completed - means)
    full = np.einsum("nm,nmij->mij", shares, outer) / counts[:, None, None] + gmm.reg_covar * np.eye(
        gmm.dimensions
    )
    diagonals = full.diagonal(axis1=1, axis2=2)
    tied = np.average(full, axis=0, weights=counts)
    spread = {"full": full, "tied": tied, "diag": diagonals, "spherical": diagonals.mean(axis=1)}[
        gmm.covariance
    ]
    return GMM.from_parameters(counts / counts.sum(), means, spread, gmm.covariance)


@pytest.mark.parametrize("backend", ["openmp", "numpy"])
@pytest.mark.parametrize(
    ("dtype", "spread"), [("float64", 1), ("float32", 1), ("float32", 100), ("float64", 1e5)]
)
@every_covariance
def test_steps_scores_and_imputations_are_exact(covariance, dtype, spread, backend):
    complete, means = clusters(5, 11, 100, spread)
    rows, weights = with_gaps(complete, 0.3).astype(dtype), np.random.default_rng(0).uniform(0.5, 2, 100)
    rows[0], rows[1], rows[3] = np.nan, complete[1], rows[2] + 0.1
    expected = ours = start_at(means, covariance, backend=backend, missing="marginalize", reg_covar=0.01)
    for _ in range(2):
        expected = textbook_step(expected, rows.astype(float), weights)
        expected.reg_covar = 0.01
    ours.train(rows, 2, weights=weights)
    close = {"rtol": 0, "atol": 1e-7 if dtype == "float64" else 1e-3}
    for name in ("weights", "means", "covariances"):
        np.testing.assert_allclose(getattr(ours, name), getattr(expected, name), **close, err_msg=name)

    scores, posteriors, completed, _ = map(
        np.array, zip(*(expectations(ours, x) for x in rows.astype(float)), strict=True)
    )
    np.testing.assert_allclose(ours.score(rows), scores, **close)
    np.testing.assert_allclose(score_all([ours, ours], rows), [scores, scores], **close)
    np.testing.assert_allclose(ours.posteriors(rows), posteriors, **close)
    np.testing.assert_array_equal(ours.predict(rows), posteriors.argmax(axis=1))
    filled = ours.impute(rows)
    np.testing.assert_allclose(filled, np.einsum("nm,nmd->nd", posteriors, completed), **close)
    np.testing.assert_array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])


@given(
    st.sampled_from(["diag", "full", "tied", "spherical"]),
    st.integers(1, 9),
    st.floats(0.05, 0.7),
    st.integers(0, 99),
)
def test_no_step_lowers_the_likelihood(covariance, components, share, seed):
    rows = with_gaps(clusters(3, 11, 1200, seed=seed)[0], share, seed)
    gmm = GMM(components, 11, covariance, missing="marginalize", seed=seed).train(rows, 6)
    assert np.diff([*gmm.history, gmm.score(rows).mean()]).min() > -1e-6


@pytest.mark.parametrize("solver", ["em", "fast"])
@pytest.mark.parametrize("dimensions", [2, 11])
@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_means_are_recovered_within_sampling_error(covariance, dimensions, solver):
    rng, count = np.random.default_rng(0), 40_000
    means = 8.0 * np.arange(4)[:, None] * rng.choice([-1, 1], dimensions)
    rows = with_gaps(means[rng.integers(4, size=count)] + rng.standard_normal((count, dimensions)))
    found = marginalizing(4, covariance_type=covariance, solver=solver).fit(rows).means_
    standard_error = (0.8 * count / 4) ** -0.5
    assert np.abs(found[np.abs(found[:, 0]).argsort()] - means).max() < 4 * standard_error


def test_gaps_that_depend_on_another_column_bias_nothing():
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 20_000)
    rows[rows[:, 0] > 0.5, 1] = np.nan
    assert np.nanmean(rows[:, 1]) < -0.4
    assert abs(marginalizing(1, tol=1e-7).fit(rows).means_[0, 1]) < 0.03


def test_a_cluster_that_always_lacks_a_column_gets_its_component():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=3000)
    rows = 10 * np.eye(3, 11)[labels] + rng.standard_normal((3000, 11))
    rows[labels == 2, 5:] = np.nan
    assert adjusted_rand_score(labels, marginalizing(3).fit_predict(rows)) == 1


@pytest.mark.parametrize("seed", range(8))
def test_nor_does_the_start_neglect_rows_that_one_question_was_not_asked_of(seed):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=3000)
    rows = np.array([[0, 0, 0, 0], [8, 8, 0, 0], [16, 0, 8, 0]])[labels] + rng.standard_normal((3000, 4))
    rows[rows[:, 0] > 12, 3] = np.nan
    found = marginalizing(3).set_params(random_state=seed).fit(rows).means_[:, 0]
    np.testing.assert_allclose(np.sort(found), [0, 8, 16], atol=0.2)


def test_many_clusters_that_mostly_lack_a_column_stay_whole():
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=5000)
    rows = rng.normal(0, 5, (20, 6))[labels] + rng.standard_normal((5000, 6))
    rows[rows[:, 0] > np.quantile(rows[:, 0], 0.3), 1] = np.nan
    assert adjusted_rand_score(labels, marginalizing(20, covariance_type="diag").fit_predict(rows)) > 0.97


@pytest.mark.parametrize("seed", range(4))
def test_a_few_wild_rows_do_not_blur_the_start(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=3000)
    rows = np.array([[0, 0, 0], [8, 8, 0], [16, 0, 8]])[labels] + rng.standard_normal((3000, 3))
    rows = with_gaps(rows, seed=seed)
    rows[:3] = 999
    assert adjusted_rand_score(labels, marginalizing(4, covariance_type="tied").fit_predict(rows)) > 0.85


@every_covariance
def test_the_kernels_and_numpy_give_one_fit_and_a_given_start_is_kept(covariance):
    complete, means = clusters(4, 11, 200, spread=0.7)
    rows = with_gaps(complete)
    fits = [
        marginalizing(4, covariance_type=covariance, backend=each).fit(rows) for each in ("numpy", "openmp")
    ]
    np.testing.assert_allclose(fits[0].means_, fits[1].means_, atol=1e-7)
    unmoved = marginalizing(4, covariance_type=covariance, means_init=means, max_iter=0).fit(rows)
    np.testing.assert_array_equal(unmoved.means_, means)


@pytest.mark.parametrize("solver", ["em", "fast"])
def test_the_true_means_as_a_start_do_no_harm(solver):
    rng = np.random.default_rng(3)
    means = 8 * rng.standard_normal((8, 6))
    rows = means[rng.integers(8, size=1500)] + rng.standard_normal((1500, 6))
    rows[rng.random(rows.shape) < 0.4] = np.nan
    options = {"covariance_type": "diag", "missing": "marginalize", "random_state": 3, "solver": solver}
    unaided, aided = (GaussianMixture(8, means_init=given, **options).fit(rows) for given in (None, means))
    assert aided.score(rows) > unaided.score(rows) - 0.01


def test_a_masked_entry_is_missing():
    rows = with_gaps(clusters(3, 11, 300)[0])
    masked, model = np.ma.masked_equal(np.nan_to_num(rows, nan=-999), -999), marginalizing(3).fit(rows)
    np.testing.assert_array_equal(marginalizing(3).fit(masked).impute(masked), model.impute(rows))
    np.testing.assert_array_equal(model.to_gmm().score(masked), model.score_samples(rows))


def test_imputation_beats_iterative_imputer_on_clustered_data():
    complete = clusters(12, 11, 3000)[0]
    rows = with_gaps(complete)
    ours, theirs = (
        marginalizing(12).fit(rows).impute(rows),
        IterativeImputer(random_state=0).fit_transform(rows),
    )
    assert np.square(ours - complete).mean() < 0.6 * np.square(theirs - complete).mean()


@every_covariance
def test_complete_data_gets_the_usual_fit(covariance):
    rows, plain = clusters(3, 11, 500)[0], GaussianMixture(3, covariance_type=covariance, random_state=0)
    np.testing.assert_array_equal(
        marginalizing(3, covariance_type=covariance).fit(rows).means_, plain.fit(rows).means_
    )


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_chunks_dask_and_data_frames_give_the_same_fit(covariance):
    rows = with_gaps(clusters(3, 11, 600)[0])
    whole, other = (marginalizing(3, covariance_type=covariance) for _ in range(2))
    whole.fit(rows)
    table = pd.DataFrame(rows).astype("Float64")
    for data in (np.split(rows, [0, 1, 300]), dask.array.from_array(rows, chunks=(250, 11)), table):
        np.testing.assert_allclose(other.fit(data).means_, whole.means_, atol=1e-9)
        np.testing.assert_allclose(other.impute(data), whole.impute(rows), atol=1e-9)
    assert other.partial_fit(table[:50]).bic(table) == pytest.approx(whole.bic(rows), rel=0.02)


def test_copied_columns_fill_each_other():
    column = 1000 * np.random.default_rng(0).standard_normal((500, 1))
    complete = np.hstack([column, column, np.random.default_rng(1).standard_normal((500, 9))])
    rows = with_gaps(complete)
    model = marginalizing(1, tol=0).fit(rows)
    has_one = np.isnan(rows[:, :2]).sum(axis=1) == 1
    np.testing.assert_allclose(model.impute(rows)[has_one, :2], complete[has_one, :2], atol=1e-3)
    # Here reg_covar matters, so what EM raises is the likelihood less the penalty that it stands for.
    gmm = GMM(1, 11, "full", missing="marginalize")
    penalised = [
        gmm.train(rows, 1).score(rows).mean() - gmm.reg_covar / 2 * np.linalg.inv(gmm.covariances[0]).trace()
        for _ in range(30)
    ]
    assert np.diff(penalised).min() > -1e-3


def test_check_estimator():
    assert sum(each["status"] == "passed" for each in check_estimator(marginalizing(1), on_skip=None)) > 40


def test_bad_input_names_the_cause():
    rows = with_gaps(clusters(3, 11, 300)[0])
    model = marginalizing(3).fit(rows)
    for refuse in (GaussianMixture(3).fit, GaussianMixture(3).fit(model.impute(rows)).predict):
        with pytest.raises(ValueError, match=r'NaN.*missing="marginalize"'):
            refuse(rows)
    rows[7, 2] = np.inf
    for refuse in (model.fit, model.predict, model.impute):
        with pytest.raises(ValueError, match="infinity, first in row 7, column 2"):
            refuse(rows)
    rows[:, 2] = np.nan
    with pytest.raises(ValueError, match="column 2 has no observed entry"):
        model.fit(rows)
