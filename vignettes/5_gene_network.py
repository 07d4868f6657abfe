# %% [markdown]
# # A gene network with more genes than samples
#
# Rangel et al. (2004) activated T cells and measured 58 genes at 10 times over 72 hours, in 44
# cultures. Which genes vary together, once all the others are accounted for?
#
# ## A first network
#
# `graphical_lasso` joins two genes if their curves are dependent given the other genes, at a false
# discovery rate of 5%.

# %%
import warnings

import matplotlib.pyplot as plt

import hdfda

curves = hdfda.datasets.tcell()
model = hdfda.fit(curves)
naive = hdfda.graphical_lasso(model)
print(naive)

# %% [markdown]
# The warning names five values that look like errors, which the fit leaves out. `model.outliers()`
# lists them. With data of your own, check them against the source. Here we silence that warning.
#
# The caution in the summary matters more. The tests take the cultures to be independent draws from
# one population. Anything that shifts many genes in some cultures, as a batch does, will make
# edges.
#
# ## Look for batches
#
# Joint principal components show the main ways in which the cultures differ, and `cluster` groups
# the cultures.

# %% figure="The first three joint scores of each culture jump between four blocks"
warnings.filterwarnings("ignore", "Left out", hdfda.HdfdaWarning)
joint = hdfda.multivariate_fpca(model)
scores = joint.transform().assign(block=hdfda.cluster(model, 4).labels).reset_index(drop=True)

figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.8), layout="constrained")
for k, ax in enumerate(axes):
    for (block, members), marker in zip(scores.groupby("block"), "os^v", strict=True):
        ax.plot(members.index + 1, members.iloc[:, k], marker, markersize=4, label=block)
    ax.set(title=f"Component {k + 1}: {joint.explained[k]:.0%}", xlabel="Culture")
axes[0].set_ylabel("Score")
axes[0].legend(title="Cluster")
plt.show()

# %% [markdown]
# The first component holds most of the variance, and only separates the first 10 cultures from the
# other 34. That is on record: the data pool two experiments. The next two components split each
# experiment in half, exactly by culture number, which is why we asked for four clusters. The
# published data do not explain that split. With data of your own, now is the time to ask the
# laboratory.
#
# ## The network within batches
#
# With the block in the formula, each block gets its own mean curves, and the network describes the
# variation around them.

# %% figure="The network before and after adjusting for the blocks"
blocks = scores[["block"]].set_axis(curves.subjects)
adjusted = hdfda.fit(curves, "C(block)", blocks)
graph = hdfda.graphical_lasso(adjusted)
explained = adjusted.variance_shares()["formula"].median()
print(f"The blocks explain {explained:.0%} of the median gene's variance")
print(graph)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 5.4), layout="constrained")
naive.plot(ax=left)
graph.plot(ax=right)
left.set_title(f"As given: {naive.n_edges} edges", pad=18)
right.set_title(f"Within blocks: {graph.n_edges} edges", pad=18)
plt.show()

# %% [markdown]
# Most of the first edges are gone: they came from the blocks. A few genes have only noise left, so
# they can have no edge.

# %%
edges = graph.edges()
print(edges.drop(columns=["p_value", "subjects"]).round(2).to_string(index=False))

# %% [markdown]
# `strength` is the size of the partial correlation, and `association` the size of the plain one.
# `sign` says whether the genes move together (1) or oppositely (-1). It is 0 if they are linked in
# another way, as when one's level goes with the other's slope.
#
# ## What to report
#
# These data support a short list of candidate pairs. Four cautions go with it:
#
# - The list depends on the blocks, which we inferred from the same data.
# - An edge says that two genes' departures from their mean courses are linked. Genes that respond
#   to activation alike in every culture get no edge, since that response is in the mean.
# - An edge has no direction, and a shared technical cause, such as neighbouring spots on an array,
#   would make one too.
# - With 44 cultures only strong links can be seen. A missing edge is not evidence of independence.
#
# See also: [networks](../docs/graphs.md), [clustering](../docs/clustering.md), and
# [thresholding](../docs/thresholding.md) for the pairs that covary without conditioning.
