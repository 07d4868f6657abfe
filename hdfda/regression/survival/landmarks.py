"""What is known of subjects at a landmark. Nothing later gets past `known_at`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.data.curves import Curves
from hdfda.data.ordering import picked
from hdfda.model.cohort import Cohort
from hdfda.model.parameters import MEAN
from hdfda.model.result import Model
from hdfda.regression.last_values import last_values

TERMS = "value", "absent", "slope", "history", "bend"
VALUE, ABSENT = range(2)

_SLOPE_REACH = 0.1  # of the curves' domain, on each side of the landmark
_BY_OBSERVATION = "times", "values", "censored", "replicate"
_PAST = (np.arange(4) + 0.5) / 4


class Known(NamedTuple):
    """Some subjects, with what was observed of them up to their (n,) `landmarks`."""

    cohort: Cohort
    landmarks: np.ndarray
    domain: tuple[float, float]

    def terms(self, subjects: np.ndarray, lags: np.ndarray, variables: Sequence[int]) -> np.ndarray:
        """The `TERMS` of some `subjects` and `variables`, of shape (n, K, len(variables), 5).

        All are of the conditional mean of the latent curve, less the population's mean. The value
        is its forecast for each of the K `lags` after the landmark, and the bend is the hyperbola
        ``sqrt(1 + value^2)``. The slope is at the landmark, and the history is the mean up to it.
        """
        (first, last), now = self.domain, self.landmarks[subjects, None]
        reach = _SLOPE_REACH * (last - first)
        times = np.hstack([now + lags, now - reach, now + reach, first + _PAST * (now - first)])
        # Beyond the fitted times nothing says how a curve goes on, so it is held where it is.
        times = times.clip(first, np.maximum(now, last)).ravel()
        k, owner = len(lags), subjects.repeat(len(times) // max(len(subjects), 1))

        def of_variable(j: int) -> np.ndarray:
            found = np.zeros((len(subjects), k, len(TERMS)))
            found[:, :, ABSENT] = self.cohort.sample(j).counts[subjects, None] == 0
            if (own := self.cohort.parameters[j]) is None or not len(subjects):
                return found
            signal = self.cohort.posterior(j).signal(owner, times)
            curve = signal.deviation
            if own.latent.n_terms > 1:  # what a formula adds is part of the subject's curve
                mean = own.basis.design(own.scaled(times)) @ own.latent.functions[MEAN]
                curve = curve + signal.mean - mean
            value, before, after, past = np.hsplit(
                curve.reshape(len(subjects), -1), [k, k + 1, k + 2]
            )
            each = value, after - before, past.mean(axis=1, keepdims=True), np.hypot(1, value)
            found[:, :, np.arange(len(TERMS)) != ABSENT] = np.stack(np.broadcast_arrays(*each), -1)
            return found

        each = parallel.run(of_variable, variables, "Forecasts", 1)
        return np.stack(each, axis=2) if each else np.empty((len(subjects), k, 0, len(TERMS)))

    def last_values(self, subjects: np.ndarray) -> np.ndarray:
        """Those of some `subjects`, of shape (n, p); NaN for a variable that is yet to be seen."""
        samples = map(self.cohort.at_usual_depth, range(len(self.cohort.variables)))
        return last_values(samples)[subjects]


def known_at(
    model: Model,
    curves: Curves,
    landmarks: np.ndarray,
    covariates: Any,
    outside: str,
    span: tuple[float, float],
) -> Known:
    """The subjects of `curves`, each up to its landmark, and within the `span` of follow-up.

    The cut comes before the screening, in which a later value would vouch for an earlier one.
    """
    is_past = curves.times <= landmarks[curves.observation_subjects]
    if is_past.any():
        cohort = model.cohort(curves.where(is_past), covariates, outside, "latent", span)
        return Known(cohort, landmarks, model.domain)
    rows: Any = {name: picked(getattr(curves, name), is_past) for name in _BY_OBSERVATION}
    none, terms = replace(curves, **rows, offsets=0 * curves.offsets), np.ones((len(curves), 1))
    if model.design is not None:
        terms = model.design.rows(covariates, curves)[0]
    cohort = Cohort(none, model.variables, model.parameters, model.domain, terms, None, None, True)
    return Known(cohort, landmarks, model.domain)
