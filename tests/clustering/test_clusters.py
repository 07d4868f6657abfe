"""Clusters are found where there are some, and only there."""

import numpy as np
import pandas as pd
import pytest
from curve_designs import curves_from, visits, waves
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import hdfda
from hdfda.clustering.mixture import Evidence, Mixture


def agreement(labels, classes):
    """The share of members in their cluster's commonest class."""
    return pd.crosstab(np.asarray(labels), classes).max(axis=1).sum() / len(classes)


def with_classes(seed, n=150):
    """Three classes, in which every other subject keeps three of its eight visits."""
    rng = np.random.default_rng(seed)
    t, classes = visits(rng, n, 8), rng.integers(3, size=n)
    shapes = np.array([2 * t, 2 - 2 * t, 2.5 * np.sin(np.pi * t) + 0.5])[classes, np.arange(n)]
    values = shapes + 0.2 * waves(rng, n)(t) + 0.3 * rng.normal(size=t.shape)
    values[::2, [1, 2, 4, 5, 6]] = np.nan
    return curves_from(
        t, x=values, idle=rng.normal(size=t.shape) + rng.normal(size=(n, 1))
    ), classes


def test_the_likelihood_is_that_of_points_with_known_errors():
    rng = np.random.default_rng(0)
    points, noise = rng.normal(size=(30, 2)), rng.uniform(0.1, 2, (30, 1, 1)) * [[1, 0.3], [0.3, 1]]
    precisions = np.linalg.inv(noise)
    evidence = Evidence(np.vecdot(precisions, points[:, None]), precisions)
    mixture = Mixture(np.array([0.3, 0.7]), rng.normal(size=(2, 2)), np.eye(2) * [[[0.5]], [[2.0]]])
    parts = list(zip(mixture.weights, mixture.means, mixture.covariances, strict=True))
    rows = list(zip(points, noise, strict=True))
    dense = np.array(
        [[w * multivariate_normal.pdf(x, m, s + e) for w, m, s in parts] for x, e in rows]
    )
    at_zero = sum(multivariate_normal.logpdf(x, None, e) for x, e in rows)
    assert_allclose(mixture.chances(evidence), dense / dense.sum(axis=1, keepdims=True))
    assert_allclose(mixture.improved(evidence, 0)[1], np.log(dense.sum(axis=1)).sum() - at_zero)


def test_classes_are_counted_recovered_and_given_to_new_subjects():
    (curves, classes), (new, their_classes) = with_classes(0), with_classes(1)
    found = hdfda.cluster(hdfda.fit(curves))
    assert found.n_clusters == 3
    assert agreement(found.labels, classes) > 0.93
    assert agreement(found.predict(new), their_classes) > 0.93
    assert found.stability.min() > 0.8
    assert found.importance().index[0] == "x"
    assert_allclose(found.predict_proba(curves), found.probabilities, atol=1e-9)
    crossing = curves_from(np.array([[0.5]]), x=np.array([[1.0]]))  # where two classes meet
    assert np.sort(found.predict_proba(crossing).iloc[0])[1] > 0.1
    rising = found.mean_bands("x").query(f"cluster == {found.labels[classes == 0].mode()[0]}")
    assert abs(rising["mean"] - 2 * rising["time"]).mean() < 0.15


@pytest.mark.parametrize("kind", ["normal", "lognormal", "skewed levels"])
def test_one_population_is_one_cluster_whatever_the_visits(kind):
    rng = np.random.default_rng(0)
    t = visits(rng, 200, 12)
    level = 2 * rng.exponential(size=(200, 1)) * (kind == "skewed levels")
    values = level + 0.6 * waves(rng, 200)(t) + 0.5 * rng.normal(size=t.shape)
    values[::2, 1:] = np.nan
    model = hdfda.fit(curves_from(t, x=np.exp(values) if kind == "lognormal" else values))
    assert hdfda.cluster(model).n_clusters == 1
    if kind == "normal":
        halves = hdfda.cluster(model, 2)
        assert not halves.are_separated
        assert "may be parts of one group" in repr(halves)
        assert abs(halves.probabilities[1].groupby(np.arange(200) % 2).mean().diff().iloc[1]) < 0.15


@pytest.mark.slow
def test_tcell_has_its_two_experiments():
    found = hdfda.cluster(hdfda.fit(hdfda.datasets.tcell()))
    assert found.n_clusters == 2
    assert agreement(found.labels, hdfda.datasets.subjects("tcell")["experiment"].to_numpy()) == 1


def test_variables_group_by_shape_and_not_by_size_or_level():
    rng = np.random.default_rng(0)
    t, arm, each = np.tile(np.linspace(0, 1, 6), (40, 1)), np.arange(40) % 2, np.arange(12)
    courses, effects = [3 * t, -3 * t, 3 * np.sin(np.pi * t)], [2 * t, -2 * t, 0 * t]
    values = {
        f"v{j}": 10.0**j * (j + courses[j % 3] + (arm[:, None] - 0.5) * effects[j // 4] + noise)
        for j, noise in enumerate(
            0.4 * rng.normal(size=(12, 40, 1)) + 0.3 * rng.normal(size=(12, 40, 6))
        )
    }
    table = pd.DataFrame({"arm": np.array(["a", "b"])[arm]})
    model = hdfda.fit(curves_from(t, **values), "arm", table, "gaussian")
    for by, classes in [(None, each % 3), ("arm", each // 4)]:
        found = hdfda.cluster_variables(model, by=by)
        assert (found.n_clusters, agreement(found.labels, classes)) == (3, 1)
    assert hdfda.cluster_variables(model, variables=["v0", "v3", "v6", "v9"]).n_clusters == 1
    for ask, message in [
        (lambda: hdfda.cluster(model, 41), "more clusters than there are subjects"),
        (lambda: hdfda.cluster_variables(model, 13), "more clusters than there are variables"),
        (lambda: hdfda.cluster(model, 2.5), "whole number"),
        (lambda: hdfda.cluster_variables(model, by="sex"), "Its terms are 'arm'"),
    ]:
        with pytest.raises(hdfda.HdfdaError, match=message):
            ask()
