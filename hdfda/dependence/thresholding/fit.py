"""The entry point of thresholding."""

import numbers

import numpy as np

from hdfda.components.residuals import smoothed_residuals
from hdfda.dependence.thresholding.factors import check_factors, remove_factors
from hdfda.dependence.thresholding.levels import discovery_level, validated_level
from hdfda.dependence.thresholding.result import (
    ADAPTIVE,
    GIVEN,
    UNIVERSAL,
    Thresholded,
    estimable_pairs,
    parse_level,
)
from hdfda.dependence.thresholding.rules import parse_rule
from hdfda.dependence.thresholding.statistics import survey
from hdfda.errors import HdfdaError, check_choice
from hdfda.model.result import Model
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.result import Smoothed

METHODS = (ADAPTIVE, UNIVERSAL)

# The flipped statistics of all pairs are pooled, so many pairs need few flips.
_FLIPPED_STATISTICS = 50_000
_FEWEST_FLIPS, _MOST_FLIPS = 40, 400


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
        "cv" cross-validates over subjects, and aims at accurate surfaces. "fdr" aims at a sound
        list of pairs, with the false-discovery rate `q`.
    n_factors : int or "auto"
        Common factors to remove first. Only the remainder is thresholded.
    q : float
        Between 0 and 1.
    factors : {"auto", "scalar", "functional"}
        Scalar factors with loadings that are functions of time, or the other way round. "auto"
        takes the kind that fits better.

    Returns
    -------
    Thresholded
    """
    fit = smoothed_residuals(fit)
    check_choice("method", method, METHODS)
    rule = parse_rule(rule)
    level_rule = level if isinstance(level, str) and level in ("cv", "fdr") else GIVEN
    chosen = parse_level(level) if level_rule == GIVEN else 0.0
    if not isinstance(q, numbers.Real) or not 0 < q < 1:
        raise HdfdaError(f"q is a false-discovery rate, between 0 and 1; not {q!r}.")
    check_factors(n_factors, factors, fit.covariance.source)

    common, source = remove_factors(fit.covariance.source, n_factors, factors)
    smoothed = Covariance(source) if common else fit.covariance
    norms = smoothed.norms() if method == UNIVERSAL else None
    if level_rule == GIVEN:
        statistic = survey(source, None, 0)[0] if norms is None else norms
        return Thresholded(smoothed, common, method, rule, chosen, GIVEN, statistic, None, None)

    pairs = np.triu(estimable_pairs(smoothed), 1)
    # With fewer than 1 / q flips, a lone pair could never be a discovery.
    wanted = max(_FLIPPED_STATISTICS / max(int(pairs.sum()), 1), 2 / q)
    statistic, tally = survey(source, norms, int(np.clip(wanted, _FEWEST_FLIPS, _MOST_FLIPS)))
    tested = statistic[pairs]
    q_values = np.ones_like(statistic)
    q_values[pairs] = q_values.T[pairs] = tally.q_values(tested)
    errors = tally.errors(tested, rule)
    if level_rule == "fdr":
        chosen = discovery_level(tested, q_values[pairs], q)
    else:
        chosen = validated_level(tested, q_values[pairs], errors)
    return Thresholded(
        smoothed, common, method, rule, chosen, level_rule, statistic, q_values, errors
    )
