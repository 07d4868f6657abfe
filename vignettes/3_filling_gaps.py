# %% [markdown]
# # Filling gaps
#
# In the Mayo Clinic's liver-disease trial, cholesterol is missing at four visits in ten. What was
# it likely to be, how far can we trust the answer, and how do we carry the uncertainty into a
# later analysis?
#
# ## Fill in the missing tests
#
# `impute` returns one row for each test that a visit lacks. It draws on the patient's other
# cholesterol values, on their other tests over time, and on the other tests of that visit.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hdfda

curves = hdfda.datasets.pbcseq().select(variables=["chol", "bili", "alk.phos", "platelet"])
model = hdfda.fit(curves)
gaps = hdfda.impute(model)
print(gaps["variable"].value_counts().to_string())
print(gaps.head(3).round().to_string(index=False))

# %% [markdown]
# `fitted` is the conditional mean, and `median` the conditional median. `lower` and `upper` are a
# 95% interval for the missing measurement. Here are the first three patients who have at least
# four cholesterol values and four gaps:

# %% figure="Three patients' measured cholesterol, and the imputed values with their intervals"
table = curves.to_long()
measured = table.query("variable == 'chol'").groupby("subject")
missing = gaps.query("variable == 'chol'").groupby("subject")
enough = measured.size().ge(4) & missing.size().ge(4)

figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for patient, ax in zip(enough.index[enough][:3], axes, strict=True):
    seen, filled = measured.get_group(patient), missing.get_group(patient)
    ax.plot(seen["time"], seen["value"], "ko", label="measured")
    ax.plot(filled["time"], filled["median"], "C0D", markerfacecolor="white", label="imputed")
    ax.vlines(filled["time"], filled["lower"], filled["upper"], "C0", zorder=0)
    ax.set(title=f"Patient {patient}", xlabel="Days since enrolment")
axes[0].set_ylabel("Cholesterol (mg/dl)")
axes[-1].legend()
plt.show()

# %% [markdown]
# ## Check it on values that we know
#
# We hide a random fifth of the cholesterol values, fit again without them, and predict them. The
# baseline is linear interpolation between the patient's remaining values, or the overall median
# for a patient who has none left.

# %%
is_hidden = (table["variable"] == "chol") & (np.random.default_rng(0).random(len(table)) < 0.2)
hidden, rest = table[is_hidden], table[~is_hidden]
predicted = hdfda.impute(hdfda.Curves.from_long(rest), hidden, outside="clip")
known = rest.query("variable == 'chol'")


def interpolate(row):
    own = known[known["subject"] == row["subject"]]
    return (
        np.interp(row["time"], own["time"], own["value"]) if len(own) else known["value"].median()
    )


guesses = pd.DataFrame(
    {"interpolation": predicted.apply(interpolate, axis=1), "impute": predicted["median"]}
)
errors = guesses.sub(predicted["value"], axis=0).abs().mean()
covered = predicted["value"].between(predicted["lower"], predicted["upper"]).mean()
print(f"Mean absolute errors at {len(hidden)} values:", errors.round().to_dict())
print(f"The 95% intervals cover {covered:.0%}")

# %% [markdown]
# The model has the smaller error, and its intervals cover about as often as they should. This
# check hides values at random. If doctors skipped the test when they expected a normal result, for
# reasons that the data do not show, the real gaps are filled less well, and no check on the data
# can tell.
#
# ## Carry the uncertainty forward
#
# An analysis that treats imputed values as measured is too sure of itself. With `draws=`, each gap
# gets several plausible values. Analyse each completed table, and pool the results by Rubin's
# rules. We estimate mean cholesterol at the visit after one year, where most values are missing.

# %%
draws = hdfda.impute(model, draws=20)
one_year = "variable == 'chol' and 300 < time < 430"
observed, imputed = table.query(one_year)["value"], draws.query(one_year)
completed = pd.DataFrame(
    {name: np.append(observed, values) for name, values in imputed.filter(like="draw_").items()}
)
within, between = completed.sem().pow(2).mean(), completed.mean().var()
single = pd.Series(np.append(observed, imputed["fitted"]))
estimates = pd.DataFrame(
    {
        "measured values only": [observed.mean(), observed.sem()],
        "one imputation": [single.mean(), single.sem()],
        "20 imputations": [completed.mean().mean(), np.sqrt(within + (1 + 1 / 20) * between)],
    },
    index=["mean", "standard error"],
).T
print(f"{len(observed)} measured, {len(imputed)} imputed")
print(estimates.round(1))

# %% [markdown]
# One imputation gives a standard error that is far too small. The pooled one is close to that of
# the measured values alone. What it adds is that it stands for every patient who came, and not
# only for those who were tested. If the analysis compares groups, put the group in the model's
# formula first, or the imputations will pull the groups together.
#
# ## From the command line
#
# `hdfda impute labs.csv --out filled.csv` gives your table back with its gaps filled, and
# `--draws 20` stacks twenty completed tables.
#
# See also: [filling gaps](../docs/imputation.md), which has forecasts and new subjects too.
