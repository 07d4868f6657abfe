"""Thresholding rules: the factor that multiplies a surface, from its statistic and the level."""

from collections.abc import Callable

import numpy as np

from hdfda.errors import check_choice

_SCAD_END = 3.7  # a: surfaces beyond this many levels are left as they are
_ADAPTIVE_LASSO_ETA = 3

# Each takes level / statistic, which is below 1 for a surface that is kept.
RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "hard": np.ones_like,
    "soft": lambda ratio: 1 - ratio,
    "scad": lambda ratio: np.clip(
        (_SCAD_END - 1 - _SCAD_END * ratio) / (_SCAD_END - 2), 1 - ratio, 1
    ),
    "adaptive_lasso": lambda ratio: 1 - ratio ** (_ADAPTIVE_LASSO_ETA + 1),
}


def shrinkage(statistic: np.ndarray, level: float | np.ndarray, rule: str) -> np.ndarray:
    """The factors, from 0 to 1. They are zero exactly where `statistic` is at most `level`."""
    kept = statistic > level
    ratio = np.divide(level, statistic, out=np.ones(kept.shape), where=kept)
    return RULES[rule](ratio) * kept


def parse_rule(rule: str) -> str:
    """The name of the rule in `RULES`, which may be written with a hyphen."""
    rule = rule.replace("-", "_") if isinstance(rule, str) else rule
    check_choice("rule", rule, RULES)
    return rule
