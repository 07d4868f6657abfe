# %% [markdown]
# # A gene network with more genes than samples
#
# Rangel et al. (2004) activated T cells and measured 58 genes at 10 times over 72 hours, in 44
# replicates. Which genes vary together, once all the others are accounted for? With p > n the
# covariance has no inverse, so `graphical_lasso` tests each pair given only the genes that
# separate it.
#
# ## A first network

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hdfda

curves = hdfda.datasets.tcell()
pca = hdfda.fpca(hdfda.smooth(curves))
naive = hdfda.graphical_lasso(pca)
print(naive)

# %% [markdown]
# The warning is about single values, which `outliers()` lists. We look, and then silence it.

# %%
print(pca.outliers().round(2).to_string(index=False))
warnings.filterwarnings("ignore", "Left out", hdfda.HdfdaWarning)

# %% [markdown]
# The edges pass their tests, but we should still doubt them. The model takes the replicates
# for independent draws from one population. Anything that shifts many genes in some replicates, as
# a batch does, will show as edges. The leading joint components reveal such shifts.
#
# ## Look at the replicates first

# %% figure="The first three joint scores of each replicate jump between four blocks"
joint = hdfda.multivariate_fpca(pca)
batch = pd.Series(np.repeat(["A", "B", "C", "D"], [5, 5, 17, 17]), index=curves.subjects)

figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.8), layout="constrained")
for k, ax in enumerate(axes):
    for name, marker in zip("ABCD", "os^v", strict=True):
        members = np.flatnonzero(batch == name)
        ax.plot(members + 1, joint.scores[members, k], marker, markersize=4, label=name)
    ax.set(title=f"Component {k + 1}: {joint.explained[k]:.0%}", xlabel="Replicate")
axes[0].set_ylabel("Score")
axes[0].legend(title="Block")
plt.show()

# %% [markdown]
# The first component holds most of the variance, and only tells the first 10 replicates from the
# other 34. That is on record: the data pool two experiments. The next two components split each
# experiment in half, exactly by replicate number. The bundled data say nothing of that, and we read
# the blocks off this plot. With data of your own, now is the time to ask the laboratory.
#
# ## The network within blocks
#
# We subtract each block's mean, gene by gene and time by time, and start again.


# %%
def network_data(table, blocks=batch):
    """FPCA of what is left of a long table once each block's means are removed."""
    cells = [table["subject"].map(blocks), "variable", "time"]
    centred = table.assign(value=table["value"] - table.groupby(cells)["value"].transform("mean"))
    return hdfda.fpca(hdfda.smooth(hdfda.read(centred, time_unit="hours")))


table = curves.to_long()
within = network_data(table)
graph = hdfda.graphical_lasso(within)
print(graph)

# %% figure="The network before the blocks are removed, and after"
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
naive.plot(ax=left)
graph.plot(ax=right)
left.set_title(f"As given: {naive.n_edges} edges", y=-0.05)
right.set_title(f"Within blocks: {graph.n_edges} edges", y=-0.05)
plt.show()

# %% [markdown]
# Most of the first edges are gone. They owed more to the blocks than to the cells. A few
# genes, drawn hollow, have only noise left, so they can have no edge.
#
# ## Is what remains real?
#
# Two checks help. Shuffling each gene's replicates within their blocks breaks every link between
# genes, so any edge found then is false. And the stability rule fits a lasso to 20 subsamples,
# and counts how often each edge returns.

# %%
rng = np.random.default_rng(0)


def shuffled(subjects):
    """Relabel the replicates of one gene in one block."""
    labels = subjects.unique()
    return subjects.map(dict(zip(labels, rng.permutation(labels), strict=True)))


groups = table.groupby(["variable", table["subject"].map(batch)])["subject"]
nulls = [network_data(table.assign(subject=groups.transform(shuffled))) for _ in range(5)]
false_edges = [hdfda.graphical_lasso(null).n_edges for null in nulls]
print("Edges after shuffling:", false_edges)

pair = ["variable_1", "variable_2"]
stable = hdfda.graphical_lasso(within, penalty="stability").edges()[[*pair, "stability"]]
edges = graph.edges().merge(stable, on=pair, how="left")
print(edges.drop(columns="subjects").head(8).round(2).to_string(index=False))

# %% [markdown]
# Shuffled data give next to no edges, and the strongest real ones return in most subsamples. So the
# list is more than chance.
#
# It may still depend on our choice of blocks. To see how much, we split each one further, into its
# odd and even replicates:

# %%
finer = hdfda.graphical_lasso(network_data(table, batch + np.tile(["odd", "even"], 22)))
shared = len(edges.merge(finer.edges(), on=pair))
print(f"{finer.n_edges} edges, with {shared} of the {graph.n_edges} above")

# %% [markdown]
# Only some of our edges survive, and others take their place. So the pairs are worth a look, but
# the list rests on the blocks.
#
# An edge's `strength` is a partial correlation, and its `sign` says whether the two genes move
# together or apart. Their covariance surface shows the times at which they are linked:

# %% figure="The covariance surface of the two genes with the strongest edge"
figure, ax = plt.subplots(figsize=(4.6, 3.6), layout="constrained")
within.fit.covariance.plot(*edges.loc[0, pair], ax=ax)
plt.show()

# %% [markdown]
# ## What to report
#
# These data support a short list of candidate pairs, not a network. Three cautions go with them:
#
# - An edge says that two genes' departures from their mean courses are linked. Genes that respond
#   to activation alike in every replicate get no edge, since that response is in the mean.
# - An edge has no direction, and a shared technical cause, such as neighbouring spots on an array,
#   would make one too.
# - With 44 replicates only strong links can be seen. A missing edge is not evidence of
#   independence.
#
# See also: [networks](../docs/graphs.md). If you cannot name the batches,
# [common factors](../docs/thresholding.md#common-factors) remove them from a covariance.
