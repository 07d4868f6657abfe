"""Which variables can have edges, and with how many components."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.components.fit import default_model
from hdfda.components.result import FPCA
from hdfda.components.variable import NO_COMPONENT, ONE_SUBJECT
from hdfda.data.status import OK, set_aside_lines, status_of
from hdfda.dependence.graph.independence import Independence
from hdfda.errors import DataError, check_type, whole
from hdfda.joint.pairs import Pairs
from hdfda.joint.projections import USUAL_COMPONENTS
from hdfda.model.result import Model

_MOST_COMPONENTS = 10  # a pair's equations take time in their sixth power
_WORKING_COPIES = 12  # of S, while a graph is fitted


def model_of(given: FPCA | Model) -> Model:
    """The likelihood model behind the components; for textbook ones, the default model."""
    if isinstance(given, Model):
        return given
    check_type("pca", given, FPCA, "hdfda.fpca(fit), or give hdfda.fit(curves)")
    return given.model or default_model(given.fit)


def curve_statuses(model: Model) -> tuple[str, ...]:
    """For each variable, "ok" or why it has no curves that could depend on others."""
    cohort, statuses = model.cohort(), []
    for j, (own, status) in enumerate(zip(model.parameters, model.statuses, strict=True)):
        if own is not None and (status := status_of(cohort.sample(j))) == OK:
            status = ONE_SUBJECT if own.n_subjects < 2 else NO_COMPONENT if own.is_noise else OK
        statuses.append(status)
    return tuple(statuses)


def most_components(
    given: FPCA | Model, statuses: Sequence[str], n_components: int | None
) -> np.ndarray:
    """The most that each variable may give, of shape (p,); zero unless its status is "ok"."""
    most = USUAL_COMPONENTS if n_components is None else whole("n_components", n_components)
    sizes = np.where(np.array(statuses) == OK, min(most, _MOST_COMPONENTS), 0)
    if isinstance(given, FPCA) and given.model is not None:  # a count that was asked of fpca holds
        sizes = sizes.clip(max=[own.n_components if own.truncated else most for own in given])
    check_sizes(given.variables, statuses, sizes)
    return sizes


def independence_of(
    model: Model,
    sizes: np.ndarray,
    groups: np.ndarray | None = None,
    with_shared_errors: bool = True,
) -> Independence:
    """The tests among the variables whose `sizes` are not zero; see `Pairs.of`."""
    cohort, kept = model.cohort(), np.flatnonzero(sizes)
    pairs = Pairs.of(cohort, kept.tolist(), sizes[kept], groups, with_shared_errors)
    return Independence(pairs, cohort.terms.shape[1])


def check_estimable(is_estimable: np.ndarray) -> None:
    """Refuse variables of which no pair can be estimated."""
    if not np.triu(is_estimable, 1).any():
        raise DataError(
            "No two variables were measured in enough of the same subjects for a graph: a pair "
            "needs 10 subjects or half of them, and at least 3."
        )


def check_sizes(variables: pd.Index, statuses: Sequence[str], sizes: np.ndarray) -> None:
    """Refuse too few variables with components, and too many components in all."""
    if (count := np.count_nonzero(sizes)) < 2:
        problem = f"A graph needs at least 2 variables that vary between subjects, not {count}."
        raise DataError(" ".join([problem, *map(str.strip, set_aside_lines(variables, statuses))]))
    check_size(
        "The working copies of the scores' covariance",
        (_WORKING_COPIES, int(sizes.sum()), int(sizes.sum())),
        "Keep fewer components, with n_components=, or fewer variables.",
    )
