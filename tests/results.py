"""Every public analysis of a set of curves, and everything that a result can be asked for."""

import dataclasses
import inspect
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import hdfda

_NO_ANSWERS = ("log", "clr", "by_subject")


def _is_judged(result):
    """Whether it is no model of an outcome from before those had outer folds."""
    return getattr(result, "measures", ()) is not None


# When a method can answer with no argument. Any other always must.
_CAN_ANSWER = {
    "within_components": lambda model: model.curves.replicates is not None,
    "advice": lambda plan: len(plan.n) > 1 and len(plan.T) > 1,
    "predict": lambda model: not len(getattr(getattr(model, "covariates", ()), "labels", ())),
    **dict.fromkeys(
        ["performance", "calibration", "coefficient_bands", "scalar_effects"], _is_judged
    ),
}


def outcome(pca):
    """A number for each subject that depends on the first scores, and is never constant."""
    first = pca.scores.iloc[:, :1].sum(axis=1).rank(method="first")
    return (first + np.sin(np.arange(len(first)))).rename("y")


def classes(pca):
    return (outcome(pca) > outcome(pca).median()).map({False: "low", True: "high"})


def ages(subjects):
    sexes = np.resize(["f", "m", "m"], len(subjects))
    return pd.DataFrame({"age": np.cos(np.arange(len(subjects))), "sex": sexes}, subjects)


def survival(pca):
    """Those with high first scores leave sooner, though all after the last visit."""
    (first, last), ranks = pca.fit.curves.domain, outcome(pca).rank(pct=True)
    ranks = (ranks + 0.4 * np.sin(np.arange(len(ranks)) ** 2)).rank(pct=True)  # or fits are slow
    time, event = last + (last - first) * (1.1 - ranks), np.resize([1, 1, 0, 1, 2], len(ranks))
    table = pd.Series(event, pca.subjects), ages(pca.subjects)
    return hdfda.survival(pca.model, time, *table, cause=1, folds=2)


def with_nonlinear_terms(pca):
    """A regression on how far a curve lies from the middle, whatever the side."""
    levels = pca.reconstruct()[:, 0].mean(axis=1)
    scores = pca.scores.iloc[:, 0].to_numpy() if pca.components[0].n_components else levels
    distances = abs(scores - np.median(scores))
    return hdfda.regress(pca, pd.Series(distances, pca.subjects), ages(pca.subjects))


def with_formula(pca):
    return hdfda.fit(pca.fit.curves, "age + sex", ages(pca.subjects))


def on_others(regress, pca, **options):
    """The first variable on the second."""
    return regress(pca.model, pca.variables[0], pca.variables[1:2], **options)


def of_family(family, coded):
    """The analysis that fits a `family`, to values that are `coded` from their ranks in (0, 1]."""

    def analyse(pca):
        curves = pca.fit.curves
        ranks = curves.to_long().groupby("variable")["value"].rank(pct=True).to_numpy()
        return hdfda.fit(dataclasses.replace(curves, values=coded(ranks)), family=family)

    return analyse


# Each takes the default FPCA, which also holds the model, the smoothed fit and the curves.
ANALYSES = {
    "curves": lambda pca: pca.fit.curves,
    "regime": lambda pca: hdfda.regime(pca.fit.curves),
    "smooth": lambda pca: pca.fit,
    "smooth by theory": lambda pca: hdfda.smooth(pca.fit.curves, "theory", "theory"),
    "covariance": lambda pca: pca.fit.covariance,
    "model": lambda pca: pca.model,
    "model with a formula": with_formula,
    "comparison": lambda pca: with_formula(pca).compare("sex"),
    "gaussian model": lambda pca: hdfda.fit(pca.fit.curves, family="gaussian"),
    "binary model": of_family("binary", np.round),
    "ordinal model": of_family("ordinal", lambda ranks: np.ceil(4 * ranks)),
    # Too even for Poisson
    "count model": of_family("count", lambda ranks: np.floor(6 + 3 * ranks)),
    "poisson model": of_family(
        "count", lambda ranks: np.random.default_rng(0).poisson(np.exp(3 * ranks - 1)) * 1.0
    ),
    "fpca": lambda pca: pca,
    "latent fpca": lambda pca: hdfda.fpca(pca.fit, refine=pca.model, scale="latent"),
    "textbook fpca": lambda pca: hdfda.fpca(pca.fit, refine=False),
    "joint model": lambda pca: hdfda.joint_model(pca.model),
    "multivariate_fpca": hdfda.multivariate_fpca,
    "sparse_fpca": hdfda.sparse_fpca,
    "threshold": lambda pca: hdfda.threshold(pca.fit),
    "threshold with a factor": lambda pca: hdfda.threshold(pca.fit, n_factors=1),
    "graphical_lasso": hdfda.graphical_lasso,
    "graphical_lasso_path": hdfda.graphical_lasso_path,
    "compare_graphs": lambda pca: hdfda.compare_graphs(pca, classes(pca)),
    "regress": lambda pca: hdfda.regress(pca, outcome(pca), ages(pca.subjects), nonlinear=False),
    "discriminant": lambda pca: hdfda.discriminant(pca, classes(pca)),
    "concurrent": lambda pca: on_others(hdfda.concurrent, pca),
    "regress_curve": lambda pca: on_others(hdfda.regress_curve, pca, past_only=True),
    "correlate": lambda pca: hdfda.correlate(pca.model),
    "cluster": lambda pca: hdfda.cluster(pca.model, 2),
    "cluster_variables": lambda pca: hdfda.cluster_variables(pca.model),
    "nonlinear regress": with_nonlinear_terms,
    "survival": survival,
    "plan": lambda pca: hdfda.plan(pca, n=[20], T=[3], replications=2),
}


def stored_joint_fpca():
    """The one kind that only an earlier version could fit."""
    path = Path(__file__).parent / "interop" / "saved" / "version-2.hdfda"
    return hdfda.load(path)["results"]["multivariate_fpca"]


def sample_results(curves):
    """A small instance of every stored kind."""
    pca = hdfda.fpca(hdfda.smooth(curves, grid=7))
    results = {name: analyse(pca) for name, analyse in ANALYSES.items()}
    covariance, span = results["threshold"].covariance, np.ptp(curves.domain)
    settings = hdfda.StudySettings(
        n=[10, 12, 14], p=[2], T=[2], extra_T=[], reference_n=10, replications=2
    )
    return results | {
        "joint fpca of version 2": stored_joint_fpca(),
        "binned fpca": hdfda.fpca(hdfda.smooth(curves, span / 4, span / 3, grid=7, bins=21)),
        "thresholded covariance": covariance,
        "definite covariance": covariance.positive_semidefinite(),
        "graphical solution": hdfda.solvers.group_graphical_lasso(np.eye(2), [1, 1], 0.1),
        "regression solution": hdfda.solvers.group_lasso(np.eye(2), np.ones(2), [1, 1], 0.1),
        "simulation": hdfda.simulate(2, 2, 2, seed=0),
        "factor simulation": hdfda.simulate_factors(2, 3, 2, seed=0),
        "graph simulation": hdfda.simulate_graph(2, 3, 2, seed=0),
        "sparse simulation": hdfda.simulate_sparse(2, 3, 2, n_active=2, seed=0),
        "study": hdfda.run_study(settings),
    }


def members(result, plots=False):
    """The value of each public field and property, and of each method that needs no argument.

    With `plots`, only the plot methods are called; without, only the others.
    """
    if not dataclasses.is_dataclass(result):
        return {} if plots else {"table": result}
    names = [] if plots else [field.name for field in dataclasses.fields(result)]
    values = {name: getattr(result, name) for name in names}
    for name, member in inspect.getmembers(type(result)):
        if name.startswith("_") or name.startswith("plot") != plots or name in _NO_ANSWERS:
            continue
        if isinstance(member, property | cached_property):
            values[name] = getattr(result, name)
        elif inspect.isfunction(member):
            parameters = list(inspect.signature(member).parameters.values())[1:]
            has_defaults = all(own.default is not own.empty for own in parameters)
            if has_defaults and _CAN_ANSWER.get(name, lambda _: True)(result):
                values[name] = getattr(result, name)()
    return values


def for_new_subjects(result, curves):
    """What a model says of the subjects of `curves`; nothing for a result that is no model."""
    at = curves.to_long().drop(columns="value")
    if isinstance(result, hdfda.Model):
        # Its own subjects stand in where it was fitted to other codes than those of `curves`.
        if not all(own.transformation.family.is_continuous for own in result.parameters if own):
            curves, at = result.curves, result.curves.to_long().drop(columns="value")
        table = ages(curves.subjects) if result.design else None
        return [result.predict(at, curves, covariates=table, outside="clip")]
    if isinstance(result, hdfda.JointModel):
        return [result.predict(at, curves, outside="clip")]
    if isinstance(result, hdfda.Concurrent | hdfda.CurveRegression):
        return [result.predict(curves, outside="clip")[["fitted", "lower"]]]
    if isinstance(result, hdfda.Survival):
        window = result.landmarks[-1], result.horizon
        return [result.predict(curves, *window, ages(curves.subjects), outside="clip")]
    if hasattr(result, "reconstruct"):
        methods = [result.transform, result.reconstruct]
        return [*(method(curves) for method in methods), result.predict(at, curves)]
    if hasattr(result, "predict_proba"):
        return [result.predict_proba(curves)]
    if hasattr(result, "predict"):
        return [result.predict(curves, ages(curves.subjects))]
    return []


def assert_identical(left, right, seen=None):
    """Compare results field by field, to the last bit, with their labels and types."""
    seen = set() if seen is None else seen
    if isinstance(left, pd.DataFrame):
        pd.testing.assert_frame_equal(pd.DataFrame(left), pd.DataFrame(right), check_exact=True)
    elif isinstance(left, pd.Series):
        pd.testing.assert_series_equal(left, right, check_exact=True)
    elif isinstance(left, pd.Index):
        pd.testing.assert_index_equal(left, right, exact="equiv")
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    elif dataclasses.is_dataclass(left):
        assert type(left) is type(right)
        if (id(left), id(right)) not in seen:
            seen.add((id(left), id(right)))
            for field in dataclasses.fields(left):
                assert_identical(getattr(left, field.name), getattr(right, field.name), seen)
    elif isinstance(left, dict):
        assert_identical(list(left.items()), list(right.items()), seen)
    elif isinstance(left, list | tuple):
        assert type(left) is type(right)
        for pair in zip(left, right, strict=True):
            assert_identical(*pair, seen)
    elif not hasattr(left, "edges"):  # networkx compares its graphs by identity
        np.testing.assert_equal(left, right)
