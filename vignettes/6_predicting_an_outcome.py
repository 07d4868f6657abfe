# %% [markdown]
# # Predicting an outcome, with honest cross-validation
#
# A patient with primary biliary cirrhosis has been followed for two years. Will they die or need a
# transplant in the next four? And do the curves of their blood tests foretell that better than the
# latest values alone? This needs scikit-learn: install the extra `sklearn`.
#
# ## Fix the moment of prediction
#
# We keep the patients who were still followed at two years, and only the tests taken by then. Those
# censored before year six have no known outcome, and we leave them out. That is simple, but with
# heavier censoring you would use [`survival`](../docs/survival.md), which keeps them.
#
# We take logarithms of the skewed tests for the logistic regression's sake: risk follows their
# ratios more than their differences. And we silence the warning about doubted values, which
# [vignette 1](1_sparse_clinical_data.md) looks at, since every fold would repeat it.

# %%
import warnings

import matplotlib.pyplot as plt
import pandas as pd
from scipy.stats import bootstrap
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import RocCurveDisplay, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hdfda

warnings.filterwarnings("ignore", "Left out", hdfda.HdfdaWarning)

YEAR = 365.25
people = hdfda.datasets.subjects("pbcseq")
at_risk = people[people["futime"] > 2 * YEAR]
known = at_risk[(at_risk["futime"] > 6 * YEAR) | (at_risk["status"] > 0)]
event = known["futime"] <= 6 * YEAR

whole = hdfda.datasets.pbcseq().select(known.index).log(["bili", "alk.phos", "ast", "chol"])
curves = whole.select(times=(0, 2 * YEAR))
print(f"{len(known)} of {len(at_risk)} patients at risk have a known outcome; {event.sum()} events")

# %% [markdown]
# ## Put every step inside the folds
#
# `FPCATransformer` smooths the curves, fits their components and returns scores. In a pipeline it
# is fitted on each training fold alone, bandwidths included. The number of components is a
# choice too, so a grid search makes it inside each fold.
#
# Our rival is the same logistic regression on each test's latest value. A comparison with no model
# at all would flatter the curves.


# %%
def logistic(first_step):
    return make_pipeline(first_step, StandardScaler(), LogisticRegression())


def held_out(model, X):
    """Each patient's risk, from a model that was tuned and fitted without them."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(model, X, event, cv=folds, method="predict_proba")[:, 1]


grid = {"fpcatransformer__n_components": [1, 2]}
search = GridSearchCV(logistic(hdfda.FPCATransformer()), grid, scoring="neg_log_loss", cv=3)
latest = curves.to_long().pivot_table("value", index="subject", columns="variable", aggfunc="last")
risks = {
    "curves": held_out(search, curves),
    "latest values": held_out(logistic(SimpleImputer()), latest),
}

# %% [markdown]
# For contrast, here is a mistake that no cross-validation can catch. We pass each patient's whole
# record, with the tests taken after year two.

# %% figure="ROC curves: the curves and the latest values are level, and the leak looks better"
risks["whole record (a leak)"] = held_out(search, whole)

areas = pd.Series({name: roc_auc_score(event, risk) for name, risk in risks.items()})
print(areas.round(3).to_string())

figure, ax = plt.subplots(figsize=(4.8, 4.2), layout="constrained")
for name, risk in risks.items():
    RocCurveDisplay.from_predictions(event, risk, name=name, ax=ax)
ax.set(xlabel="False positive rate", ylabel="True positive rate")
plt.show()

# %% [markdown]
# The whole record scores a little higher, so a careless comparison would pick it. It is useless: it
# has watched the decline that it claims to predict.
#
# ## Is the difference real?
#
# Both honest models scored the same patients, so we resample the patients in pairs.


# %%
def gain(outcome, first, second):
    return roc_auc_score(outcome, first) - roc_auc_score(outcome, second)


samples = event, risks["curves"], risks["latest values"]
low, high = bootstrap(
    samples, gain, paired=True, n_resamples=500, random_state=0
).confidence_interval
print(f"Gain in ROC area from the curves: {gain(*samples):+.3f} (95%: {low:+.2f} to {high:+.2f})")

# %% [markdown]
# The interval includes zero, and it is if anything too narrow, since it takes the fitted models as
# fixed. Both models rank patients well, and there is no evidence here that curves rank them better.
# That is no surprise with three or four visits of values that drift slowly. Curves gain more where
# their shape matters, as in [EEG](../docs/prediction.md#accuracy).
#
# A risk should also mean what it says. In thirds of the held-out risk:

# %%
outcomes = pd.DataFrame({"predicted": risks["curves"], "observed": event})
thirds = outcomes.groupby(
    pd.qcut(outcomes["predicted"], 3, ["low", "middle", "high"]), observed=True
)
calibration = thirds.mean()
print(calibration.rename_axis("risk").round(2))

# %% [markdown]
# ## Which tests matter?
#
# Having measured the accuracy, we fit once on everyone. `discriminant` selects whole variables, and
# gives each a coefficient function with a band: the change in log odds from being one unit higher
# for a day. Importance is the standard deviation of a test's part in the log odds.

# %% figure="Coefficient functions of the two selected tests, with their bands"
model = hdfda.discriminant(hdfda.fpca(hdfda.smooth(curves)), event, use_absence=False)
importance = model.summary()["importance"]
print(importance.round(2).to_string())
model.plot(model.selected)
plt.show()

# %% [markdown]
# Two tests are selected. High bilirubin leads, and low albumin adds to it. Bilirubin's weight lies
# mostly on the second year, which fits with the latest values doing so well. But the bands are
# narrow only in the middle: the data show that the level matters, hardly when. Do not conclude that
# the other tests say nothing: correlated tests stand in for each other. Nor is this a validated
# score. It comes from one clinic, and would need testing at another.
#
# See also: [scikit-learn](../docs/scikit-learn.md), and
# [regression and classification](../docs/prediction.md).
