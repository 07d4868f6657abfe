"""Rates of convergence: slopes of the log error on the log sample size."""

import numpy as np
import pandas as pd

RATED = ("ave_mise", "max_mise", "ave_sup", "max_sup", "ave_eigen", "max_eigen")


def rate_points(draws: pd.DataFrame) -> pd.DataFrame:
    """The rows of `draws` that slopes are fitted to, with their coordinates x and y.

    As in the paper's Figure 2, an average goes against log n, at the largest p, and a maximum
    against log(n / log p). A squared error enters by its root.
    """
    rows = draws[draws["measure"].isin(RATED)]
    rows = rows[rows["measure"].str.startswith("max") | (rows["p"] == rows["p"].max())]
    size = rows["n"] / np.where(rows["measure"].str.startswith("max"), np.log(rows["p"]), 1.0)
    power = np.where(rows["measure"].str.endswith("mise"), 0.5, 1.0)
    return rows.assign(x=np.log(size), y=power * np.log(rows["value"]))


def fit_slope(points: pd.DataFrame) -> pd.Series:
    """The slope of y on x, its standard error, and a 95% interval.

    The points of one replication come from one draw, so the error is clustered by replication.
    """
    from scipy import special
    from statsmodels.regression.linear_model import OLS

    design = np.column_stack([np.ones(len(points)), points["x"]])
    groups = {"groups": points["replication"].to_numpy()}
    fit = OLS(points["y"].to_numpy(), design).fit(cov_type="cluster", cov_kwds=groups)
    # Where all replications have one slope, rounding can make its variance negative.
    slope, se = fit.params[1], np.sqrt(max(fit.cov_params()[1, 1], 0.0))
    margin = se * special.stdtrit(points["replication"].nunique() - 1, 0.975)
    return pd.Series({"slope": slope, "se": se, "lower": slope - margin, "upper": slope + margin})
