"""The joint model's compiled algebra, against Gaussian formulas written entry by entry."""

import numpy as np
import pandas as pd
import pytest
from joint_designs import curves_of, related
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, truncnorm

import hdfda
from hdfda.joint import estimation, sites
from hdfda.joint.conditioning import Conditioner
from hdfda.joint.covariance import covariance
from hdfda.joint.records import Records, windows
from hdfda.joint.scales import Points
from hdfda.joint.whitening import inverse_root


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "replicates"])
def fitted(request):
    table = related(0, n=40, visits=4).sample(frac=0.8, random_state=0)
    table = pd.concat([table, table.head(20).assign(value=lambda own: own["value"] + 0.3)])
    if request.param:
        table = table.assign(replicate=table["subject"] % 2, subject=table["subject"] // 2)
    model = hdfda.fit(curves_of(table), family="gaussian")
    return hdfda.joint_model(model).neighbourhoods[0], model.cohort()


def naive_covariance(scales, matrices, points, is_repeat):
    total, starts = np.zeros((len(points.times),) * 2), np.cumsum(scales.sizes, 1) - scales.sizes
    for a, b in np.ndindex(total.shape):
        j, k = points.variable[[a, b]]
        lag, same = abs(points.times[a] - points.times[b]), np.ptp(points.replicate[[a, b]]) == 0
        d, w = scales.waves.T
        waves = np.exp(-d * lag) * (np.cos(w * lag) + d / w * np.sin(w * lag))
        fading = [*np.exp(-scales.rates * lag), *waves]
        at_visit = a == b or (same and lag == 0 and not is_repeat[[a, b]].any())
        kernels = [*[1, same][: scales.n_lasting], *np.multiply(same, fading), at_visit]
        for m, kernel in enumerate(kernels):
            left, right = (
                points.loadings[row, scales.columns[m]][: scales.sizes[m, own]]
                for row, own in [(a, j), (b, k)]
            )
            block = matrices[m][starts[m, j] :, starts[m, k] :][: len(left), : len(right)]
            total[a, b] += kernel * left @ block @ right
    return total


def repeats(points):
    return pd.DataFrame(np.column_stack(points[:3])).duplicated(keep=False).to_numpy()


def posteriors(cohort):
    return [cohort.posterior(j) for j in range(3)]


def test_the_covariance_of_any_two_sets_of_points(fitted):
    own, cohort = fitted
    points = Records.of(posteriors(cohort), own.scales, np.array([0])).points
    naive = naive_covariance(own.scales, own.estimates, points, repeats(points))
    left, right = np.arange(0, len(naive), 2), np.arange(1, len(naive))
    ends = points.take(left), points.take(right)
    found = covariance(own.scales.layout, own.scales.joined(own.estimates), *ends, False)
    assert_allclose(found, naive[np.ix_(left, right)], atol=1e-12)


def test_the_moments_are_the_gradient_of_the_dense_likelihood(fitted):
    own, cohort = fitted
    parts = estimation.parts_of(posteriors(cohort), own.scales, np.ones(len(cohort.terms)))[-3:]
    assert any(repeats(part.points).any() for part in parts)
    matrices, rng = list(own.estimates), np.random.default_rng(1)

    def calmed(points, table):
        inverse = np.linalg.inv(naive_covariance(own.scales, matrices, points, repeats(points)))
        squares = (inverse @ table[:, 0]) ** 2 / inverse.diagonal()
        return (
            table[:, 0] / max(squares.sum() / (len(squares) + (32 * len(squares)) ** 0.5), 1) ** 0.5
        )

    def likelihood(matrices):
        each = (naive_covariance(own.scales, matrices, x, repeats(x)) for x, *_ in parts)
        pairs = zip(each, parts, strict=True)
        return sum(multivariate_normal(cov=x).logpdf(calmed(*part[:2])) for x, part in pairs)

    for m, (seen, expected) in enumerate(estimation.moments(parts, own.scales, matrices)[0]):
        step = rng.normal(size=seen.shape) * 1e-6
        step += step.T
        up, down = ([*matrices[:m], matrices[m] + x, *matrices[m + 1 :]] for x in (step, -step))
        change = likelihood(up) - likelihood(down)
        assert change == pytest.approx(np.vdot(seen - expected, step), rel=1e-4)


def test_a_message_turns_a_variables_own_prediction_into_the_joint_one(fitted):
    own, cohort = fitted
    conditioner = Conditioner(own, cohort)
    for subject in range(3):
        records = Records.of(posteriors(cohort), own.scales, np.array([subject]))
        seen, values = records.of_subject(subject)
        times = np.array([seen.times[0], seen.times[-1], seen.times[-1], 0.5])
        where = np.array([0, 1, 2, 1]), times, np.zeros(4, int)
        asked = conditioner._points(*where)
        shift, share, added, of_noise = conditioner.at(np.full(4, subject), *where, True)
        for k in range(4):
            both = Points(*map(np.concatenate, zip(seen, asked.take([k]), strict=True)))
            is_repeat = np.append(repeats(seen), repeats(both)[-1])
            total = naive_covariance(own.scales, own.estimates, both, is_repeat)
            total[-1, -1] -= (not of_noise[k]) * (
                own.estimates[-1].diagonal()[asked.variable[k]] * asked.loadings[k, -1] ** 2
            )
            moments = []
            for rows in map(np.flatnonzero, [seen.times >= 0, seen.variable == asked.variable[k]]):
                gain = np.linalg.solve(total[np.ix_(rows, rows)], total[rows, -1])
                moments.append([gain @ values[rows, 0], total[-1, -1] - gain @ total[rows, -1]])
            joint, alone = moments
            told = shift[k] + share[k] * alone[0], added[k] + share[k] ** 2 * alone[1]
            assert_allclose(told, joint, rtol=1e-7)


def test_one_scale_that_is_seen_directly_is_solved_in_one_step():
    rng = np.random.default_rng(2)
    values, start = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), np.diag([1.0, 2.0, 3.0])
    solved = values @ np.linalg.inv(start)
    sums = np.array([solved.T @ solved, 50 * np.linalg.inv(start)])
    found, growth, *_ = estimation._step(start, start, sums, 10.0, 50.0, is_first=True)
    assert_allclose(found, (values.T @ values + 10 * growth * start) / 60)
    assert growth == pytest.approx(np.mean(values**2 / start.diagonal()), rel=0.05)


@pytest.mark.parametrize("size", [1, 64, 203])
def test_the_inverse_root(size):
    half = np.random.default_rng(size).normal(size=(size, size + 3))
    root = inverse_root(np.tril(half @ half.T))
    assert_allclose(root.T @ root, np.linalg.inv(half @ half.T), atol=1e-8)


def test_a_lone_interval_settles_on_the_truncated_normal():
    site = np.array([[0.0, 1.0, 0.5, 3.0, -1.0]])
    for _ in range(40):
        precision = 1 / (2.0 + site[:, sites.VARIANCE])
        sites.update(site, precision * site[:, sites.VALUE], precision)
    share, truth = 2 * precision[0], truncnorm(0.5 / 2**0.5, 3 / 2**0.5, scale=2**0.5)
    assert_allclose([share * site[0, 0], 2 * (1 - share)], truth.stats(), rtol=1e-6)


def test_a_window_holds_its_stretch_and_each_variables_nearest():
    times = np.append(np.arange(2000.0), [3.5, 1990.5])
    order = np.argsort(times)
    seen = Points(
        (order >= 2000) * 1, np.zeros(2002, int), times[order], order, np.empty((2002, 0))
    )
    asked = seen.take(slice(None, None, 7))
    found = list(windows(seen, asked, 100))
    assert np.array_equal(np.concatenate([asked.times[group] for group, _ in found]), asked.times)
    for group, rows in found:
        assert len(set(rows)) == len(rows) <= 100
        assert seen.variable[rows].sum() == 2
        near = np.add.outer(asked.times[group].round(), [-2, 0, 2]).clip(0, 1999)
        assert np.isin(near, seen.times[rows]).all()
