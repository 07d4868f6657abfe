# %% [markdown]
# # Predicting survival
#
# A patient with primary biliary cirrhosis comes for a check-up. Given their blood tests so far,
# what is the chance that they die within three years? And do the curves predict that better than
# the latest values alone?
#
# ## The model
#
# `survival` takes the curves, each patient's follow-up time, and how follow-up ended. Here
# `status` is 0 for censored, 1 for a transplant and 2 for death, so `cause=2` predicts death with
# transplant as a competing event. A *landmark* is a time at which we predict, and the *horizon* is
# how far ahead.

# %%
import matplotlib.pyplot as plt

import hdfda

YEAR = 365
curves = hdfda.datasets.pbcseq().select(variables=["bili", "protime", "platelet"])
patients = hdfda.datasets.subjects("pbcseq")
risk = hdfda.survival(
    curves,
    patients["futime"],
    patients["status"],
    patients[["age"]],
    cause=2,
    landmarks=[YEAR, 2 * YEAR, 3 * YEAR],
    horizon=3 * YEAR,
)
print(risk)

# %% [markdown]
# Every prediction uses only the tests that were taken by its landmark. That matters: a classifier
# that is given each patient's whole record has watched the decline that it claims to predict.
#
# ## Which tests matter?

# %%
ratios = risk.hazard_ratios()
print(ratios.round(2).to_string())

# %% [markdown]
# Each hazard ratio compares the value in `compared` with that in `reference`, which are one
# standard deviation apart on the model's transformed scale. Bilirubin is the strongest predictor,
# and prothrombin time adds to it. Platelets add little once those two are known, which does not
# mean that they say nothing by themselves.
#
# ## How good are the predictions?
#
# These figures come from five folds. Each repeats the whole fit without the patients that it
# scores.

# %%
performance = risk.performance().loc[["roc_area", "brier"]]
print(performance[["estimate", "difference", "difference_lower", "difference_upper"]].round(3))

# %% [markdown]
# `difference` is the fitted model's score minus that of the row, with a 95% interval. The blood
# tests improve greatly on age alone (`covariates`). The curves and the `last values` cannot be
# told apart: these tests drift slowly, so the latest value already says most of what the history
# does.
#
# A risk should also mean what it says. Patients are grouped by their held-out risk, and each
# group's prediction is compared with the share who died:

# %% figure="Observed against predicted risks, close to the diagonal"
figure, ax = plt.subplots(figsize=(4.4, 4), layout="constrained")
risk.plot_calibration(ax=ax)
ax.set_title("Death within three years")
plt.show()

# %% [markdown]
# ## One patient's risk over time
#
# `predict` gives the risk at one landmark, and `plot_risk` updates it at every visit. New
# patients' curves can be passed in the same way.

# %% figure="Three patients' bilirubin, and their three-year risks at each visit"
three = curves.select([2, 4, 7])
at_two_years = risk.predict(three, landmark=2 * YEAR, horizon=3 * YEAR, covariates=patients)
print(at_two_years.round(2).to_string())

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
three.plot("bili", subjects=three.subjects, ax=left)
risk.plot_risk(three, horizon=3 * YEAR, covariates=patients, ax=right)
left.set(title="Bilirubin", ylabel="mg/dl")
right.set(title="Death within three years", ylabel="risk")
plt.show()

# %% [markdown]
# Patient 4's bilirubin climbs, and so does the risk; this patient died in the sixth year. The
# model comes from one clinic, and would need testing at another before anyone relied on it.
#
# See also: [survival](../docs/survival.md), and
# [regression and classification](../docs/prediction.md) for outcomes that are not censored.
