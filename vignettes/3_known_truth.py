# %% [markdown]
# # Thresholding and sparse FPCA against a known truth
#
# With many variables, most of what a covariance estimate shows is noise. `threshold` sets the
# surfaces of unrelated pairs to zero, and `sparse_fpca` leaves unrelated variables out of the
# components. Do they keep the right ones, and when do they fail? Only a simulation can say.
#
# ## Which pairs covary?
#
# Of these 30 variables, the first 15 are correlated with their four neighbours on each side, by
# 0.8, 0.6, 0.4 and 0.2. The other 15 are independent, with four times the variance.

# %% figure="The true band of pairs, which adaptive thresholding finds and universal does not"
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

import hdfda

truth = hdfda.simulate_banded(n=100, p=30, T=10, width=5, unequal_variances=True, seed=0)
fit = hdfda.smooth(truth.curves)
adaptive = hdfda.threshold(fit)
universal = hdfda.threshold(fit, method="universal")
print(adaptive)

maps = {
    "True correlation": truth.dependence,
    "Adaptive statistic": adaptive.statistic,
    "Universal statistic": universal.statistic,
}
figure, axes = plt.subplots(1, 3, figsize=(9, 2.7), layout="constrained")
for ax, (title, values) in zip(axes, maps.items(), strict=True):
    figure.colorbar(ax.imshow(np.where(np.eye(30), np.nan, values), cmap="Blues"))
    ax.set(title=title, xlabel="Variable")
plt.show()

# %% [markdown]
# The universal statistic is the size of a surface. It is largest among the independent variables,
# merely because they vary more, so no level could pick out the band. The adaptive statistic, the
# default, divides each surface by its standard error first.
#
# Here is the share of pairs that it keeps, by their true correlation:

# %%
pairs = adaptive.table()
pairs["correlation"] = truth.dependence[pairs["variable_1"], pairs["variable_2"]].round(1)
found = pairs.groupby("correlation")["kept"].agg(pairs="size", kept="sum", share="mean")
print(found.round(2))

# %% [markdown]
# It keeps the strong pairs and almost none of the unrelated ones. It misses most pairs with a
# correlation of 0.2, which 100 subjects cannot tell from zero. So a dropped pair means "not shown",
# and not "independent".
#
# Dropping them still pays. This is the error over all cross surfaces:


# %%
def error(covariance):
    """The Hilbert-Schmidt distance from the truth, over all pairs."""
    gaps = [
        covariance[j, k] - truth.covariance(j, k, fit.grid) for j, k in combinations(range(30), 2)
    ]
    return trapezoid(trapezoid(np.square(gaps), fit.grid), fit.grid).sum() ** 0.5


estimates = {"smoothed": fit, "universal": universal, "adaptive": adaptive}
errors = pd.Series({name: error(result.covariance) for name, result in estimates.items()})
print(errors.round(2).to_string())

# %% [markdown]
# Adaptive thresholding more than halves the error. Universal thresholding gains too, but only by
# discarding nearly everything, the band included.
#
# ## Which variables carry the components?
#
# Now 6 variables among 120 are active: they are correlated by 0.8, and have four times the variance
# of the rest. We compare the first joint component of all the variables with the sparse one.

# %% figure="Each variable's share of the first component, with and without selection"
signal = hdfda.simulate_sparse(n=100, p=120, T=8, n_active=6, seed=0)
pca = hdfda.fpca(hdfda.smooth(signal.curves))
models = {
    "multivariate_fpca": hdfda.multivariate_fpca(pca, n_components=2),
    "sparse_fpca": hdfda.sparse_fpca(pca, n_components=2),
}
print("Active:  ", sorted(signal.active))
print("Selected:", sorted(models["sparse_fpca"].selected))

agreement = {}
figure, axes = plt.subplots(2, figsize=(8, 3.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    _, functions = signal.joint_components(model.grid, 2, model.weights)
    agreement[name] = abs(trapezoid(model.eigenfunctions * functions, model.grid) @ model.weights)
    shares = model.summary()["pc1"]
    ax.bar(shares.index, shares, color=np.where(shares.index.isin(signal.active), "C1", "C0"))
    ax.set(title=f"{name} (active variables in orange)", ylabel="Share")
axes[1].set_xlabel("Variable")
print("Inner products with the true components:")
print(pd.DataFrame(agreement, index=["first", "second"]).round(2))
plt.show()

# %% [markdown]
# Sparse FPCA finds the six, and its components are nearly the true ones. Without selection, 114
# small noisy loadings add up to a real loss, and the weaker second component suffers more.
#
# ## Variables that only covary
#
# Let the active variables be just as correlated, but vary no more than the others:

# %%
quiet = hdfda.simulate_sparse(n=100, p=60, T=8, n_active=6, strength=1.0, seed=0)
quiet_fit = hdfda.smooth(quiet.curves)
quiet_pca = hdfda.fpca(quiet_fit)
covarying = hdfda.sparse_fpca(quiet_pca, n_components=2)
lost = hdfda.sparse_fpca(quiet_pca, n_components=2, weights="equal")
print(covarying, lost, sep="\n")

linked = hdfda.threshold(quiet_fit, level="fdr", q=0.05).edges()
active = linked[["variable_1", "variable_2"]].isin(list(quiet.active)).all(axis=1)
print(f"threshold keeps {len(linked)} pairs; {active.sum()} are among the 15 true ones")

# %% [markdown]
# The default selects the variables that covary, and finds the six, as thresholding does. Equal
# weights select by variance, as the paper does. Then no variable stands out, and the summary says
# so: that selection means nothing here.
#
# Each result above is one draw. The pages on [thresholding](../docs/thresholding.md#accuracy) and
# [sparse FPCA](../docs/joint-fpca.md#accuracy) average over several.
