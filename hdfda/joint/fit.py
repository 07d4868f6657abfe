"""The entry point of the joint model."""

import warnings
import weakref

import numpy as np

from hdfda import parallel
from hdfda.errors import HdfdaWarning, check_type
from hdfda.joint.neighbourhoods import (
    FEW_VARIABLES,
    MOST_VARIABLES,
    Neighbourhood,
    overlapping,
    strong_links,
)
from hdfda.joint.projections import Projections
from hdfda.joint.result import JointModel
from hdfda.model.result import Model

# A model never changes, so all that reads its joint model shares one fit.
_FITTED: "weakref.WeakKeyDictionary[Model, tuple[Neighbourhood, ...]]" = weakref.WeakKeyDictionary()


def joint_model(model: Model) -> JointModel:
    """Estimate how the variables of a `model` depend on each other, at each time scale.

    Parameters
    ----------
    model : Model
        The dependence is that of what its formula and depths leave.

    Returns
    -------
    JointModel
        It predicts each curve from all the subject's variables.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> pair = hdfda.joint_model(hdfda.fit(curves)).correlations().iloc[0]
    >>> bool(pair["curve"] > 0.5)
    True
    """
    check_type("model", model, Model, "hdfda.fit(curves)")
    if model not in _FITTED:
        _FITTED[model] = _neighbourhoods(model)
    joint = JointModel(model, _FITTED[model])
    if not joint.converged:
        warnings.warn(
            "The joint model did not converge, so its intervals may be too wide. That happens "
            "where a variable is an exact function of others; if so, leave it out.",
            HdfdaWarning,
            stacklevel=2,
        )
    return joint


def _neighbourhoods(model: Model) -> tuple[Neighbourhood, ...]:
    cohort = model.cohort()
    # One subject says nothing of how variables vary together between subjects.
    positions = np.flatnonzero([bool(own and own.n_subjects > 1) for own in model.parameters])
    if len(positions) < 2:
        return ()
    projections = Projections(cohort, positions.tolist())
    links = strong_links(projections, positions) if len(positions) > FEW_VARIABLES else (positions,)
    if len(positions := links[0]) < 2:
        return ()
    if len(positions) <= MOST_VARIABLES:
        return (Neighbourhood.of(cohort, positions, len(positions), projections).refined(cohort),)

    def neighbourhood(choice: tuple[np.ndarray, int]) -> Neighbourhood:
        return Neighbourhood.of(cohort, *choice, projections)

    return tuple(parallel.run(neighbourhood, overlapping(*links), "Neighbourhoods"))
