# %% [markdown]
# # Counts in a time course
#
# Sixteen mice eat chow for a week, and then half of them switch to a fatty diet. Their gut
# bacteria are sequenced on eight days. Which of 50 taxa respond to the diet, when, and by how
# much? We simulate the study, so that we can check the answer.
#
# ## The data
#
# Five taxa grow fourfold after the switch. Five others drop at once, and then recover. The other
# 40 do not respond. As in real sequencing, each sample has its own total number of reads, its
# *depth*. We give the mice on the fatty diet half the depth, as if their samples had been in a
# poorer run.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import hdfda

rng = np.random.default_rng(0)
days = np.array([0, 4, 7, 8, 10, 14, 21, 28])
mice = pd.DataFrame({"diet": ["chow", "fat"] * 8}, index=[f"mouse{i:02}" for i in range(16)])
taxa = pd.Index([f"taxon{j:02}" for j in range(50)])
on_fat = (mice["diet"] == "fat").to_numpy()[:, None, None]

since_switch = np.maximum(days - 7, 0)
log_ratio = np.zeros((50, 8))
log_ratio[:5] = np.log(4) * (1 - np.exp(-since_switch / 3))
log_ratio[5:10] = -np.log(5) * (since_switch > 0) * np.exp(-since_switch / 6)

usual = np.append(np.zeros(10), rng.normal(0, 1.5, 40))[:, None]
own = rng.normal(0, 0.4, (16, 50, 1)) + rng.normal(0, 0.3, (16, 50, 8))
abundance = np.exp(usual + own + on_fat * log_ratio)  # mice by taxa by days
depth = rng.lognormal(np.log(3000), 0.5, (16, 1, 8)) * np.where(on_fat, 0.5, 1)
counts = rng.poisson(depth * abundance / abundance.sum(axis=1, keepdims=True))

curves = hdfda.Curves.from_array(counts, days, subjects=mice.index, variables=taxa)

# %% [markdown]
# A real count matrix is read by `hdfda.read("counts.csv", samples="sheet.csv")`.
#
# ## Raw counts mislead
#
# The obvious analysis is a t test for each taxon, on the logarithms of its counts after the
# switch:

# %%
late = np.log(counts[:, :, days > 7] + 0.5).mean(axis=2)
p_values = stats.ttest_ind(late[1::2], late[::2]).pvalue
naive = taxa[stats.false_discovery_control(p_values) <= 0.05]
print(f"{len(naive)} taxa differ, of which {naive.isin(taxa[10:]).sum()} do not respond")

# %% [markdown]
# Most of these discoveries are the depth, and not the diet.
#
# ## The model
#
# `fit` recognises counts, and with 50 or more variables it allows for each sample's total. Zeros
# need no pseudocount. `breaks=7` lets the curves jump just after day 7, when the diet changes.

# %%
model = hdfda.fit(curves, "diet", mice, breaks=7)
print(model)

# %% [markdown]
# ## Which taxa respond?
#
# One test covers lasting and brief effects, so we need not say in advance which we expect.

# %%
comparison = model.compare("diet", kind="ratio")
found = comparison.found
print(f"Found {found.isin(taxa[:10]).sum()} of the 10 taxa that respond, and {len(found)} in all")
print(comparison.summary()[["p_value", "q_value"]].head(3))

# %% [markdown]
# It finds the ten, with few others. Some false discoveries are expected at any false discovery
# rate, and sequencing adds a second cause. It measures shares, so when five taxa grow, the share
# of every other taxon falls a little. If you have a spike-in or another reference that does not
# change, name it with `depth=`.
#
# ## When, and by how much?
#
# `windows` lists the periods in which a taxon's simultaneous band excludes a ratio of 1, with the
# largest effect in each. Here is one taxon of each kind:

# %% figure="The estimated ratios of three taxa with their bands, around the true ratios"
shown = ["taxon00", "taxon05", "taxon10"]
windows = comparison.windows.query("variable in @shown").drop(columns="contrast")
print(windows.round(2).to_string(index=False))

figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
for name, ax in zip(shown, axes, strict=True):
    comparison.plot_effects(name, ax=ax)
    ax.plot(days, np.exp(log_ratio[taxa.get_loc(name)]), "k.")
    ax.set(xlabel="day", yscale="log", ylim=(0.1, 10))
    ax.set_yticks([0.1, 0.3, 1, 3, 10], ["0.1", "0.3", "1", "3", "10"])
plt.show()

# %% [markdown]
# The dots are the true ratios of abundance. The first taxon stays high to the end of the study,
# and the second is low only for the first days. A window shows when the evidence is clear, so the
# effect itself may start earlier and end later.
#
# ## The same from the command line
#
# For a count matrix and its sample sheet, the options are
# `--samples sheet.csv --compare diet --breaks 7 --ratio`. The report then starts with this
# comparison.
#
# See also: [counts and depth](../docs/model.md#counts-and-depth),
# [groups and covariates](../docs/groups.md), and
# [reading a count matrix](../docs/data.md#times-or-samples-in-the-headers).
