# %% [markdown]
# # Comparing two arms of a trial
#
# The Mayo Clinic randomised 312 patients with primary biliary cirrhosis to D-penicillamine or
# placebo, and took blood tests about once a year for up to 14 years. Does the liver get worse over
# time, and does the drug change that?
#
# ## The data
#
# We take three liver tests: bilirubin, the enzyme AST and prothrombin time. We convert days to
# years, and leave the values as the laboratory gave them. `hdfda.read` takes a file or a
# DataFrame.

# %%
import matplotlib.pyplot as plt

import hdfda

table = hdfda.datasets.pbcseq().select(variables=["bili", "ast", "protime"]).to_long()
table["years"] = table.pop("time") / 365.25
curves = hdfda.read(table)
print(curves)

patients = hdfda.datasets.subjects("pbcseq")
patients["arm"] = patients["trt"].map({0: "placebo", 1: "drug"})

# %% [markdown]
# ## The model
#
# The median patient has five visits, too few to smooth alone, so `fit` pools the patients in one
# model for each test. The formula gives the arm an effect that may change over time, and
# `constant` gives age one that does not. The tests are skewed, and the fit estimates a
# transformation for each.

# %%
model = hdfda.fit(curves, "arm + age", patients, constant="age")
print(model.summary()[["observations", "family", "transformation", "converged"]])

# %% [markdown]
# ## Does bilirubin rise?
#
# That depends on whose mean you take.

# %% figure="The mean bilirubin of all who enrolled rises, and that of those who remain barely does"
smoothed = hdfda.smooth(curves)
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), sharey=True, layout="constrained")
model.plot("bili", ax=left)
smoothed.plot("bili", ax=right)
left.set_title("Everyone who enrolled")
right.set_title("Those who remain")
plt.show()

means = model.mean_bands("bili", times=[0, 2, 5, 10])
print(means.round(1).to_string(index=False))

# %% [markdown]
# A local average of the observed values, on the right, is nearly flat. But patients with high
# bilirubin die or get a transplant, so those who remain are ever healthier. The model follows each
# patient's own changes and extends their curve after they leave. Its mean more than doubles in
# five years.
#
# The model assumes that dropout depends only on values that were observed. Its late mean is mostly
# what patients would have shown had they lived, so read it beside `still_observed`. A comparison
# of the arms' observed averages would suffer from the same dropout, and more in the arm with more
# deaths.
#
# ## Do the arms differ?
#
# `compare` tests each variable for an effect of the arm at any time, and adjusts for the number of
# variables. The `change_` columns test for an effect that changes over time.

# %%
comparison = model.compare("arm", kind="ratio", reference="placebo")
print(comparison)
print(comparison.summary().drop(columns=["statistic", "status"]).round(2))

# %% [markdown]
# No variable differs at a false discovery rate of 5%. AST comes closest: alone it would be
# significant, but it is one of three that we tested. A result so near the line can change with the
# period or the variables that you analyse, so fix those in advance.
#
# ## How large an effect can we rule out?
#
# A test that finds nothing does not show that there is nothing. The first row of plots has each
# arm's mean, adjusted for age. The second has their ratio, with a 95% band that holds at all times
# at once.

# %% figure="Adjusted means of both arms, and their ratios with bands that widen as patients leave"
figure, axes = plt.subplots(2, 3, figsize=(9, 5.4), layout="constrained")
for column, name in enumerate(["bili", "ast", "protime"]):
    comparison.plot(name, ax=axes[0, column])
    comparison.plot_effects(name, ax=axes[1, column])
plt.show()

# %% [markdown]
# For one time that was chosen in advance, a pointwise interval is enough:

# %%
at_two_years = model.effect("arm", kind="ratio", reference="placebo", times=2, simultaneous=False)
print(at_two_years[["variable", "estimate", "lower", "upper"]].round(2).to_string(index=False))

# %% [markdown]
# At two years, the drug changes prothrombin time by a few percent at most. AST is lower on the
# drug then, but that is a lead for another study unless AST at two years was the planned endpoint.
# For bilirubin, the trial cannot rule out a reduction by a third.
#
# ## How do patients differ?
#
# Principal components summarise the variation that the formula leaves.

# %% figure="The components of bilirubin, and the fitted curves of five patients"
pca = hdfda.fpca(model)
print(pca["bili"])
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
pca.plot("bili", ax=left)
pca.plot_fitted("bili", ax=right)
plt.show()

# %% [markdown]
# One component holds over 90% of the variance. It is positive throughout and grows with time, so
# patients who start high also rise faster. Its score, the column `bili_pc1` of `pca.scores`, sums
# up a patient's course in one number.
#
# See also: [the model](../docs/model.md), [groups and covariates](../docs/groups.md) and
# [principal components](../docs/fpca.md).
