"""The entry point of the likelihood model."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.screening import Screening, screen
from hdfda.data.status import CONSTANT, NOT_OBSERVED, OK, status_of
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice, check_type, whole
from hdfda.model.bases import Basis
from hdfda.model.cohort import Cohort
from hdfda.model.depths import TOTAL, Depths, depth_of, is_counted_together, sample_depths
from hdfda.model.design import Design
from hdfda.model.estimation import MAX_ITERATIONS, estimate, parameters_of
from hdfda.model.families import FAMILIES, Count, Family, likeliest_family
from hdfda.model.observations import Observations, in_model_order
from hdfda.model.parameters import Parameters
from hdfda.model.result import Model
from hdfda.results.labels import as_labels, for_each_variable, listing, locate


def fit(
    curves: Curves,
    formula: str | None = None,
    covariates: pd.DataFrame | None = None,
    family: str | Sequence[str] | Mapping[Any, str] = "auto",
    *,
    constant: str | Sequence[str] = (),
    cluster: str | None = None,
    breaks: float | Sequence[float] = (),
    depth: Hashable = "auto",
    domain: tuple[float, float] | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Model:
    """Fit each variable by likelihood: a latent Gaussian curve, seen through a monotone map.

    Parameters
    ----------
    curves : Curves
    formula : str, optional
        Terms in the `covariates`, such as "arm + age". Each has a curve of its own.
    covariates : DataFrame, optional
        With a row a subject, indexed by subject. If some change within a subject, it has the
        columns subject, and time or replicate or both. Any that it lacks come from the curves.
    family : {"auto", "continuous", "gaussian", "binary", "ordinal", "count"}
        One for all, one a variable, or a dict for some of them. "continuous" fits a transformation
        and a scale for each subject; "gaussian" has neither.
    constant : str or sequence of str
        Terms whose effects are the same at all times, as are those of their interactions.
    cluster : str, optional
        A covariate that names each subject's matched set, family or cage. Tests and effects then
        take those, and not the subjects, to be independent.
    breaks : float or sequence of float
        Times just after which the curves may jump and turn, such as the last day of a diet.
    depth : "auto", "total", None or a variable's label
        What scales all the counts of a sample: their total, nothing, or that variable. "auto" is
        "total" for 50 or more variables that are counted in every sample, and otherwise None.
    domain : (float, float), optional
        Times that are vouched for: no visit within them is left out as stray.
    max_iterations : int
        Of the optimiser's last round.

    Returns
    -------
    Model
        A variable that cannot be fitted gets a warning and a status, and the others go on.

    References
    ----------
    Yao, Müller and Wang (2005). Functional data analysis for sparse longitudinal data. Journal of
    the American Statistical Association 100, 577-590. The curves are conditional expectations, as
    there. The manual's page of methods states this model and its objective.

    Examples
    --------
    >>> import hdfda
    >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables=["bili", "albumin"]))
    >>> model.summary()["converged"].tolist()
    [True, True]
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    design = None
    if formula is not None:
        design = Design.of(formula, covariates, curves, constant, cluster)
    elif covariates is not None or cluster is not None or len(constant):
        raise HdfdaError("covariates, constant and cluster need a formula, such as 'arm + age'.")
    screening = screen(curves, domain=domain)
    screening.warn()
    return fit_screened(screening, None, design, family, breaks, depth, max_iterations)


def fit_screened(
    screening: Screening,
    weights: np.ndarray | None = None,
    design: Design | None = None,
    family: Any = "auto",
    breaks: Any = (),
    depth: Hashable = "auto",
    max_iterations: int = MAX_ITERATIONS,
) -> Model:
    """`fit`, of the observations that a `screening` kept. `weights` has the shape (p, n)."""
    curves = screening.curves
    families, breaks = _families(family, curves.variables), _breaks(breaks, curves.domain)
    max_iterations = whole("max_iterations", max_iterations)
    if depth == "auto":
        depth = TOTAL if is_counted_together(screening.given) else None
    usual_depth = 1.0 if depth is None else float(sample_depths(curves, depth).relative.mean())
    model = Model(screening, (), (), design, weights, depth, usual_depth)
    cohort = model.cohort()

    def of_variable(j: int) -> tuple[Parameters | None, str, str]:
        """Its parameters and status, and a value that was refused. A status names no subject."""
        sample, subject_weights = cohort.sample(j), cohort.weights(j)
        sample = sample.where(subject_weights[sample.subject] > 0)
        if (status := status_of(sample)) in (CONSTANT, NOT_OBSERVED):
            return None, status, ""
        depths = None if curves.variables[j] == depth else cohort.depths
        chosen = FAMILIES.get(families[j]) or likeliest_family(sample.values, depths is not None)
        refused, takes = chosen.refuses(sample.values)
        if refused.any():
            row = np.argmax(refused)
            example = (
                f"subject {listing([curves.subjects[sample.subject[row]]])} has "
                f"{sample.values[row]:.10g} at time {sample.times[row]:.10g}"
            )
            return None, f"not fitted: the {chosen.name} family takes {takes}", example
        settings = depths if chosen is Count else None, breaks, max_iterations
        own = _fit_variable(sample, cohort, subject_weights, chosen.of(sample), *settings)
        return own, OK, ""

    def kind(j: int) -> Hashable:
        return families[j], curves.variables[j] == depth

    fits = cohort.for_each(of_variable, range(len(curves.variables)), "Fitting", kind)
    parameters, status, examples = zip(*fits, strict=True)
    model = replace(model, parameters=parameters, statuses=status)
    _warn_of_failures(model, next(filter(None, examples), ""), max_iterations)
    return model


def _fit_variable(
    sample: Sample,
    cohort: Cohort,
    weights: np.ndarray,
    family: Family,
    depths: Depths | None,
    breaks: np.ndarray,
    max_iterations: int,
) -> Parameters:
    origin, span = float(sample.times.min()), float(np.ptp(sample.times)) or 1.0
    sample = in_model_order(sample)
    depth = depth_of(depths, sample.subject, sample.times, sample.replicate)
    rows = replace(sample, times=(sample.times - origin) / span)
    basis = Basis.of(rows, (breaks - origin) / span)
    changes = cohort.changes and cohort.changes.on_clock(origin, span)
    shared = cohort.terms, weights, basis, cohort.constant, changes
    versions = [
        (Observations(rows.with_values(own.ends(sample, depth)), *shared), own)
        for own in family.versions(sample)
    ]
    return parameters_of(estimate(versions, max_iterations), origin, span)


def _families(family: Any, variables: pd.Index) -> list[str]:
    if isinstance(family, Mapping):
        locate(variables, as_labels(family.keys()), "variable")
        family = [family.get(name, "auto") for name in variables]
    families = for_each_variable(family, variables, "family")
    for own in families:
        check_choice("family", own, ("auto", *FAMILIES))
    return families


def _breaks(given: Any, domain: tuple[float, float]) -> np.ndarray:
    breaks = np.ravel(given)
    if breaks.dtype.kind not in "iuf" or not np.all((breaks >= domain[0]) & (breaks < domain[1])):
        raise HdfdaError(
            f"breaks must be times from {domain[0]:.10g} to before {domain[1]:.10g}, in the data's "
            f"unit; not {given!r}."
        )
    return np.unique(breaks).astype(float)


def _warn_of_failures(model: Model, example: str, max_iterations: int) -> None:
    status = model.status
    if len(refused := status[status.str.startswith("not fitted")]):
        others = f" So it is with {listing(refused.index[1:])}." if len(refused) > 1 else ""
        warnings.warn(
            f"Variable {listing(refused.index[:1])} was {refused.iloc[0]}, but {example}."
            f"{others} Correct the value, or choose another family. The other variables were "
            "fitted.",
            HdfdaWarning,
            stacklevel=4,
        )
    if len(short := model.variables[[bool(own and not own.converged) for own in model.parameters]]):
        warnings.warn(
            f"The fit of {listing(short)} did not converge within max_iterations={max_iterations}, "
            "so its estimates may still be off. Raise that, or check the variable's family and "
            "values. The other variables are not affected.",
            HdfdaWarning,
            stacklevel=4,
        )
