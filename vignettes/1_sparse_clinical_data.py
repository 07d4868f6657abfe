# %% [markdown]
# # Sparse clinical data: does bilirubin rise?
#
# The Mayo Clinic followed 312 patients with primary biliary cirrhosis for up to 14 years, and took
# a panel of seven blood tests about once a year. Bilirubin is the disease's usual marker. We ask
# how it changes over the years, how patients differ, and how well we can forecast one patient.
#
# ## From a table to curves
#
# `hdfda.read` takes a file or a DataFrame, with a row an observation or a row a visit. We convert
# days to years, and take logarithms of the skewed tests, since the models are near Gaussian.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import hdfda

table = hdfda.datasets.pbcseq().to_long()
table["years"] = table.pop("time") / 365.25
curves = hdfda.read(table).log(["bili", "alk.phos", "ast", "chol"])
print(curves)

# %% [markdown]
# The median curve has five points, too few to smooth by itself. `smooth` pools the patients to
# estimate means and covariances, and `fpca` builds a model of each test from them.
#
# ## Two means that disagree

# %% figure="The smoothed mean of log bilirubin is flat, while the model's mean rises"
fit = hdfda.smooth(curves)
pca = hdfda.fpca(fit)
bili = pca["bili"]

figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
fit.plot("bili", ax=ax)
ax.plot(bili.grid, bili.mean, "k--", label="the model's mean")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# The solid line is the smoothed mean, with its 95% band. It is nearly flat. The dashed line is the
# mean of the FPCA model, and it climbs steadily.
#
# The counts along the bottom explain this. Patients with high bilirubin die or get a transplant,
# so the smoothed mean describes an ever healthier remnant. The model is fitted by likelihood, which
# uses each patient's own changes, and it estimates the course of the cohort that enrolled. A linear
# mixed model gives a second opinion. Here are the three slopes over the first ten years:

# %%
early = pca.grid <= 10
visits = curves.select(variables="bili", times=(0, 10)).to_long()
mixed = smf.mixedlm("value ~ time", visits, groups="subject", re_formula="~time").fit()
slopes = pd.Series(
    {
        "smoothed mean": np.polyfit(fit.grid[early], fit.mean_table()["bili"][early], 1)[0],
        "model's mean": np.polyfit(pca.grid[early], bili.mean[early], 1)[0],
        "mixed model": mixed.params["time"],
    }
)
print(slopes.round(2).to_string())

# %% [markdown]
# Bilirubin does rise within patients, by roughly 10 to 20% a year. The two models agree on that
# and differ on the figure, since both must guess at the years after a patient has gone. Both assume
# that dropout depends only on values already seen. If patients worsen unobserved before they die,
# the rise is steeper still.
#
# ## How patients differ

# %% figure="Eigenfunctions of log bilirubin, and fitted curves of five patients"
print(bili)
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
pca.plot("bili", ax=left)
pca.plot_fitted("bili", ax=right)
plt.show()

# %% [markdown]
# One component holds over 90% of the variance. It is positive throughout and grows with time, so
# patients who start high also rise faster. Its score is a one-number summary of a patient's course,
# and can go into any other analysis:

# %%
people = hdfda.datasets.subjects("pbcseq").join(pca.scores)
people["quarter"] = pd.qcut(people["bili_pc1"], 4, labels=["lowest", "2nd", "3rd", "highest"])
died = people["status"].eq(2).groupby(people["quarter"], observed=True).mean()
print(died.round(2).to_string())

# %% [markdown]
# The share who died climbs with the score. That is a description and not a forecast, because the
# scores use every visit up to death. [Vignette 6](6_predicting_an_outcome.md) forecasts properly.
#
# ## Forecasting a patient's curve
#
# We fit on two thirds of the patients. For the others we show the model two years of tests, and ask
# for their bilirubin over the next three. The joint model draws on all seven tests.

# %%
known, new = curves.subjects[curves.subjects % 3 > 0], curves.subjects[curves.subjects % 3 == 0]
joint = hdfda.multivariate_fpca(hdfda.smooth(curves.select(known)))

history = curves.select(new, times=(0, 2))
past = history.to_long()
future = curves.select(new, "bili").to_long().query("2 < time <= 5")
forecast = joint.predict(future, history, interval="observation")

last = past.query("variable == 'bili'").groupby("subject")["value"].last()
guesses = forecast.assign(joint=forecast["fitted"], last_value=forecast["subject"].map(last))
errors = guesses[["joint", "last_value"]].sub(forecast["value"], axis=0).pow(2).mean() ** 0.5
covered = forecast["value"].between(forecast["lower"], forecast["upper"]).mean()
print(f"Root mean squared errors at {len(forecast)} visits:", errors.round(2).to_dict())
print(f"The 95% intervals cover {covered:.0%}")

# %% [markdown]
# The model beats carrying the last value forward, though not by much: bilirubin is persistent. What
# it adds is an interval, whose coverage is near its label. Only patients who came back can be
# checked, so this says nothing of those who died first.
#
# ## A figure for the paper
#
# Every result gives plain tables, so any figure is a few lines of matplotlib away.

# %% figure="Forecasts of three patients' bilirubin, with intervals and the values seen later"
patients = last[future["subject"].unique()].sort_values().index
figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.9), sharey=True, layout="constrained")
for ax, patient in zip(axes, patients[[5, len(patients) // 2, -5]], strict=True):
    at = pd.DataFrame({"subject": patient, "variable": "bili", "time": np.linspace(0, 5, 51)})
    band = joint.predict(at, history, interval="observation")
    ax.fill_between(at["time"], np.exp(band["lower"]), np.exp(band["upper"]), alpha=0.2, lw=0)
    ax.plot(at["time"], np.exp(band["fitted"]))
    for part, fill, label in [(past, "black", "used"), (future, "white", "seen later")]:
        seen = part[(part["subject"] == patient) & (part["variable"] == "bili")]
        ax.plot(seen["time"], np.exp(seen["value"]), "ko", markerfacecolor=fill, label=label)
    ax.set(title=f"Patient {patient}", xlabel="Years since enrolment", yscale="log")
axes[0].set_ylabel("Bilirubin (mg/dl)")
axes[0].legend()
figure.savefig("forecasts.pdf")
plt.show()

# %% [markdown]
# See also: [reading your data](../docs/data.md), [principal components](../docs/fpca.md) and
# [joint FPCA](../docs/joint-fpca.md).
