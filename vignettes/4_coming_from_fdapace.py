# %% [markdown]
# # Coming from fdapace: will my results change?
#
# You call `FPCA` in R, once for each variable. This page moves one such analysis to hdfda, first
# at fdapace's settings, to see the same numbers, and then at hdfda's, to see whether the new ones
# are better. It runs without R.
#
# ## The same data
#
# fdapace takes two lists, `Ly` and `Lt`, with a vector a subject. `hdfda.read` opens an `.rds` file
# that holds them, or a list of such pairs, so in R you need only `saveRDS`. We make such a file
# from the bundled liver-disease trial.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hdfda
import r_compat

hdfda.to_rds(hdfda.datasets.pbcseq().log(["bili", "alk.phos", "ast", "chol"]), "labs.rds")

curves = hdfda.read("labs.rds")
print(curves)

# %% [markdown]
# ## The same settings
#
# This is the analysis in R:
#
# ```r
# library(fdapace)
# bili <- readRDS("labs.rds")$bili
# fit <- FPCA(bili$Ly, bili$Lt)
# cat(fit$mu[c(1, 26)], fit$smoothedCov[1, 26], fit$lambda[1:2], fit$sigma2, fit$xiEst[1, 1])
# ```
#
# For sparse data, fdapace does not tune its bandwidths by default. It takes 5% of the time range
# for the mean and 10% for the covariance, which `r_compat.fdapace_defaults` works out for you.
# `refine=False` asks for the textbook method that fdapace implements. The first column below is
# what fdapace 0.6.0 printed.


# %%
def like_fdapace(one):
    """fdapace's default analysis of the curves of one variable."""
    fit = hdfda.smooth(one, **r_compat.fdapace_defaults(one))
    return hdfda.fpca(fit, n_components=0.99, refine=False)


textbook = like_fdapace(curves.select(variables="bili"))
own = textbook["bili"]
same = pd.DataFrame(
    [
        ("mu[1]", 0.553687, own.mean[0]),
        ("mu[26]", 0.648961, own.mean[25]),
        ("smoothedCov[1, 26]", 0.396170, textbook.fit.covariance["bili", "bili"][0, 25]),
        ("lambda[1]", 4872.58, own.eigenvalues[0]),
        ("lambda[2]", 987.179, own.eigenvalues[1]),
        ("sigma2", 0.137800, own.noise_variance),
        ("xiEst[1, 1]", 82.3889, own.scores[0, 0]),
    ],
    columns=["quantity", "fdapace", "hdfda"],
).set_index("quantity")
same["difference, %"] = 100 * (same["hdfda"] / same["fdapace"] - 1)
print(same.round({"fdapace": 4, "hdfda": 4, "difference, %": 2}))

# %% [markdown]
# The mean and the surface are the same. The rest differ by a few percent, for reasons that are
# [known](../docs/fdapace.md#known-differences): fdapace integrates by other rules, and interpolates
# in its own way when it scores. With those matched too, the two agree to one part in a million. If
# you have R, `python -m r_compat FILE` checks that on your own data.
#
# ## The defaults
#
# hdfda's defaults take all the variables in one call, and give each
# [a likelihood model](../docs/model.md). It needs no logarithms, but we keep them to compare like
# with like. It also leaves out values that it doubts, which we list in place of its warning. The
# results are not the same:

# %% figure="The mean and first eigenfunction of log bilirubin under the two sets of defaults"
warnings.filterwarnings("ignore", "Left out", hdfda.HdfdaWarning)
pca = hdfda.fpca(hdfda.smooth(curves))
print(pca.outliers().round(2).to_string(index=False))

figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.2), layout="constrained")
for result, style, label in [(own, "--", "fdapace's settings"), (pca["bili"], "-", "hdfda's")]:
    left.plot(result.grid, result.mean, style, label=label)
    right.plot(result.grid, result.eigenfunctions[0], style)
left.set(title="Mean", xlabel="Days", ylabel="Log bilirubin")
right.set(title="First eigenfunction", xlabel="Days")
left.legend()
plt.show()

# %% [markdown]
# The means answer different questions. fdapace's describes the patients still in the study, and the
# model's the cohort that enrolled, as [vignette 1](1_sparse_clinical_data.md) explains. If you
# want the former, it is `pca.fit.mean`. Do not mix scores from the two methods in one analysis.
#
# ## Are they better?
#
# We hide a random fifth of the visits, and predict them from the rest.

# %%
table = curves.to_long()
visit = table.groupby(["subject", "time"]).ngroup()
hidden = (np.random.default_rng(0).random(visit.max() + 1) < 0.2)[visit] & (table["time"] > 0)
train, test = hdfda.Curves.from_long(table[~hidden]), table[hidden]


def squared_errors(model):
    """The mean squared error at the hidden visits, for each of the model's variables."""
    found = model.predict(test[test["variable"].isin(model.variables)], outside="clip")
    return (found["fitted"] - found["value"]).pow(2).groupby(found["variable"]).mean()


one_by_one = [like_fdapace(train.select(variables=name)) for name in train.variables]
baseline = pd.concat(map(squared_errors, one_by_one))
default = hdfda.fpca(hdfda.smooth(train))
models = {"fpca": default, "multivariate_fpca": hdfda.multivariate_fpca(default)}
ratios = pd.DataFrame({name: squared_errors(model) / baseline for name, model in models.items()})
print(ratios.round(2))
print("Geometric means:", np.exp(np.log(ratios).mean()).round(2).to_dict())

# %% [markdown]
# Below 1, hdfda's defaults beat fdapace's settings. The gain is modest on these data, where the
# fixed bandwidths happen to suit and much of the error is noise that nothing can predict. One split
# cannot rank the methods on a single variable. [Accuracy](../docs/accuracy.md) has more splits
# against fdapace itself, and data sets where the gain is large.
#
# ## Beyond FPCA
#
# fdapace's other methods are calls on the same model, and come with intervals or probabilities.
#
# | fdapace | hdfda, with `model = hdfda.fit(curves)` |
# |---|---|
# | `FPCAder` | [`model.slopes()`, `model.mean_bands(derivative=1)`](../docs/rates.md) |
# | `FClust` | [`hdfda.cluster(model)`](../docs/clustering.md) |
# | `FCReg` | [`hdfda.concurrent(model, "albumin", "bili")`](../docs/curve-regression.md) |
# | `FLM` | `hdfda.regress_curve(model, "albumin", "bili")` |
# | `CreateModeOfVarPlot`, `CreateScreePlot` | `pca.plot_modes()`, `pca.plot_scree()` |
# | `CreateDesignPlot`, `CreateFuncBoxPlot` | `model.plot_design()`, `model.plot_box()` |
#
# ## Back to R
#
# The rest of your code can stay in R. `to_rds` writes a list of `FPCA` objects, on which fdapace's
# `fitted`, `predict` and plots work.

# %%
hdfda.to_rds(pca, "fits.rds")

# %% [markdown]
# See also: [the table of equivalent calls](../docs/fdapace.md#functions-and-options),
# [calling hdfda from R](../docs/r.md), and
# [what fdapace has that hdfda lacks](../docs/comparison.md).
