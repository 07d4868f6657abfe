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
# days to years, and leave the values as the laboratory gave them.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hdfda

table = hdfda.datasets.pbcseq().to_long()
table["years"] = table.pop("time") / 365.25
curves = hdfda.read(table)
print(curves)

# %% [markdown]
# The median curve has five points, too few to smooth by itself. `hdfda.fit` pools the patients
# into a model of each test, and finds the transformation that suits it.

# %%
model = hdfda.fit(curves)
print(model.summary()[["observations", "family", "transformation", "converged"]])

# %% [markdown]
# The warning names values that the fit doubts and leaves out. `outliers()` lists them:

# %%
print(model.outliers().round(2).to_string(index=False))
warnings.filterwarnings("ignore", "Left out", hdfda.HdfdaWarning)

# %% [markdown]
# Albumin is rarely above 5 g/dl, so these look like entry errors. With data of your own, check them
# against the records. Having seen them, we silence that one warning.
#
# ## Two means that disagree

# %% figure="The mean bilirubin of all who enrolled rises, and that of those who remain barely does"
remaining = hdfda.smooth(curves)
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), sharey=True, layout="constrained")
model.plot("bili", ax=left)
remaining.plot("bili", ax=right)
left.set_title("Everyone who enrolled")
right.set_title("Those who remain")
plt.show()

means = model.mean_bands("bili", times=[0, 2, 5, 10])
print(means.round(1).to_string(index=False))

# %% [markdown]
# The model's mean climbs, while the smoother's, an average of the values seen at each time, is
# nearly flat. The counts along the bottom explain this. Patients with high bilirubin die or get a
# transplant, so those who remain are an ever healthier remnant. The model follows each patient's
# own changes, and carries their curve on after they leave.
#
# So bilirubin does rise: the mean more than doubles in five years. Later it is more and more what
# patients would have shown had they lived, and its 95% band widens. It also assumes that dropout
# depends only on values already seen. If patients worsen unobserved before they die, the rise is
# steeper still.
#
# ## How patients differ

# %% figure="Eigenfunctions of bilirubin, and fitted curves of five patients"
pca = hdfda.fpca(model)
bili = pca["bili"]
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
# for their bilirubin over the next three. `predict` uses a patient's bilirubin alone, and the joint
# model draws on all seven tests.

# %%
known, new = curves.subjects[curves.subjects % 3 > 0], curves.subjects[curves.subjects % 3 == 0]
trained = hdfda.fit(curves.select(known))
joint = hdfda.multivariate_fpca(trained)

history = curves.select(new, times=(0, 2))
past = history.to_long()
future = curves.select(new, "bili").to_long().query("2 < time <= 5")
forecast = trained.predict(future, history, interval="observation")

last = past.query("variable == 'bili'").groupby("subject")["value"].last()
guesses = {
    "last value": forecast["subject"].map(last),
    "model": forecast["fitted"],
    "joint": joint.predict(future, history)["fitted"],
}
errors = pd.DataFrame(guesses).sub(forecast["value"], axis=0).pow(2).mean() ** 0.5
covered = forecast["value"].between(forecast["lower"], forecast["upper"]).mean()
print(f"Root mean squared errors at {len(forecast)} visits:", errors.round(2).to_dict())
print(f"The 95% intervals cover {covered:.0%}")

# %% [markdown]
# The model beats carrying the last value forward, though not by much: bilirubin is persistent, and
# the other tests add nothing here. What the model adds is an interval, whose coverage is near its
# label. Only patients who came back can be checked, so this says nothing of those who died first.
#
# ## A figure for the paper
#
# Every result gives plain tables, so any figure is a few lines of matplotlib away. Here are
# three patients' median forecasts, with 95% intervals for a new measurement.

# %% figure="Forecasts of three patients' bilirubin, with intervals and the values seen later"
patients = last[future["subject"].unique()].sort_values().index
figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.9), sharey=True, layout="constrained")
for ax, patient in zip(axes, patients[[5, len(patients) // 2, -5]], strict=True):
    at = pd.DataFrame({"subject": patient, "variable": "bili", "time": np.linspace(0, 5, 51)})
    band = trained.predict(at, history, interval="observation")
    ax.fill_between(at["time"], band["lower"], band["upper"], alpha=0.2, lw=0)
    ax.plot(at["time"], band["median"])
    for part, fill, label in [(past, "black", "used"), (future, "white", "seen later")]:
        seen = part[(part["subject"] == patient) & (part["variable"] == "bili")]
        ax.plot(seen["time"], seen["value"], "ko", markerfacecolor=fill, label=label)
    ax.set(title=f"Patient {patient}", xlabel="Years since enrolment", yscale="log")
axes[0].set_ylabel("Bilirubin (mg/dl)")
axes[0].legend()
figure.savefig("forecasts.pdf")
plt.show()

# %% [markdown]
# See also: [reading your data](../docs/data.md), [the model](../docs/model.md),
# [principal components](../docs/fpca.md) and [joint FPCA](../docs/joint-fpca.md).
