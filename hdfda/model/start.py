"""Where a fit starts, and which time scales its visits can resolve."""

import math

import numpy as np

from hdfda.arrays import quantiles
from hdfda.data.sample import Sample
from hdfda.model.bases import Modes
from hdfda.model.objective import Bounded
from hdfda.model.observations import Observations
from hdfda.model.parameters import Estimates
from hdfda.model.schedule import continues, series_of

# Over a short gap between visits, a process with these rates still has a correlation of one half.
# A faster one could not be told from the error.
_FASTEST_RATE, _FASTEST_SPEED = 0.7, 1.6
_WIDEST_ANGLE, _HEAVIEST_TAILS = 0.499 * np.pi, 1 / 3
_ENOUGH_SUBJECTS = 30
_FEWEST_FOR_RHYTHM, _ROWS_FOR_RHYTHM, _MOST_FREQUENCIES = 12, 4000, 400
_MOST_FACTORS = (6, 3)  # of a subject, and of a replicate, which has the processes too
_FEWEST_MODES, _MOST_MODES = 8, 40  # in which factors are sought


def bounded_priors(seen: Observations, has_tails: bool) -> Bounded:
    """Priors that centre on a slow rough process, and on a slow and a faster oscillator."""
    gaps = np.sort(seen.schedule.rows.gap[seen.schedule.rows.gap > 0])
    short = float(gaps[int(0.1 * (len(gaps) - 1))]) if len(gaps) else 1.0
    rate, speed = _FASTEST_RATE / short, _FASTEST_SPEED / short
    # A rhythm must not swing unseen within a stretch that most subjects pass without a visit.
    starts, stops = seen.holes
    if len(starts):
        is_passed = 2 * seen.sample.followed((starts + stops) / 2) > len(seen.schedule.rows.order)
        speed = min(speed, np.pi / np.max((stops - starts)[is_passed], initial=1e-12))
    bounds = np.array([rate, speed, speed, _WIDEST_ANGLE, _WIDEST_ANGLE, _HEAVIEST_TAILS])
    medians = np.array([min(3, rate / 2), min(4, speed / 4), min(12, speed / 2), 0.8, 1.2, 0.03])
    centres = np.log(medians / (bounds - medians))
    # A few subjects cannot show heavy tails, and the mean would fit the steadiest one alone.
    bounds[-1] *= has_tails * min(np.count_nonzero(seen.sample.counts) / _ENOUGH_SUBJECTS, 1)
    return Bounded(bounds, centres)


def with_rhythm(bounded: Bounded, sample: Sample, residuals: np.ndarray) -> Bounded:
    """Centre the faster oscillator on the periodogram's main peak.

    The likelihood has a local maximum at each peak, so an ascent would not find it from afar.
    """
    series = series_of(sample)
    lengths = np.bincount(series)
    if _usual_length(series) < _FEWEST_FOR_RHYTHM:
        return bounded
    lengths = lengths[: series[:_ROWS_FOR_RHYTHM][-1] + 1]
    rows, starts = slice(lengths.sum()), np.cumsum(lengths) - lengths
    waves = (
        residuals[rows] - (np.add.reduceat(residuals[rows], starts) / lengths)[series[rows]] + 0j
    )
    fastest = bounded.bounds[2]
    count = int(min(0.9 * fastest / np.pi, 2 * _usual_length(series[rows]), _MOST_FREQUENCIES))
    if count < _FEWEST_FOR_RHYTHM // 3:
        return bounded
    turn, sums = np.exp(1j * np.pi * sample.times[rows]), np.empty((count, len(starts)), complex)
    for k in range(count):
        waves *= turn
        sums[k] = np.add.reduceat(waves, starts)
    power = np.mean(abs(sums) ** 2, axis=1)
    # The variance in an octave around each frequency, beyond what white noise could give
    floor = quantiles(np.sort(power[count // 2 :]), 0.5) * (1 + 6 / np.sqrt(len(starts)))
    excess = (power - floor) * np.arange(1, count + 1)
    speed, centres = np.pi * (1 + np.argmax(excess)), bounded.centres.copy()
    if excess.max() > 0:
        centres[2] = max(centres[2], np.log(speed / (fastest - speed)))
    return bounded._replace(centres=centres)


def with_factors(
    estimates: Estimates, seen: Observations, modes: Modes, slopes: np.ndarray, margin: float
) -> Estimates:
    """Add a factor for each direction in which the curves vary more than the `estimates` expect.

    `slopes`, of shape (N,), are the log likelihood's derivatives in each row's mean. Summed by
    subject in the `modes`, their scatter matrix is expected to be the identity. With a `margin` of
    1, an eigenvalue must pass the largest that chance gives: the edge of Marchenko and Pastur.
    """
    series = series_of(seen.sample)
    directions = modes.directions[
        : int(min(max(1.5 * _usual_length(series), _FEWEST_MODES), _MOST_MODES))
    ]
    owners, factors = [seen.sample.subject, series][: 1 + (seen.sample.replicate is not None)], []
    kinds = zip(estimates.factors_by_kind, owners, _MOST_FACTORS, strict=False)
    for known, owner, most in kinds:
        scores = (seen.sums(slopes, owner) @ directions.T)[np.bincount(owner).nonzero()]
        values, vectors = np.linalg.eigh((scores - scores.mean(axis=0)).T @ scores)
        edge = (1 + margin * np.sqrt(len(directions) / len(scores))) ** 2
        # As many factors as there are visit times would leave nothing to tell the error by.
        room = min(most, len(scores) // 3, len(modes.directions) - 1) - len(known)
        new = np.flatnonzero(values > edge)[::-1][: max(room, 0)]
        sizes = np.sqrt(len(scores) * (values[new] - 1))
        factors.append(np.vstack([known, (vectors[:, new] * sizes).T @ directions]))
    functions = np.vstack([estimates.functions[: estimates.first_factor], *factors])
    return estimates._replace(functions=functions, n_between=len(factors[0]))


def _usual_length(series: np.ndarray) -> float:
    return quantiles(np.sort(np.bincount(series)), 0.5)


def is_separable(sample: Sample) -> bool:
    """Whether pairs of observations lie at short lags and long ones, so that the error stands out.

    With one visit, or two on a schedule, any part of the error could be the curve's.
    """
    gaps = np.diff(sample.times)[continues(sample)]
    if not gaps.any():
        return bool(len(gaps))
    spans = np.bincount(series_of(sample)[1:][continues(sample)], gaps)
    spans = np.sort(spans[spans > 0])
    return bool(quantiles(np.sort(gaps), 0.1) < 0.6 * spans[math.ceil(0.9 * (len(spans) - 1))])
