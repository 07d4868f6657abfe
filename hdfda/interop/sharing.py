"""What a model keeps when it is saved without its subjects.

An attribute that is not listed here is withheld, so a new field cannot leak by being forgotten.
"""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import pandas as pd

from hdfda.arrays import restored
from hdfda.errors import HdfdaError
from hdfda.interop.kinds import kind_of

_ON_CURVES = """model response predictors p_values kept neighbourhood sources grid weights design
    variances n_used coefficients"""
_PARTITION = "model positions stability tried is_chosen _tallies"
_FAMILY = "least most levels"
_JOINT = """componentwise eigenvalues eigenfunctions weights variances selected truncated
    weight_rule selection_rule basis covariance_method"""
_LINEAR = """pca covariates weights limits importance rule penalty ridge relaxation tried converged
    outcome n_subjects recording joint flexible freed measures"""

# By kind: fields, and the cached properties that stand in for what is withheld.
_MODELS = {
    "model": "screening parameters statuses design depth usual_depth grid constants",
    "smoothed": """curves mean covariance mean_bandwidth mean_rule covariance_rule weights
        observed_range limits screening value_variances""",
    "fpca": "smoothed components refined model scale _screening",
    "components": "variable model score_method noise_method status link truncated n_components",
    "joint fpca": f"{_JOINT} groups",
    "joint components": f"{_JOINT} joint",
    "joint model": "model neighbourhoods",
    "concurrent": f"{_ON_CURVES} lag",
    "curve regression": f"{_ON_CURVES} past_only",
    "correlations": "model pairs grid latent expansions n_left_out",
    "clusters": f"{_PARTITION} scoring loadings mixture membership",
    "variable clusters": f"{_PARTITION} chances by terms times shapes",
    "thresholded": """smoothed common method rule level level_rule statistic q_values cv_error
        q too_few_subjects copies group_sizes estimable counts""",
    "graph": """variables status adjacency entries covariance block_sizes counts source removed
        repair rule penalty pair_penalties tried stability solver objective duality_gap converged
        history n_subjects signs q p_values q_values too_few_subjects copies group_sizes""",
    "graph comparison": """variables groups sizes correlations p_values q_values estimable is_edge
        p_value n_permutations q history""",
    "graph path": "graphs",
    "regression": _LINEAR,
    "discriminant": f"{_LINEAR} classes accuracies",
    "survival": """model outcome covariates hazards span effects importance recording tried
        converged landmarks horizon measures n_subjects n_events""",
}
_PARTS = {
    "curves": "variables history n_subjects replicates",
    "history": """columns missing censored date_format clock logged time_ranges steps visit_times
        is_pooled covariates""",
    "clock": "unit origin",
    "screening": "given limits domain totals",
    "spike limits": "centre low high step origin bend",
    "covariance": "source",
    "surface source": "residuals grid kernel bandwidth marginals same_visit status bins",
    "curve model": "grid mean eigenvalues eigenfunctions noise_variance uncertainty limits",
    "link": "centre",
    "design": "formula levels constant _coding",
    "parameters": """origin span basis transformation latent mean_root mean_shares factor_root
        factor_freedom n_subjects n_observations is_separable follow_up dependence objective
        iterations converged""",
    "latent": "functions n_terms n_between least_noise noise levels processes kernel tails",
    "kernel": "angles rate speeds",
    "basis": "knots breaks tension",
    "transformation": "family nodes latent name",
    "log rate": "family nodes latent name ceiling",
    "continuous family": _FAMILY,
    "gaussian family": _FAMILY,
    "binary family": _FAMILY,
    "ordinal family": _FAMILY,
    "poisson family": _FAMILY,
    "count family": _FAMILY,
    "neighbourhood": "members n_served scales correlations estimates leverage iterations converged",
    "functions": "estimates roots freedom",
    "mixture": "weights means covariances",
    "time scales": "sizes rates waves times",
    "joint group": "positions score_correlation error_correlation",
    "common component": "variables grid kind loadings roots explained spectrum n_factors",
    "covariates": "labels levels",
    "flexible terms": "knots counts centres weights",
    "hazards": "edges lags weights offsets knots cumulative",
}
SHARED = {kind: tuple(names.split()) for kind, names in (_MODELS | _PARTS).items()}


def without_subjects(result: Any) -> Any:
    """A copy of a fitted model, or of a list or dict of them, with only the `SHARED` attributes."""
    copies: dict[int, Any] = {}

    def copy(value: Any, kinds: Mapping[str, object]) -> Any:
        if isinstance(value, Mapping):
            return {key: copy(own, kinds) for key, own in value.items()}
        if isinstance(value, list | tuple):
            items = [copy(own, kinds) for own in value]
            return items if isinstance(value, list) else tuple(items)
        if kinds is SHARED and not is_dataclass(value):
            return value
        if (kind := kind_of(type(value)) or "") not in kinds:
            raise HdfdaError(
                f"A {type(value).__name__} cannot be saved without subjects. Give a fitted model, "
                "such as the result of fit, fpca or regress, or save it whole with hdfda.save."
            )
        if id(value) not in copies:
            kept = {name: copy(getattr(value, name), SHARED) for name in SHARED[kind]}
            if kept.get("replicates") is not None:  # a label may be one subject's sample or date
                kept["replicates"] = pd.Index([], name="replicate")
            copies[id(value)] = restored(type(value), kept)
        return copies[id(value)]

    return copy(result, _MODELS)
