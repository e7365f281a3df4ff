"""Marginal and conditional mixtures, against gmr."""

import gmr
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_matrices, clusters

from gmmspec import GMM, GaussianMixture

X, _ = clusters(3, 5, 600, spread=1)
COVARIANCES = ["diag", "full", "tied", "spherical"]


@pytest.mark.parametrize("columns", [[3, 0], [1], [0, 1, 2, 4]])
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_conditions_and_regressions_equal_gmrs(covariance, columns):
    model = GaussianMixture(3, covariance_type=covariance, random_state=0).fit(X)
    oracle = gmr.GMM(3, model.weights_, model.means_, as_matrices(model.to_gmm()))
    ours, theirs = model.condition(columns, X[0, columns]), oracle.condition(columns, X[0, columns])
    assert ours.covariance_type == covariance
    np.testing.assert_allclose(ours.weights_, theirs.priors)
    np.testing.assert_allclose(ours.means_, theirs.means)
    np.testing.assert_allclose(as_matrices(ours.to_gmm()), theirs.covariances, atol=1e-12)
    rest = np.delete(X, columns, axis=1)
    np.testing.assert_allclose(np.exp(ours.score_samples(rest)), theirs.to_probability_density(rest))
    np.testing.assert_allclose(
        model.conditional_mean(columns, X[:, columns]), oracle.predict(columns, X[:, columns])
    )
    assert ours.sample(4)[0].shape == (4, rest.shape[1])


@given(st.sampled_from(COVARIANCES), st.permutations(range(5)), st.integers(1, 4), st.integers(0, 599))
def test_a_density_is_its_marginal_times_its_conditional(covariance, order, count, row):
    gmm, columns, point = GMM(3, 5, covariance, backend="numpy").train(X, 2), order[:count], X[row]
    marginal = gmm.marginal(columns).score(point[None, columns])
    conditional = gmm.condition(columns, point[columns]).score(np.delete(point, columns)[None])
    np.testing.assert_allclose(marginal + conditional, gmm.score(point[None]))


def test_columns_and_values_by_name():
    table = pd.DataFrame(X, columns=list("abcde"))
    model = GaussianMixture(3, random_state=0).fit(table)
    expected = model.conditional_mean([3, 0], X[:, [3, 0]])
    np.testing.assert_array_equal(model.conditional_mean(["d", "a"], table), expected)
    for values in (table.iloc[0], {"a": X[0, 0], "d": X[0, 3]}, X[0, [3, 0]]):
        conditional = model.condition(["d", "a"], values)
        np.testing.assert_allclose(model.conditional_mean(["d", "a"], values), expected[:1])
        assert list(conditional.feature_names_in_) == ["b", "c", "e"]
        np.testing.assert_allclose(conditional.weights_ @ conditional.means_, expected[0])
    assert model.marginal("b").score(table[["b"]]) == model.marginal(-4).score(table[["b"]])
    np.testing.assert_array_equal(model.conditional_mean("b", table["b"]), model.conditional_mean(1, X[:, 1]))


def test_names_and_values_in_whatever_pandas_holds_them():
    table = pd.DataFrame(X, columns=list("abcde"))
    model = GaussianMixture(2, backend="numpy").fit(table)
    assert list(model.marginal(reversed(table.columns)).feature_names_in_) == list("edcba")
    expected = model.conditional_mean(0, X[:3, 0])
    for values in (pd.Index(X[:3, 0]), table["a"][:3].set_axis(["a", "x", "y"])):
        np.testing.assert_array_equal(model.conditional_mean("a", values), expected)
    conditional = model.condition("a", table.loc[table.index == 2, "a"])
    np.testing.assert_allclose(conditional.weights_ @ conditional.means_, expected[2])


def test_a_value_under_another_name_is_refused():
    table = pd.DataFrame(X, columns=list("abcde"))
    model = GaussianMixture(2, backend="numpy").fit(table)
    for call, values in [
        (model.condition, pd.Series({"b": 8.0})),
        (model.conditional_mean, table.iloc[0][["b", "c"]]),
        (model.conditional_mean, table["b"]),
    ]:
        with pytest.raises(ValueError, match="no value for the column 'a'"):
            call("a", values)


def test_a_dict_gives_values_by_number_where_columns_have_no_names():
    model = GaussianMixture(3, random_state=0).fit(X)
    np.testing.assert_array_equal(
        model.condition([3, 0], {0: 1, 3: 2}).means_, model.condition([3, 0], [2, 1]).means_
    )


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_a_missing_predictor_is_left_out_of_its_row(covariance):
    gmm, values = GMM(3, 5, covariance, missing="marginalize").train(X), X[:2, [3, 0]]
    values[0, 0] = np.nan
    expected = [
        gmm.conditional_mean(0, values[:1, 1])[0, [0, 1, 3]],
        gmm.conditional_mean([3, 0], values[1:])[0],
    ]
    np.testing.assert_allclose(gmm.conditional_mean([3, 0], values), expected)


def test_a_value_far_from_every_component_still_gives_a_mixture():
    conditional = GMM(3, 5, "full").train(X).condition(0, 1e4)
    assert sorted(conditional.weights) == [0, 0, 1]
    assert np.isfinite(conditional.score(X[:, 1:])).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.marginal([5]), "from 0 to 4"),
        (lambda model: model.marginal([]), "one or more"),
        (lambda model: model.marginal([1, 1]), "each of them once"),
        (lambda model: model.marginal("age"), "column named 'age'"),
        (lambda model: model.condition([0, 1], [2]), "each of the 2 columns"),
        (lambda model: model.condition(0, np.ma.masked_equal([-999], -999)), "finite"),
        (lambda model: model.condition(0, np.nan), "finite"),
        (lambda model: model.condition(range(5), X[0]), "none is left"),
        (lambda model: model.conditional_mean([0, 1], X), "have 5 columns, but 2"),
        (lambda model: model.conditional_mean(0, [1, np.nan]), "NaN, first in row 1"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(GaussianMixture(2, backend="numpy").fit(X))
