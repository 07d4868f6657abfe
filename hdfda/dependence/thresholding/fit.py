"""The entry point of thresholding."""

import numbers
from functools import partial

import numpy as np

from hdfda.components.residuals import smoothed_residuals
from hdfda.dependence.copies import copied_variables
from hdfda.dependence.subgroups import group_sizes
from hdfda.dependence.thresholding.discoveries import q_values
from hdfda.dependence.thresholding.factors import check_factors, remove_factors
from hdfda.dependence.thresholding.levels import discovery_level, validated_level
from hdfda.dependence.thresholding.result import (
    ADAPTIVE,
    GIVEN,
    UNIVERSAL,
    USUAL_RATE,
    Thresholded,
    estimable_pairs,
    parse_level,
)
from hdfda.dependence.thresholding.rules import parse_rule
from hdfda.dependence.thresholding.statistics import perfect_link, survey
from hdfda.errors import HdfdaError, check_choice
from hdfda.model.result import Model
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.result import Smoothed

METHODS = (ADAPTIVE, UNIVERSAL)

# The resampled statistics of all pairs are pooled, so many pairs need few draws.
_POOLED_DRAWS = 25_000
_FEWEST_DRAWS, _USUAL_DRAWS, _MOST_DRAWS = 40, 200, 400


def threshold(
    fit: Smoothed | Model,
    method: str = ADAPTIVE,
    rule: str = "soft",
    level: float | str = "cv",
    n_factors: int | str = 0,
    *,
    q: float = 0.1,
    factors: str = "auto",
) -> Thresholded:
    """Set the weak cross surfaces to zero and shrink the others: section 4.3 of the paper.

    Parameters
    ----------
    fit : Smoothed or Model
        Of a model, what its formula and depths leave of the curves is smoothed with the defaults.
    method : {"adaptive", "universal"}
        What is compared with the level. "adaptive" is the root mean square of the surface over
        its standard error, which is near 1 for independent variables, in any units. "universal"
        is the surface's Hilbert-Schmidt norm, which suits only variables of like variance.
    rule : {"soft", "hard", "scad", "adaptive_lasso"}
        How the surfaces that are kept are shrunk. "hard" leaves them as they are.
    level : "cv", "fdr" or float
        "cv" keeps only pairs with a q-value up to 0.05, or up to `q` if that is less, and
        cross-validates over subjects how far to shrink them. "fdr" keeps all the pairs with a
        q-value up to `q`. A number keeps those whose statistic is above it, and tests nothing.
    n_factors : int or "auto"
        Common factors to remove first. Only the remainder is thresholded.
    q : float
        A false-discovery rate, between 0 and 1.
    factors : {"auto", "scalar", "functional"}
        Scalar factors with loadings that are functions of time, or the other way round. "auto"
        takes the kind that fits better.

    Returns
    -------
    Thresholded

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 4.3.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> hdfda.threshold(hdfda.smooth(curves)).support.tolist()
    [[True, True], [True, True]]
    """
    check_choice("method", method, METHODS)
    rule = parse_rule(rule)
    level_rule = level if isinstance(level, str) and level in ("cv", "fdr") else GIVEN
    chosen = parse_level(level) if level_rule == GIVEN else 0.0
    if not isinstance(q, numbers.Real) or not 0 < q < 1:
        raise HdfdaError(f"q is a false-discovery rate, between 0 and 1; not {q!r}.")
    given, fit = fit, smoothed_residuals(fit)
    check_factors(n_factors, factors, fit.covariance.source)

    common, source = remove_factors(fit.covariance.source, n_factors, factors)
    smoothed = Covariance(source) if common else fit.covariance
    norms = smoothed.norms() if method == UNIVERSAL else None
    result = partial(
        Thresholded,
        *(smoothed, common, method, rule),
        level_rule=level_rule,
        copies=copied_variables(given.curves),
        group_sizes=group_sizes(fit.screening.curves),
    )
    if level_rule == GIVEN:
        statistic = survey(source, None, 0).statistic if norms is None else norms
        return result(level=chosen, statistic=statistic, q_values=None, cv_error=None)

    estimable = estimable_pairs(smoothed)
    pairs = np.triu(estimable, 1)
    rate = float(q) if level_rule == "fdr" else min(float(q), USUAL_RATE)
    found = survey(source, norms, _count_draws(int(pairs.sum()), rate))
    rates = q_values(found.test_statistic, estimable, found.null)
    statistics, is_found = found.statistic[pairs], rates[pairs] <= rate
    errors = found.folds.errors(statistics, rule)
    if level_rule == "fdr":
        chosen = discovery_level(statistics, is_found)
    else:
        chosen = validated_level(statistics, is_found, errors)
    # A further pair is listed if no more than this many are expected to pass it by chance.
    allowed = rate * (is_found.sum() + 1)
    too_few = not is_found.all() and found.null.expected_above(perfect_link(source)) > allowed
    return result(
        level=chosen,
        statistic=found.statistic,
        q_values=rates,
        cv_error=errors,
        q=rate,
        too_few_subjects=bool(too_few),
    )


def _count_draws(n_pairs: int, rate: float) -> int:
    """With fewer than 1 / `rate` draws, a lone pair could never be a discovery."""
    pooled = np.clip(_POOLED_DRAWS / max(n_pairs, 1), _FEWEST_DRAWS, _USUAL_DRAWS)
    return int(min(max(pooled, 2 / rate), _MOST_DRAWS))
