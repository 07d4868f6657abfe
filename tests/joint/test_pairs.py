"""The pairwise estimates, against dense algebra and against the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.graph_designs import chains, fitted
from hdfda.joint.links import strongest_links
from hdfda.joint.pairs import Pairs, same_time_correlations
from hdfda.joint.projections import Projections
from hdfda.model.covariance import curve_covariance


def with_shared_errors(table, deviation):
    visit = table.groupby(["subject", "time"]).ngroup()
    errors = deviation * np.random.default_rng(1).normal(size=visit.max() + 1)
    return table.assign(value=table["value"] + errors[visit])


def dense_series(cohort, j, grid, size):
    """For each subject: its times, r, inverse(V), Phi, the errors' deviations and its weight."""
    posterior = cohort.posterior(j)
    own, latent, sample = posterior.parameters, posterior.parameters.latent, posterior.sample

    def covariance(*times):
        times = [own.scaled(each) for each in times]
        loadings = [latent.loadings(own.basis.design(t) @ latent.functions.T) for t in times]
        return curve_covariance(latent, loadings, times)

    values, vectors = np.linalg.eigh(covariance(grid, grid))
    scoring = (vectors / np.sqrt(abs(values)))[:, ::-1][:, :size]
    residuals, noise = posterior.sites()[0], posterior.at_observations().signal.noise
    for i in range(sample.n_subjects):
        t, r, s = (each[sample.subject == i] for each in (sample.times, residuals, np.sqrt(noise)))
        inverse = np.linalg.inv(covariance(t, t) + np.diag(s**2))
        student = (1 + latent.tails * len(t)) / (1 + latent.tails * r @ inverse @ r)
        yield t, r * np.sqrt(student), inverse, covariance(t, grid) @ scoring, s


def test_the_estimate_is_a_step_of_fisher_scoring_from_independence():
    table = with_shared_errors(chains(60, [0.7], slope=3, noise=0.3)[0], 0.3)
    cohort = fitted(table.sample(frac=0.85, random_state=0)).cohort()
    pairs = Pairs.of(cohort, [0, 1], 2)
    assert pairs.sizes.tolist() == [2, 2]
    information, score = np.diag([0.1] * 4 + [0]), np.zeros(5)
    both = zip(*(dense_series(cohort, j, pairs.visits.grid, 2) for j in (0, 1)), strict=True)
    for (t1, r1, P1, F1, s1), (t2, r2, P2, F2, s2) in both:
        # The derivatives of the two variables' cross covariance in Sigma and in rho
        slopes = [np.outer(a, b) for a in F1.T for b in F2.T]
        slopes.append(np.outer(s1, s2) * (t1[:, None] == t2))
        score += [r1 @ P1 @ own @ P2 @ r2 for own in slopes]
        information += [[np.sum(P1 @ a @ P2 * b) for a in slopes] for b in slopes]
    expected, found = np.linalg.solve(information, score), pairs.estimates
    assert_allclose(found.covariance[0, 1].ravel(), expected[:4], atol=1e-6)
    assert found.rho[0, 1] == pytest.approx(expected[4])
    assert found.rho_variance[0, 1] == pytest.approx(np.linalg.inv(information)[4, 4])


def test_curves_and_errors_are_told_apart_and_not_weakened():
    table = with_shared_errors(chains(800, [-0.7, 0], T=3, noise=0.6)[0], 0.6)
    cohort = fitted(table).cohort()
    (curves, _), (errors, _) = same_time_correlations(Projections(cohort, [0, 1, 2]), [0, 1, 2])
    assert_allclose(curves.diagonal(1), [-0.7, 0], atol=0.12)
    # Three visits cannot tell noise from fast variation, so compare on the scale of the whole.
    signals = [cohort.posterior(j).at_observations().signal for j in range(3)]
    shares = np.sqrt([np.mean(own.noise / (own.noise + own.prior)) for own in signals])
    covariances = (errors * np.outer(shares, shares))[np.triu_indices(3, 1)]
    assert_allclose(covariances, 0.36 / (1 + 2 * 0.36), atol=0.04)


def test_one_shared_visit_says_nothing_of_the_curves():
    cohort = fitted(chains(200, [0.8], T=1)[0]).cohort()
    found = same_time_correlations(Projections(cohort, [0, 1]), [0, 1])
    assert found[0, :, 0, 1].tolist() == [0, np.inf]


def test_the_screen_finds_each_variables_partner():
    cohort = fitted(chains(60, [0, 0.9, 0, -0.9])[0]).cohort()
    partners, strengths = strongest_links(Projections(cohort, range(5)), [1, 2, 3, 4], 2)
    assert partners[:, 0].tolist() == [2, 1, 4, 3]
    assert strengths[:, 0].min() > 4 > strengths[:, 1].max()
