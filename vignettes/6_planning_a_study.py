# %% [markdown]
# # Planning a study: more subjects or more visits?
#
# A study can afford twice as many measurements. Should it enrol twice the subjects, or see each
# one twice as often? Guo, Li, Qiao and Wang show that visits help only up to a point, which
# depends on how their number T compares with (n / log p)^(1/4). We watch that happen, and then
# plan a trial.
#
# ## The transition
#
# We simulate 100 subjects and 50 variables, and measure the error of the worst of the 50 smoothed
# means, which is what the theory bounds. We compare it with the average of the true curves: what
# we would get by watching every subject all the time, without noise.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

import hdfda


def measure(T, seed):
    """The design's regime, and the worst errors of smoothed and of fully observed means."""
    truth = hdfda.simulate(n=100, p=50, T=T, seed=seed)
    smoothed = hdfda.smooth(truth.curves, mean_bandwidth="theory", covariance_bandwidth="theory")
    grid = smoothed.grid
    gaps = np.array([smoothed.mean, truth.trajectories(grid).mean(axis=0)]) - truth.mean(grid)
    worst = trapezoid(gaps**2, grid).max(axis=1) ** 0.5
    return T, hdfda.regime(truth.curves)["mean_regime"].iloc[0], *worst


runs = [measure(T, seed) for T in [3, 5, 10, 20, 40, 80] for seed in range(4)]
runs = pd.DataFrame(runs, columns=["T", "regime", "smoothed", "fully_observed"])
errors = runs.groupby(["T", "regime"]).mean().reset_index("regime")
errors["ratio"] = errors["smoothed"] / errors["fully_observed"]
print(errors.round(3))

# %% figure="The worst error falls with the visits, and levels off at that of fully observed curves"
figure, ax = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
ax.plot(errors["smoothed"], color="lightgrey")
for regime, marker in [("sparse", "o"), ("semi-dense", "s"), ("ultra-dense", "^")]:
    ax.plot(errors["smoothed"][errors["regime"] == regime], marker, label=regime)
ax.axhline(errors["fully_observed"].mean(), color="black", linestyle="--", label="fully observed")
ax.set(xscale="log", xlabel="Visits per subject, T", ylabel="Worst error of 50 means", ylim=0)
ax.set_xticks(errors.index, errors.index)
ax.minorticks_off()
ax.legend()
plt.show()

# %% [markdown]
# In the sparse regime every visit counts. In the ultra-dense one the error is close to that of
# fully observed curves. What remains is the variation between subjects, which only more subjects
# can average away. The change is gradual, so read the labels as a guide.
#
# ## Where does a real study stand?
#
# Take the first 100 patients of the liver-disease trial as a pilot, with two of its tests.

# %%
trial = hdfda.datasets.pbcseq()
pilot = trial.select(trial.subjects[:100], ["albumin", "bili"])
regimes = hdfda.regime(pilot)
print(regimes[["mean_regime", "mean_frequency", "covariance_regime"]].round(1))

# %% [markdown]
# By its number of visits the pilot is sparse, which suggests that more visits would help. But
# `regime` sees only the design, and its cut-offs come from curves as wiggly and noisy as those
# above. Laboratory values drift slowly, and patients differ far more than their visits do.
#
# `plan` takes that into account. It simulates studies of other sizes from the fitted model, with
# the pilot's own pattern of visits and dropout, and analyses each. We measure errors on the
# model's transformed scale, because the covariance of raw bilirubin rests on a few extreme
# patients.

# %% figure="Errors of the mean, the covariance and the fitted curves for each n and T"
pca = hdfda.fpca(hdfda.fit(pilot), scale="latent")
plan = hdfda.plan(pca, n=[100, 200], T=[7, 14], replications=16)
advice = plan.advice()
print(advice.round(2).to_string())
plan.plot()
plt.show()

# %% [markdown]
# The columns `twice_...` are relative changes in the error, and the last two are their standard
# errors. The answer depends on the aim:
#
# - **For the mean course, or the covariance, enrol more subjects.** Doubling them cuts the error
#   by roughly the 29% that 1 / √n predicts. Doubling the visits does little, although the design
#   is sparse.
# - **For each patient's own curve, visits do more than subjects, but not much.** That error
#   includes the years after a patient dropped out, which more frequent visits cannot reach.
#
# A plan takes the pilot's model for the truth. It cannot foresee detail that the pilot was too
# sparse to show, and its error bars cover only the simulation's own noise. Weigh the costs too: a
# new subject usually costs more than a further visit.
#
# See also: [regimes and planning](../docs/regimes.md), and
# [the paper's simulation study](../docs/study.md).
