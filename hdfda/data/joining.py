"""Gather subjects from several sets of curves into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hdfda.data import covariates
from hdfda.data.curves import Curves
from hdfda.data.ordering import offsets_of, picked
from hdfda.errors import DataError
from hdfda.results.labels import listing, natural_order


def take(sources: Sequence[Curves], places: np.ndarray, labels: pd.Index) -> Curves:
    """The subjects at `places` among those of all the `sources`, under sorted `labels`."""
    first = sources[0]
    for other in sources[1:]:
        other.check_comparable(first)
        if not other.variables.equals(first.variables):
            raise DataError(
                f"Some subjects have the variables {listing(first.variables)}, and others "
                f"{listing(other.variables)}. Select the same in all."
            )
    shifts = offsets_of(np.array([len(own.times) for own in sources]))
    starts = [
        shift + own.offsets[:-1].reshape(-1, len(own))
        for own, shift in zip(sources, shifts, strict=False)
    ]
    counts = np.hstack([own.counts.T for own in sources])[:, places].ravel()
    offsets = offsets_of(counts)
    rows = np.repeat(np.hstack(starts)[:, places].ravel() - offsets[:-1], counts)
    rows += np.arange(len(rows))
    sides = [
        np.zeros(len(own.times), np.int8) if own.censored is None else own.censored
        for own in sources
    ]
    replicate, replicates = _joined_replicates(sources)
    by_subject, by_visit = covariates.joined(sources, places, labels)
    return replace(
        first,
        subjects=labels.rename("subject"),
        times=np.concatenate([own.times for own in sources])[rows],
        values=np.concatenate([own.values for own in sources])[rows],
        offsets=offsets,
        dropped={},
        history=replace(first.history, notes=()),
        censored=np.concatenate(sides)[rows],
        replicate=picked(replicate, rows),
        replicates=replicates,
        covariates=by_subject,
        visit_covariates=by_visit,
    )


def _joined_replicates(sources: Sequence[Curves]) -> tuple[np.ndarray | None, pd.Index | None]:
    """The replicate of every observation of the `sources`, among the labels of them all."""
    known = [own.replicates for own in sources if own.replicates is not None]
    if not known:
        return None, None
    if len(known) < len(sources):
        raise DataError(
            "Some subjects were read with replicates, and others without. Give replicate= for "
            "all or for none."
        )
    labels = known[0].append(known[1:]).unique()
    labels = labels[natural_order(labels)]
    codes = [labels.get_indexer(own.replicates)[own.replicate] for own in sources]
    return np.concatenate(codes).astype(np.int32), labels
